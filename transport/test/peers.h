#pragma once

#include <sys/socket.h>

#include "ferrings/transport/stream/sockets.h"
#include "ferrings/transport/test/scripted_backend.h"

namespace ferrings::test {

// The far end of a connection under test.
class Peer {
 public:
  virtual ~Peer() = default;

  virtual void send(std::string_view bytes) = 0;
  // From now on it takes this much more.
  virtual void allow(size_t bytes) = 0;
  virtual void end() = 0;
  virtual void reset() = 0;
  // Acts on the calls so far. Returns whether it has yet to see the other end close.
  virtual bool work() = 0;
  [[nodiscard]] virtual const std::string& received() const = 0;
};

class ScriptedPeer final : public Peer {
 public:
  explicit ScriptedPeer(ScriptedBackend::Socket& socket) : socket_(socket) {}

  void send(std::string_view bytes) override {
    socket_.incoming += bytes;
    // A closed socket answers with a reset.
    if (socket_.closed) socket_.lose_unacknowledged();
  }
  void allow(size_t bytes) override { socket_.window = bytes; }
  void end() override { socket_.peer_ended = true; }
  void reset() override { socket_.peer_reset = true; }
  bool work() override { return !socket_.closed; }
  [[nodiscard]] const std::string& received() const override { return socket_.wire; }

 private:
  ScriptedBackend::Socket& socket_;
};

// A TCP client on loopback. The other end's send buffer is small, so that it fills.
class SocketPeer final : public Peer {
 public:
  // Returns the other end.
  Fd connect() {
    const Fd listener = open_listening_socket(SocketAddress::resolve("127.0.0.1", 0).value(),
                                              {.send_buffer_bytes = 16384})
                            .value();
    const SocketAddress address = SocketAddress::local_of(listener.get()).value();
    socket_ = Fd(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (::connect(socket_.get(), address.get(), address.size()) != 0) return {};
    return Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  }

  void send(std::string_view bytes) override { unsent_ += bytes; }
  void allow(size_t bytes) override { allowance_ = bytes; }
  void end() override { ends_ = true; }
  void reset() override {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    socket_ = {};
  }

  bool work() override {
    if (!socket_) return false;
    const ssize_t sent =
        ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) unsent_.erase(0, static_cast<size_t>(sent));
    if (ends_ && unsent_.empty()) shutdown(socket_.get(), SHUT_WR);
    std::array<char, 65536> block;
    while (allowance_ > 0) {
      const ssize_t count =
          recv(socket_.get(), block.data(), std::min(block.size(), allowance_), MSG_DONTWAIT);
      if (count <= 0) return count < 0 && errno == EAGAIN;
      received_.append(block.data(), static_cast<size_t>(count));
      allowance_ -= static_cast<size_t>(count);
    }
    return true;
  }
  [[nodiscard]] const std::string& received() const override { return received_; }

 private:
  Fd socket_;
  std::string unsent_;
  std::string received_;
  size_t allowance_ = SIZE_MAX;
  bool ends_ = false;
};

}  // namespace ferrings::test
