#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/tls/layer.h"

namespace ferrings::tls {
namespace {

using Progress = Session::Progress;

// The records that one on_data passes on.
constexpr size_t kPlaintextBytes = size_t{128} * 1024;
// Taken while it is in use, since a layer's handler may be another layer.
thread_local std::vector<std::byte> spare_plaintext;

}  // namespace

void Layer::on_data(Stream& /*below*/, Bytes bytes) {
  session_->note_activity(loop().now());
  if (unread_.empty()) consume(bytes);
  unread_.insert(unread_.end(), bytes.begin(), bytes.end());
  settle_input();
}

void Layer::on_end(Stream& /*below*/) {
  below_ended_ = true;
  settle_input();
}

void Layer::resume() {
  if (std::exchange(paused_, false)) request_flush();
}

bool Layer::input_may_wait() const {
  return !paused_ && (!unread_.empty() || below_.input_may_wait());
}

// A closing layer reads on, since its last writes may wait for a renegotiation.
bool Layer::may_decrypt() const {
  return reading_ == Reading::open && (!paused_ || writing_ == Writing::closing);
}

void Layer::consume(Bytes& input) {
  if (reading_ == Reading::handshaking) shake_hands(input);
  while (!input.empty() && may_decrypt()) decrypt(input);
}

void Layer::shake_hands(Bytes& input) {
  const Progress progress = session_->shake_hands(input);
  if (progress == Progress::failed) {
    refuse(Session::take_failure());
    return;
  }
  if (progress == Progress::peer_ended) below_ended_ = true;
  // The peer can work on our answer while the rest of the turn's handshakes are computed.
  if (progress == Progress::needs_input && below_.buffered_bytes() > 0) {
    answered_ = true;
    below_.send_now(Caller::loop_thread);
  }
  follow_handshakes();
  if (progress == Progress::needs_identity && reading_ == Reading::handshaking) {
    reading_ = Reading::awaiting_identity;
    observer_.on_server_name(*this);
  }
}

void Layer::choose_identity(SSL_CTX* identity) {
  if (reading_ != Reading::awaiting_identity) return;
  reading_ = Reading::handshaking;
  request_flush();
  if (session_->choose_identity(identity)) return;
  std::ignore = Session::take_failure();
  fail({CloseReason::Cause::read, EPROTO});
}

void Layer::decrypt(Bytes& input) {
  std::vector<std::byte> buffer = std::exchange(spare_plaintext, {});
  buffer.resize(kPlaintextBytes);
  size_t filled = 0;
  Progress progress = Progress::made;
  while (progress == Progress::made && !input.empty() &&
         buffer.size() - filled >= Session::kRecordBytes) {
    std::span<std::byte> plaintext = std::span(buffer).subspan(filled);
    progress = session_->read(input, plaintext);
    filled += plaintext.size();
  }
  std::optional<Failure> failure;
  if (progress == Progress::failed) failure = Session::take_failure();

  // First, since the data may be that of a peer which the renegotiation has just rejected.
  follow_handshakes();
  if (filled > 0 && reading_ == Reading::open && writing_ != Writing::closing) {
    handler_->on_data(*this, Bytes(buffer).first(filled));
  }
  spare_plaintext = std::move(buffer);
  if (reading_ != Reading::open) return;
  if (progress == Progress::peer_ended) reading_ = Reading::ended;
  if (failure) refuse(*failure);
}

void Layer::follow_handshakes() {
  for (const std::string& line : session_->take_key_lines()) observer_.on_key(*this, line);
  if (session_->take_unasked_handshake()) count_renegotiation();
  if (reading_ == Reading::finished) return;
  const Policy& policy = session_->policy();
  if (!session_->take_finished_handshake()) {
    if (!has_timer() && session_->in_handshake())
      set_timer(loop().now() + policy.handshake_timeout);
    return;
  }
  clear_timer();
  established_ = true;
  reading_ = Reading::open;
  if (policy.rejects_unauthorized && session_->verdict() != X509_V_OK) {
    stop();
    below_.destroy();
  } else if (!unsealed().empty()) {
    request_flush();
  }
  observer_.on_handshake(*this);
}

void Layer::count_renegotiation() {
  const Policy& policy = session_->policy();
  if (loop().now() - std::exchange(last_renegotiation_, loop().now()) >=
      policy.renegotiation_window) {
    renegotiations_ = 0;
  }
  if (++renegotiations_ > policy.most_renegotiations) {
    refuse({.kind = Failure::Kind::too_many_renegotiations});
  }
}

void Layer::settle_input() {
  if (reading_ >= Reading::ended) unread_ = {};
  unread_.empty() ? below_.resume() : below_.pause();

  // As in node:tls, a FIN ends the stream without a close_notify too.
  if (below_ended_ && unread_.empty() && reading_ < Reading::ended) {
    if (!established_) {
      destroy();
    } else if (session_->in_handshake()) {
      fail({CloseReason::Cause::read, ECONNRESET});
    } else {
      reading_ = Reading::ended;
    }
  }
  if (reading_ == Reading::ended && !paused_ && writing_ != Writing::closing) {
    reading_ = Reading::finished;
    end_reported_ = true;
    handler_->on_end(*this);
  }
}

}  // namespace ferrings::tls
