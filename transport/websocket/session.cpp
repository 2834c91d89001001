#include "ferrings/transport/websocket/session.h"

#include <cassert>
#include <utility>

namespace ferrings::websocket {
namespace {

// About what it takes to hold a frame by itself, which matters for very short ones.
constexpr uint64_t kPostponedOverheadBytes = 96;

}  // namespace

Session::Session(Outlet& outlet, const Settings& settings)
    : outlet_(outlet), settings_(settings), reader_(settings_) {
  if (settings.compression) deflater_ = std::make_unique<Deflater>(*settings.compression);
}

Fault Session::answer(Bytes ping) {
  if (sending_ == Sending::closed) return Fault::none;
  if (!has_room_for_pong()) return give_up(Fault::ping_flood);
  send(Opcode::pong, ping, {});
  pongs_.add(outlet_);
  return Fault::none;
}

bool Session::has_room_for_pong() {
  if (pongs_.size() >= settings_.most_waiting_pongs) outlet_.flush();
  pongs_.pass(outlet_);
  return pongs_.size() < settings_.most_waiting_pongs;
}

Fault Session::give_up(Fault fault) {
  sending_ = Sending::closed;
  postponed_.clear();
  return reader_.fail(fault).fault;
}

void Session::put_frame(Opcode opcode, bool fin, bool compressed, Bytes payload) {
  outlet_.put(FrameHead(opcode, fin, compressed, payload.size()).bytes());
  outlet_.put(payload);
}

void Session::send(Opcode opcode, Bytes payload, Manner manner) {
  if (sending_ == Sending::closed) return;
  if (!is_control(opcode)) {
    send_data(opcode, payload, manner);
    return;
  }
  assert(payload.size() <= kLongestControlBytes);
  put_frame(opcode, true, false, payload);
  if (opcode == Opcode::close) sending_ = Sending::closed;
}

void Session::send_data(Opcode opcode, Bytes payload, Manner manner) {
  const bool first = sending_ == Sending::between_messages;
  if (first) {
    const bool compresses = manner.may_compress && begin_compressing(payload.size());
    sending_ = compresses ? Sending::compressed_message : Sending::plain_message;
  } else {
    opcode = Opcode::continuation;
  }
  if (sending_ == Sending::compressed_message) {
    put_frame(opcode, manner.fin, first, deflater_->add(payload, manner.fin));
  } else {
    put_frame(opcode, manner.fin, false, payload);
  }
  if (!manner.fin) return;
  sending_ = Sending::between_messages;
  if (postponed_.empty()) return;
  for (const SharedBytes& frame : std::exchange(postponed_, {})) put_publication(frame);
  postponed_bytes_ = 0;
}

bool Session::begin_compressing(size_t length) {
  if (!deflater_) return false;
  const Compression& compression = *settings_.compression;
  return (compression.outgoing.spans_messages || length >= compression.threshold_bytes) &&
         deflater_->begin_message();
}

Fault Session::publish(Publication& publication) {
  if (sending_ == Sending::closed) return Fault::none;
  if (!keeps_up()) return give_up(Fault::slow_subscriber);
  const SharedBytes* frame = nullptr;
  if (deflater_) frame = &publication.compressed_frame(*settings_.compression);
  if (frame == nullptr || !*frame) frame = &publication.plain_frame();
  if (sending_ == Sending::between_messages) {
    put_publication(*frame);
  } else {
    postponed_.push_back(*frame);
    postponed_bytes_ += (*frame)->size() + kPostponedOverheadBytes;
  }
  return Fault::none;
}

bool Session::keeps_up() {
  const auto within_limit = [this] {
    return outlet_.written_bytes() - outlet_.sent_bytes() + postponed_bytes_ <=
           settings_.most_backlog_bytes;
  };
  if (within_limit()) return true;
  outlet_.flush();
  return within_limit();
}

void Session::put_publication(const SharedBytes& frame) {
  if ((static_cast<uint8_t>(frame->front()) & kCompressedBit) != 0) deflater_->forget_window();
  outlet_.put_shared(frame);
}

}  // namespace ferrings::websocket
