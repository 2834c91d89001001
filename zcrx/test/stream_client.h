#pragma once

// Clients of an echo server, on the far side of the lab's NIC.

#include <fcntl.h>
#include <poll.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/socket_address.h"

namespace ferrings::fixtures {

// Sends a stream of its own, and compares what comes back.
class StreamClient {
 public:
  StreamClient(const char* host, uint16_t port, size_t bytes) : total_(bytes) {
    static size_t clients = 0;
    start_ = ++clients * 7919;
    const SocketAddress address = SocketAddress::resolve(host, port).value();
    // A socket stays in the namespace where it was made.
    std::thread([&] {
      if (setns(Fd(open("/run/netns/peer", O_RDONLY)).get(), CLONE_NEWNET) != 0) return;
      socket_ = Fd(socket(address.family(), SOCK_STREAM, 0));
    }).join();
    if (connect(socket_.get(), address.get(), address.size()) != 0) fail("connect");
  }

  [[nodiscard]] const std::string& fault() const { return fault_; }
  [[nodiscard]] pollfd interest() const {
    return {socket_.get(), static_cast<short>(POLLIN | (sent_ < total_ ? POLLOUT : 0)), 0};
  }
  [[nodiscard]] bool finished() const { return !socket_; }
  [[nodiscard]] std::string progress() const {
    return std::to_string(sent_) + " sent, " + std::to_string(echoed_) + " echoed";
  }

  void end_after(size_t more_bytes) { total_ = sent_ + more_bytes; }

  void advance(int events) {
    if ((events & POLLOUT) != 0) send_more();
    if ((events & ~POLLOUT) != 0) compare_echo();
  }

 private:
  static constexpr size_t kPieceBytes = 65536;
  // A prime, so that no misplaced chunk can match.
  static constexpr size_t kPeriod = 1'000'003;

  [[nodiscard]] const char* expected_at(size_t offset) const {
    static const std::string pattern = [] {
      std::minstd_rand random(1);
      std::string bytes(kPeriod, 0);
      for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
      return bytes + bytes.substr(0, kPieceBytes);
    }();
    return &pattern[(start_ + offset) % kPeriod];
  }

  void fail(const std::string& step) { fault_ = step + ": " + errno_name(errno); }

  void send_more() {
    const ssize_t count = send(socket_.get(), expected_at(sent_),
                               std::min(kPieceBytes, total_ - sent_), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) fail("send");
    if (count > 0) sent_ += static_cast<size_t>(count);
    if (sent_ == total_) shutdown(socket_.get(), SHUT_WR);
  }

  void compare_echo() {
    static std::array<char, kPieceBytes> piece;
    const ssize_t count = recv(socket_.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (count < 0) {
      if (errno != EAGAIN) fail("recv");
    } else if (count == 0) {
      if (echoed_ != total_) fault_ = "ended early";
      socket_.reset();
    } else if (std::memcmp(piece.data(), expected_at(echoed_), static_cast<size_t>(count)) != 0) {
      fault_ = "wrong bytes";
    } else {
      echoed_ += static_cast<size_t>(count);
    }
  }

  Fd socket_;
  size_t total_;
  size_t start_ = 0;
  size_t sent_ = 0;
  size_t echoed_ = 0;
  std::string fault_;
};

// Runs them all to their end. Returns what went wrong, or nothing.
inline std::string pump(std::vector<StreamClient>& clients,
                        std::chrono::milliseconds patience = std::chrono::seconds(30)) {
  for (;;) {
    std::vector<pollfd> interests;
    for (const StreamClient& client : clients) {
      if (!client.fault().empty()) return client.fault() + " after " + client.progress();
      interests.push_back(client.interest());
    }
    const auto busy = std::ranges::find(clients, false, &StreamClient::finished);
    if (busy == clients.end()) return {};
    if (poll(interests.data(), interests.size(), static_cast<int>(patience.count())) == 0) {
      return "stalled after " + busy->progress();
    }
    for (size_t i = 0; i < clients.size(); ++i) clients[i].advance(interests[i].revents);
  }
}

inline std::string echo_streams(const char* host, uint16_t port, size_t count, size_t bytes_each) {
  std::vector<StreamClient> clients;
  clients.reserve(count);
  while (clients.size() < count) clients.emplace_back(host, port, bytes_each);
  return pump(clients);
}

}  // namespace ferrings::fixtures
