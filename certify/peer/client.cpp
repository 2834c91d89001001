#include "ferrings/certify/peer/client.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <charconv>

#include "ferrings/transport/stream/sockets.h"

namespace ferrings::certify {
namespace {

constexpr int kTickMs = 100;
// A peer that has queued us says so every second.
constexpr std::chrono::milliseconds kQueuedTimeoutMin{5000};
constexpr const char* kIsItRunning = "is `ferrings peer` running there, and its port open?";

}  // namespace

Result<HostAndPort> HostAndPort::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const std::string_view digits = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), port);
  if (error != std::errc() || end != digits.end() || host.empty() ||
      (host.contains(':') && !bracketed)) {
    return failure("address", 0,
                   fmt::format("expected HOST:PORT, such as 192.0.2.2:9470 or [2001:db8::2]:9470, "
                               "not \"{}\"",
                               text));
  }
  return HostAndPort{std::string(host), port};
}

std::string HostAndPort::to_string() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

Result<PeerClient> PeerClient::connect(const SocketAddress& peer, const Token& token,
                                       std::chrono::milliseconds timeout, const Watch& watch,
                                       const std::optional<SocketAddress>& source,
                                       const Turn& turn) {
  Fd socket(::socket(peer.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return errno_failure("socket");
  FERRINGS_TRY(set_socket_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1));
  if (source) FERRINGS_TRY(bind_socket(socket.get(), *source));
  PeerClient client(std::move(socket), peer);

  const auto began = std::chrono::steady_clock::now();
  auto deadline = began + timeout;
  const Watch bounded = [&]() -> Result<> {
    if (std::chrono::steady_clock::now() < deadline) return watch();
    return client.fault(0, fmt::format("no answer in {} ms; {}", timeout.count(), kIsItRunning));
  };
  FERRINGS_TRY(client.dial(bounded));
  FERRINGS_TRY(client.prove(token, bounded));

  for (uint32_t ahead = 0;;) {
    const auto message = client.receive_message(bounded);
    FERRINGS_TRY(message);
    if (std::holds_alternative<Welcome>(*message)) return client;
    const auto* queued = std::get_if<Queued>(&*message);
    if (queued == nullptr) return client.fault(0, "a message came out of turn");
    const auto now = std::chrono::steady_clock::now();
    if (now - began >= turn.patience) {
      return client.fault(0, fmt::format("still busy with other sessions after {} s; try again "
                                         "later, or raise {}",
                                         turn.patience.count(), turn.option));
    }
    const bool moved = std::exchange(ahead, queued->sessions_ahead) != queued->sessions_ahead;
    if (moved && turn.on_queued) turn.on_queued(ahead);
    deadline = now + std::max(timeout, kQueuedTimeoutMin);
  }
}

Result<> PeerClient::dial(const Watch& watch) {
  int error = ::connect(socket_.get(), peer_.get(), peer_.size()) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    FERRINGS_TRY(wait_for(POLLOUT, watch));
    socklen_t size = sizeof error;
    if (getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size) != 0) error = errno;
  }
  if (error != 0) return fault(error, kIsItRunning);
  const auto local = SocketAddress::local_of(socket_.get());
  FERRINGS_TRY(local);
  local_ = *local;
  return {};
}

Result<> PeerClient::prove(const Token& token, const Watch& watch) {
  const auto challenge = receive<Challenge>(watch);
  FERRINGS_TRY(challenge);
  const Answer answer{random_nonce()};
  seal_.emplace(token, *challenge, answer, Seal::Side::client);
  return send(answer);
}

Result<JobOutcome> PeerClient::run(const Job& job, const Watch& watch) {
  FERRINGS_TRY(send(job));
  return receive<JobOutcome>(watch);
}

Result<> PeerClient::wait_for(short events, const Watch& watch) {
  for (;;) {
    pollfd wanted{socket_.get(), events, 0};
    const int ready = poll(&wanted, 1, kTickMs);
    if (ready < 0 && errno != EINTR) return errno_failure("poll");
    if (ready > 0) return {};
    FERRINGS_TRY(watch());
  }
}

Result<> PeerClient::send(Message message) {
  const std::vector<std::byte> bytes = encode(seal_->close(std::move(message)));
  // The sides take turns and frames are small, so the socket has room for all of one.
  const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent == std::ssize(bytes)) return {};
  return fault(sent < 0 ? errno : 0, "the connection to it was lost");
}

Result<Frame> PeerClient::receive_frame(const Watch& watch) {
  for (;;) {
    std::span<const std::byte> rest = unread_;
    auto frame = reader_.read(rest);
    if (!frame) return fault(0, frame.error().detail);
    unread_.erase(unread_.begin(), unread_.end() - std::ssize(rest));
    if (*frame) return std::move(**frame);

    FERRINGS_TRY(wait_for(POLLIN, watch));
    unread_.resize(kBodyBytesMax);
    const ssize_t count = recv(socket_.get(), unread_.data(), unread_.size(), 0);
    const int error = count < 0 ? errno : 0;
    unread_.resize(count < 0 ? 0 : static_cast<size_t>(count));
    if (count <= 0 && error != EAGAIN) return fault(error, "the connection to it was lost");
  }
}

Result<Message> PeerClient::receive_message(const Watch& watch) {
  auto frame = receive_frame(watch);
  FERRINGS_TRY(frame);
  // A peer with another token cannot tag its refusal, and believing one only ends the session.
  if (const auto* refusal = std::get_if<Refusal>(&frame->message)) {
    return fault(0, "refused: " + refusal->reason);
  }
  if (seal_ && !seal_->verify(*frame)) {
    return fault(0, "its message does not prove the token, so it is an impostor or was altered");
  }
  return std::move(frame->message);
}

template <typename Expected>
Result<Expected> PeerClient::receive(const Watch& watch) {
  auto any = receive_message(watch);
  FERRINGS_TRY(any);
  auto* message = std::get_if<Expected>(&*any);
  if (message == nullptr) return fault(0, "a message came out of turn");
  return std::move(*message);
}

std::unexpected<Error> PeerClient::fault(int code, std::string detail) const {
  return failure("peer " + peer_.to_string(), code, std::move(detail));
}

}  // namespace ferrings::certify
