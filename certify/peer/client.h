#pragma once

#include <chrono>
#include <functional>

#include "ferrings/certify/peer/token.h"
#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/socket_address.h"

namespace ferrings::certify {

struct HostAndPort {
  std::string host;
  uint16_t port = 0;

  // "HOST:PORT", with an IPv6 address in brackets.
  static Result<HostAndPort> parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;
};

// Called about ten times a second during a wait, which ends with the first error that it returns.
using Watch = std::function<Result<>()>;

// How long a client waits for a peer that serves others.
struct Turn {
  std::chrono::seconds patience{1800};
  std::function<void(uint32_t sessions_ahead)> on_queued;  // Whenever that number changes.
  const char* option = "--wait-seconds";                   // What sets the patience.
};

// One session with a peer. It uses plain system calls, so it works whatever state io_uring is in.
class PeerClient {
 public:
  // Both sides prove the token. The peer will dial `source`, or the address that the kernel picks.
  static Result<PeerClient> connect(const SocketAddress& peer, const Token& token,
                                    std::chrono::milliseconds timeout, const Watch& watch,
                                    const std::optional<SocketAddress>& source = {},
                                    const Turn& turn = {});

  // Waits for as long as `watch` allows.
  Result<JobOutcome> run(const Job& job, const Watch& watch);

  [[nodiscard]] const SocketAddress& local_address() const { return local_; }
  [[nodiscard]] const SocketAddress& peer_address() const { return peer_; }

 private:
  PeerClient(Fd socket, const SocketAddress& peer) : socket_(std::move(socket)), peer_(peer) {}

  Result<> dial(const Watch& watch);
  Result<> prove(const Token& token, const Watch& watch);
  Result<Message> receive_message(const Watch& watch);
  Result<> wait_for(short events, const Watch& watch);
  Result<> send(Message message);
  Result<Frame> receive_frame(const Watch& watch);
  template <typename Expected>
  Result<Expected> receive(const Watch& watch);
  [[nodiscard]] std::unexpected<Error> fault(int code, std::string detail) const;

  Fd socket_;
  SocketAddress peer_;
  SocketAddress local_;
  FrameReader reader_;
  std::vector<std::byte> unread_;
  std::optional<Seal> seal_;
};

}  // namespace ferrings::certify
