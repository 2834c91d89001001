#pragma once

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <random>
#include <string>

#include <algorithm>
#include <utility>
#include "ferrings/transport/loop/backend.h"

namespace ferrings::test {

// Stands in for the kernel under a loop, and takes every liberty that a backend may: short sends,
// requests served in any order, multishots that end early, cancels that miss, late notifications
// and acknowledgements, short reads of files.
// It reports a broken rule of Backend as a test failure.
class ScriptedBackend final : public Backend {
 public:
  struct Habits {
    size_t send_bytes_max = SIZE_MAX;
    double delay = 0;          // Chance that a request which could progress does not.
    double early_end = 0;      // Chance that a multishot ends with a data completion.
    double missed_cancel = 0;  // Chance that a cancel finds nothing.
    double zero_copy_enomem = 0;
    double late_acknowledgement = 0;  // Chance that the peer acknowledges nothing in a turn.
    size_t read_bytes_max = 65536;
  };

  struct Socket {
    std::string incoming;  // From the peer, not yet received.
    std::string wire;      // What the peer has been sent.
    size_t window = SIZE_MAX;
    uint32_t unacknowledged = 0;  // The end of the wire, which a reset takes back.
    bool fin_unacknowledged = false;
    bool peer_ended = false;
    bool peer_reset = false;
    bool withholds_notifications = false;
    bool shut_down = false;
    bool resets_on_close = false;
    bool closed = false;

    void lose_unacknowledged() {
      wire.resize(wire.size() - std::min<size_t>(wire.size(), std::exchange(unacknowledged, 0)));
    }
  };

  ScriptedBackend(Habits habits, uint32_t seed) : habits_(habits), random_(seed) {}

  // The descriptor is real, so that fcntl() works on it, but no byte passes through it.
  Fd open_socket();
  // Stays valid after its close.
  Socket& socket(int fd) { return *open_.at(fd); }
  void advance(std::chrono::milliseconds time) { now_ += time; }
  [[nodiscard]] size_t sends() const { return sends_; }

  void connect(Token token, int fd, const SocketAddress& address) override;
  void await_input(Token token, int fd) override { add({Kind::input, token, fd}); }
  void await_room(Token token, int fd) override { add({Kind::room, token, fd}); }
  void send(Token token, int fd, const Send& what) override;
  void read_file(Token token, int file, uint64_t offset, std::span<std::byte> into) override;
  void cancel(Token token, int fd) override;
  void close(int fd) override;
  Result<std::unique_ptr<ReceiveSource>> make_receive_source(Plan& plan) override;
  Result<uint16_t> register_buffer(std::span<std::byte> /*memory*/) override { return 0; }

  void wake_at(TimePoint /*deadline*/) override {}
  void submit(Wait wait) override;
  size_t reap(std::span<Completion> into) override;
  [[nodiscard]] bool has_work() const override { return !done_.empty() || unsubmitted_; }
  [[nodiscard]] int descriptor() const override { return -1; }
  [[nodiscard]] TimePoint now() const override { return now_; }

  int send_now(int fd, const Send& what) override;
  int receive_now(int fd, std::span<std::byte> into) override;
  int shut_down_sending(int fd) override;
  void reset_on_close(int fd) override { socket(fd).resets_on_close = true; }
  [[nodiscard]] uint32_t unacknowledged_bytes(int fd) const override {
    return open_.at(fd)->unacknowledged + (open_.at(fd)->fin_unacknowledged ? 1 : 0);
  }

 private:
  class Buffers;

  enum class Kind : uint8_t { input, room, receive, send, zero_copy_send, read_file };
  struct Request {
    Kind kind;
    Token token;
    int fd;
    std::vector<iovec> pieces{};
    Buffers* buffers = nullptr;
    uint64_t offset = 0;
  };
  struct Notification {
    Token token;
    const Socket* socket;
    const char* data;
    std::string as_sent;
  };

  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }
  size_t up_to(size_t most) { return std::uniform_int_distribution<size_t>(1, most)(random_); }

  void add(Request request);
  // Each returns whether the request has ended.
  bool progress(const Request& request);
  bool receive(const Request& request, Socket& from);
  int read_some(const Request& request);
  void send_zero_copy(const Request& request);
  void notify();
  void acknowledge();

  Habits habits_;
  std::mt19937 random_;
  TimePoint now_{std::chrono::hours(1)};
  std::deque<Socket> sockets_;
  std::map<int, Socket*> open_;
  std::list<Request> waiting_;
  std::list<Notification> notifications_;
  std::deque<Completion> done_;
  size_t sends_ = 0;
  bool unsubmitted_ = false;
};

}  // namespace ferrings::test
