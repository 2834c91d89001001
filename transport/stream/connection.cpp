#include "ferrings/transport/stream/connection.h"

#include <algorithm>

#include "ferrings/transport/stream/connection_group.h"

namespace ferrings {
namespace {

socklen_t address_size(int family) {
  return family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

}  // namespace

Connection::Connection(Loop& loop, ConnectionGroup& group, Fd socket)
    : Handle(loop),
      Stream(group.handler()),
      group_(group),
      sender_(group.sender_shared()),
      socket_(std::move(socket)),
      paused_(group.plan().options.start_paused) {}

void Connection::start_accepted(int family) {
  request_flush();
  if (family != AF_INET && family != AF_INET6) return;
  peer_.sin6_family = static_cast<sa_family_t>(family);
  if (!group_.plan().socket_commands) {
    identify_now();
    return;
  }
  // A multishot accept has one address buffer for all its connections, so each asks for its own.
  phase_ = Phase::identifying;
  backend().identify(begin({kIdentify}), fd(),
                     {reinterpret_cast<std::byte*>(&peer_), address_size(family)});
}

void Connection::start_accepted(const sockaddr_in6& peer) {
  peer_ = peer;
  request_flush();
}

// Unlike getpeername, SO_PEERNAME still answers after the peer has reset the connection.
void Connection::identify_now() {
  socklen_t size = address_size(peer_.sin6_family);
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERNAME, &peer_, &size) != 0) peer_ = {};
}

void Connection::complete_identify(int result) {
  if (phase_ != Phase::identifying) return;
  if (result < 0) identify_now();
  open();
}

void Connection::start_connecting(const SocketAddress& address) {
  phase_ = Phase::connecting;
  destination_ = std::make_unique<SocketAddress>(address);
  backend().connect(begin({kConnect}), fd(), *destination_);
}

void Connection::complete_connect(int result) {
  const std::unique_ptr<SocketAddress> destination = std::move(destination_);
  if (phase_ != Phase::connecting) return;
  if (result < 0) {
    fail({CloseReason::Cause::connect, -result});
    return;
  }
  if (destination->is_ip()) {
    // The kernel's answer, since a wildcard destination stands for a real address.
    peer_.sin6_family = static_cast<sa_family_t>(destination->family());
    identify_now();
  }
  open();
}

void Connection::open() {
  phase_ = Phase::open;
  last_activity_ = loop().now();
  watch_activity();
  handler_->on_open(*this);
}

SocketAddress Connection::peer_address() const {
  if (peer_.sin6_family == AF_UNSPEC) return {};
  return {&peer_, address_size(peer_.sin6_family)};
}

void Connection::on_completion(Request request, const Completion& done) {
  switch (static_cast<Operation>(request.operation)) {
    case kConnect:
      complete_connect(done.result);
      break;
    case kIdentify:
      complete_identify(done.result);
      break;
    case kReceive:
      complete_receive(done);
      // The common case: more data on a receive that stays armed leaves nothing to do.
      if (reading_ == Reading::armed && !source_pause_) return;
      break;
    case kSend:
      complete_send(request.tag, done);
      if (writable() && sender_.outbox().unsent_bytes() == 0) return;
      break;
  }
  request_flush();
}

void Connection::on_flush() {
  // Each step may call the handler, which may move the phase on for the steps after it.
  if (phase_ == Phase::opening) open();
  if (writing_ == Writing::failed) fail(reason_);
  if (phase_ == Phase::open) deliver_held();
  if (phase_ == Phase::open || phase_ == Phase::closing) advance_sending();
  if (phase_ == Phase::closing && writing_ != Writing::failed) advance_closing();
  if (phase_ == Phase::lingering) advance_lingering();
  if (phase_ == Phase::aborting) {
    advance_aborting();
  } else if (phase_ != Phase::connecting) {
    advance_receiving();
  }
}

// One timer serves the idle timeout and the source's progress timeout. Activity only moves
// last_activity_; the timer catches up when it fires.
void Connection::watch_activity() {
  const TimePoint now = loop().now();
  TimePoint next = TimePoint::max();

  if (const auto patience = group_.source().progress_timeout(); patience.count() > 0) {
    if (reading_ == Reading::armed && received_since_armed_ && now - last_activity_ >= patience) {
      cancel_receive();
    }
    next = now + patience;
  }
  if (const auto limit = group_.plan().options.idle_timeout; limit.count() > 0) {
    // While we do not read, the peer's silence may be our own doing.
    if (buffered_bytes() > 0 || drain_is_due_ || paused_ || reading_ == Reading::starved)
      last_activity_ = now;
    if (now - last_activity_ < limit) {
      idle_reprieves_.reset();
      may_time_out_ = false;
      next = std::min(next, last_activity_ + limit);
    } else if (idle_reprieves_.grant(*this)) {
      set_timer(now + Reprieves::kLength);
      return;
    } else if (may_time_out_ || handler_->on_idle(*this)) {
      ++group_.counters().idle_timeouts;
      reason_ = {CloseReason::Cause::idle};
      outermost().close();
      return;
    } else {
      idle_reprieves_.reset();
      next = std::min(next, now + limit);
    }
  }
  if (next != TimePoint::max()) set_timer(next);
}

void Connection::agree_to_time_out() {
  if (phase_ != Phase::open) return;
  may_time_out_ = true;
  set_timer(loop().now());
}

void Connection::on_timer() {
  if (phase_ == Phase::open) {
    watch_activity();
    return;
  }
  discards_input_ = true;
  // A cancel can miss a request that the kernel is running at that moment.
  if (phase_ == Phase::aborting) cancel_requests();
  request_flush();
}

}  // namespace ferrings
