#include "ferrings/transport/stream/connection_group.h"

#include <algorithm>

namespace ferrings {
namespace {

constexpr std::chrono::milliseconds kStarvedRest{2};
constexpr std::chrono::milliseconds kProgressCheck{250};

}  // namespace

Result<ConnectionGroup*> ConnectionGroup::create(Loop& loop, Plan plan,
                                                 std::shared_ptr<Handler> handler,
                                                 std::unique_ptr<ReceiveSource> source) {
  if (!source) {
    auto buffers = loop.backend().make_receive_source(plan);
    FERRINGS_TRY(buffers);
    source = std::move(*buffers);
  }
  auto pool = SendPool::create(loop.backend(), plan);
  FERRINGS_TRY(pool);
  return &loop.create<ConnectionGroup>(plan, std::move(handler), std::move(source),
                                       std::move(*pool));
}

ConnectionGroup::ConnectionGroup(Loop& loop, const Plan& plan, std::shared_ptr<Handler> handler,
                                 std::unique_ptr<ReceiveSource> source,
                                 std::unique_ptr<SendPool> pool)
    : Handle(loop),
      plan_(plan),
      handler_(std::move(handler)),
      source_(std::move(source)),
      pool_(std::move(pool)),
      sender_shared_{loop.backend(), plan_, *pool_, counters_} {}

bool ConnectionGroup::refuses(Fd& socket) {
  const uint32_t limit = plan_.options.max_connections;
  if (limit == 0 || counters_.active_connections() < limit) return false;
  ++counters_.rejected_connections;
  backend().close(socket.release());
  return true;
}

Connection* ConnectionGroup::adopt(Fd socket, int family) {
  if (refuses(socket)) return nullptr;
  Connection& connection = add(std::move(socket));
  connection.start_accepted(family);
  return &connection;
}

Connection* ConnectionGroup::adopt(Fd socket, const sockaddr_in6& peer) {
  if (refuses(socket)) return nullptr;
  Connection& connection = add(std::move(socket));
  connection.start_accepted(peer);
  return &connection;
}

Connection& ConnectionGroup::connect(Fd socket, const SocketAddress& address) {
  Connection& connection = add(std::move(socket));
  connection.start_connecting(address);
  return connection;
}

Connection& ConnectionGroup::add(Fd socket) {
  auto& connection = loop().create<Connection>(*this, std::move(socket));
  connection.group_index_ = static_cast<uint32_t>(connections_.size());
  connections_.push_back(&connection);
  ++counters_.accepted_connections;
  return connection;
}

void ConnectionGroup::remove(Connection& connection) {
  Connection* last = connections_.back();
  last->group_index_ = connection.group_index_;
  connections_[last->group_index_] = last;
  connections_.pop_back();
  if (connections_.empty() && (released_ || winding_)) request_flush();
}

void ConnectionGroup::wind_down(std::chrono::milliseconds patience, std::function<void()> on_done) {
  const TimePoint now = backend().now();
  winding_ = std::make_unique<WindingDown>(WindingDown{patience, std::move(on_done), {}, now});
  for (const Connection* each : connections_) winding_->watched.push_back({each->id()});
  request_flush();
}

bool ConnectionGroup::owes_bytes() const {
  return std::ranges::any_of(connections_,
                             [](const Connection* each) { return each->undelivered_bytes() > 0; });
}

void ConnectionGroup::cut_off_stalled() {
  // A late check counts no more than a punctual one: the program kept the loop from sending.
  const std::chrono::milliseconds interval = std::min(winding_->patience, kProgressCheck);
  winding_->next_check = loop().now() + interval;
  std::erase_if(winding_->watched, [&](const auto& each) { return !loop().find(each.id); });
  for (WindingDown::Watched& watched : winding_->watched) {
    auto& connection = static_cast<Connection&>(*loop().find(watched.id));
    const uint64_t undelivered = connection.undelivered_bytes();
    const uint64_t delivered = connection.written_bytes() - undelivered;
    const bool moved = delivered != std::exchange(watched.delivered, delivered);
    // A peer that has taken everything is waiting for the handler's next bytes.
    watched.stalled =
        moved || undelivered == 0 ? std::chrono::milliseconds{} : watched.stalled + interval;
    if (watched.stalled < winding_->patience) continue;
    ++counters_.cut_off_connections;
    connection.fail({CloseReason::Cause::write, ETIMEDOUT});
  }
}

void ConnectionGroup::release() {
  released_ = true;
  if (connections_.empty()) request_flush();
}

int ConnectionGroup::consume(const Completion& done, int fd, ReceiveSource::Sink& sink) {
  request_flush();
  return source_->consume(done, fd, sink, counters_);
}

void ConnectionGroup::wait_for_buffers(Connection& connection, bool got_some) {
  (got_some ? starved_after_data_ : starved_).push_back(connection.id());
}

void ConnectionGroup::on_flush() {
  if (winding_ && connections_.empty()) {
    if (const auto on_done = std::exchange(winding_, nullptr)->on_done) on_done();
  }
  if (released_ && connections_.empty()) {
    retire();
    return;
  }
  if (winding_ && loop().now() >= winding_->next_check) cut_off_stalled();
  const TimePoint due =
      std::min(retry_starved(), winding_ ? winding_->next_check : TimePoint::max());
  if (due != TimePoint::max()) set_timer(due);
}

TimePoint ConnectionGroup::retry_starved() {
  starved_.insert(starved_.end(), starved_after_data_.begin(), starved_after_data_.end());
  starved_after_data_.clear();
  size_t budget = source_->replenish(!starved_.empty());
  if (budget == 0 && !starved_.empty()) return loop().now() + kStarvedRest;
  for (; budget > 0 && !starved_.empty(); --budget) {
    if (Handle* waiting = loop().find(starved_.front())) {
      static_cast<Connection*>(waiting)->retry_receive();
    }
    starved_.pop_front();
  }
  if (!starved_.empty()) request_flush();
  return TimePoint::max();
}

}  // namespace ferrings
