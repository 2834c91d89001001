#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/stream/connection.h"

namespace ferrings {

// Connections that share a plan, a handler, buffers and counters.
class ConnectionGroup final : public Handle {
 public:
  // Without a `source`, the group receives as its backend does. The loop owns the group, which
  // stays valid until release().
  static Result<ConnectionGroup*> create(Loop& loop, Plan plan, std::shared_ptr<Handler> handler,
                                         std::unique_ptr<ReceiveSource> source = nullptr);

  ConnectionGroup(Loop& loop, const Plan& plan, std::shared_ptr<Handler> handler,
                  std::unique_ptr<ReceiveSource> source, std::unique_ptr<SendPool> pool);

  // Takes over a connected socket of this address family. Null if it is over the limit.
  Connection* adopt(Fd socket, int family);
  Connection* adopt(Fd socket, const sockaddr_in6& peer);
  Connection& connect(Fd socket, const SocketAddress& address);

  // For a group that gets no new connections, and whose open ones are being closed. One whose peer
  // takes nothing for `patience` is cut off, with a reset and ETIMEDOUT. `on_done` is called when
  // none is left.
  void wind_down(std::chrono::milliseconds patience, std::function<void()> on_done = {});
  [[nodiscard]] bool winds_down() const { return winding_ != nullptr; }
  // Whether some peer has yet to acknowledge what was written to it.
  [[nodiscard]] bool owes_bytes() const;
  // The caller is done with the group, which lives on until its last connection has closed.
  void release();

  // What is in force, which can be less than the plan that was passed in.
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] Counters& counters() { return counters_; }
  [[nodiscard]] Handler& handler() const { return *handler_; }
  [[nodiscard]] ReceiveSource& source() const { return *source_; }
  // Lingering ones included.
  [[nodiscard]] std::span<Connection* const> connections() const { return connections_; }

 private:
  friend class Connection;

  struct WindingDown {
    struct Watched {
      HandleId id;
      std::optional<uint64_t> delivered;  // At the last check.
      std::chrono::milliseconds stalled{};
    };

    std::chrono::milliseconds patience;
    std::function<void()> on_done;
    std::vector<Watched> watched;
    TimePoint next_check;
  };

  [[nodiscard]] const Sender::Shared& sender_shared() const { return sender_shared_; }
  int consume(const Completion& done, int fd, ReceiveSource::Sink& sink);
  void wait_for_buffers(Connection& connection, bool got_some);
  // Returns when to try again, if the source has nothing yet.
  TimePoint retry_starved();
  void cut_off_stalled();
  [[nodiscard]] bool refuses(Fd& socket);
  Connection& add(Fd socket);
  void remove(Connection& connection);

  void on_flush() override;
  void on_timer() override { request_flush(); }
  void on_teardown() override { release(); }

  Plan plan_;
  Counters counters_;
  std::shared_ptr<Handler> handler_;
  std::unique_ptr<ReceiveSource> source_;
  std::unique_ptr<SendPool> pool_;
  Sender::Shared sender_shared_;
  std::vector<Connection*> connections_;
  // Receives that ran out of buffers. Those that got nothing go first, or a flood would starve
  // them.
  std::deque<HandleId> starved_;
  std::deque<HandleId> starved_after_data_;
  std::unique_ptr<WindingDown> winding_;
  bool released_ = false;
};

}  // namespace ferrings
