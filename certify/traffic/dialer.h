#pragma once

#include <functional>
#include <unordered_map>

#include "ferrings/certify/traffic/stream.h"
#include "ferrings/transport/stream/connection_group.h"

namespace ferrings::certify {

// Carries out one job. Use it on its loop's thread only.
class Dialer final : public Handler {
 public:
  // What the kind `line` sends.
  static constexpr std::string_view kLine = "ferrings-smoke\n";

  static TransportOptions transport_options();

  // Dials the job's ports at the host of `target`, from the host of `source`. The job must have
  // passed Allowance::admit().
  static Result<std::shared_ptr<Dialer>> start(Loop& loop, const Plan& plan, const Job& job,
                                               const SocketAddress& source,
                                               const SocketAddress& target);

  Dialer(const Job& job, const SocketAddress& source, std::vector<SocketAddress> targets);

  // Call it now and then: it fails a job that has stalled.
  void check_progress();
  void fail(std::string error);

  [[nodiscard]] bool finished() const { return group_ == nullptr; }
  [[nodiscard]] const JobOutcome& outcome() const { return outcome_; }

 private:
  struct Flow {
    VerifiedFlow stream;
    uint32_t index;
    TimePoint round_start;
    uint32_t rounds_done = 0;
  };

  void on_open(Stream& stream) override;
  void on_data(Stream& stream, Bytes bytes) override;
  void on_end(Stream& stream) override;
  void on_drain(Stream& stream) override;
  void on_close(Stream& stream, CloseReason reason) override;

  [[nodiscard]] const SocketAddress& target_of(uint32_t flow) const {
    return targets_[flow % targets_.size()];
  }
  void dial_more();
  [[nodiscard]] Result<Fd> open_socket() const;
  void keep_reply(Bytes bytes);
  void finish_round(Connection& connection, Flow& flow);
  void finish();

  Job job_;
  SocketAddress source_;
  std::vector<SocketAddress> targets_;
  std::shared_ptr<const Pattern> pattern_;
  ConnectionGroup* group_ = nullptr;
  std::unordered_map<Connection*, Flow> flows_;
  std::vector<uint64_t> latencies_ns_;
  uint32_t dialed_ = 0;
  TimePoint started_;
  TimePoint last_progress_;
  JobOutcome outcome_;
};

}  // namespace ferrings::certify
