#include "ferrings/transport/tls/layer.h"

#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/stream/connection.h"

namespace ferrings::tls {

void Observer::on_server_name(Layer& layer) {
  layer.choose_identity(nullptr);
}

Layer* Layer::start(Stream& below, const Context& context, Policy policy, Handler& handler,
                    Observer& observer, Bytes input) {
  auto session = Session::create(context, std::move(policy), below);
  if (!session) return nullptr;
  Loop& loop = below.connection().loop();
  Layer& layer = loop.create<Layer>(below, std::move(session), handler, observer);
  below.set_handler(layer);
  below.connection().cover_with(layer);
  layer.unread_.assign(input.begin(), input.end());
  // The loop's clock is old if it has been idle.
  layer.set_timer(loop.backend().now() + layer.session_->policy().handshake_timeout);
  layer.request_flush();
  return &layer;
}

Layer::Layer(Loop& loop, Stream& below, std::shared_ptr<Session> session, Handler& handler,
             Observer& observer)
    : Handle(loop),
      Stream(handler),
      below_(below),
      session_(std::move(session)),
      observer_(observer),
      sealed_(below.written_bytes()),
      marks_{{below.sent_bytes(), below.sent_bytes()}, {sealed_, sealed_}} {
  session_->note_activity(backend().now());
  context = below.context;
}

void Layer::on_flush() {
  std::vector<std::byte> waiting = std::exchange(unread_, {});
  Bytes input = waiting;
  consume(input);
  if (input.size() < waiting.size()) waiting = {input.begin(), input.end()};
  unread_ = std::move(waiting);
  settle_input();
  advance_writing();
}

void Layer::on_timer() {
  if (reprieves_.grant(below_)) {
    set_timer(loop().now() + Reprieves::kLength);
  } else {
    refuse({.kind = Failure::Kind::timeout});
  }
}

void Layer::refuse(const Failure& failure) {
  error_ = failure.kind == Failure::Kind::timeout ? ETIMEDOUT : EPROTO;
  stop();
  // A peer that has been answered may be sending still, and unread input causes a reset that can
  // destroy the alert. After the handshake, lingering could wait for a peer that never reads.
  answered_ && !established_ ? below_.close() : below_.destroy();
  observer_.on_failure(*this, failure);
}

void Layer::stop() {
  reading_ = Reading::finished;
  writing_ = Writing::closed;
  clear_timer();
}

void Layer::destroy() {
  seal_waiting(1);
  stop();
  below_.destroy();
}

void Layer::reset() {
  seal_waiting(1);
  stop();
  below_.reset();
}

void Layer::fail(CloseReason reason) {
  stop();
  below_.fail(reason);
}

bool Layer::on_idle(Stream& /*below*/) {
  // The stream below is paused only once input waits here.
  if (established_ && (paused_ || !unsealed().empty())) return false;
  return handler_->on_idle(*this);
}

void Layer::on_close(Stream& /*below*/, CloseReason reason) {
  // A peer that has ended may be gone, and our session tickets then draw a reset. Only our
  // close_notify was lost to that.
  const bool lost_only_notice = (reason.error == EPIPE || reason.error == ECONNRESET) &&
                                end_reported_ && writing_ >= Writing::ended &&
                                buffered_bytes() == 0;
  stop();
  retire();
  if (lost_only_notice) {
    reason = {};
    handler_->on_shutdown(*this);
  }
  if (error_ != 0) {
    reason = {CloseReason::Cause::read, error_};
  } else if (reason.cause == CloseReason::Cause::requested && !unsealed().empty()) {
    reason.cause = CloseReason::Cause::abandoned;
  }
  std::exchange(handler_, nullptr)->on_close(*this, reason);
}

}  // namespace ferrings::tls
