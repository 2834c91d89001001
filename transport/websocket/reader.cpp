#include "ferrings/transport/websocket/reader.h"

#include <algorithm>
#include <utility>

namespace ferrings::websocket {
namespace {

using Kind = Incoming::Kind;

constexpr size_t kMaskBytes = 4;
// What an idle connection keeps of the memory for its messages.
constexpr size_t kKeptMessageBytes = 2048;
// JavaScript could not count further.
constexpr uint64_t kLongestCountableBytes = (uint64_t{1} << 53) - 1;

uint64_t big_endian(Bytes bytes) {
  uint64_t value = 0;
  for (const std::byte byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// RFC 6455, section 7.4, and the three that IANA has added.
bool may_be_sent(uint64_t close_code) {
  return (close_code >= 1000 && close_code <= 1003) || (close_code >= 1007 && close_code <= 1014) ||
         (close_code >= 3000 && close_code <= 4999);
}

Fault fault_of(Inflater::Outcome outcome) {
  if (outcome == Inflater::Outcome::fine) return Fault::none;
  return outcome == Inflater::Outcome::too_long ? Fault::too_long : Fault::corrupt_compression;
}

void append_unmasked(ByteVector& to, Bytes piece, Mask& mask) {
  to.insert(to.end(), piece.begin(), piece.end());
  mask.apply(std::span(to).last(piece.size()));
}

}  // namespace

Reader::Reader(const Settings& settings) : settings_(settings) {
  if (settings.compression) inflater_ = std::make_unique<Inflater>(settings.compression->incoming);
}

Incoming Reader::next(Bytes& input) {
  if (message_kind_ == Kind::nothing) forget_message();
  while (step_ != Step::finished) {
    if (step_ == Step::head) {
      if (!read_head(input)) return {};
      if (const Fault fault = begin_frame(); fault != Fault::none) return fail(fault);
    }
    const Bytes piece = input.first(std::min<uint64_t>(input.size(), bytes_due_));
    input = input.subspan(piece.size());
    bytes_due_ -= piece.size();
    if (is_control(opcode())) {
      append_unmasked(control_, piece, mask_);
    } else if (const Fault fault = add_to_message(piece); fault != Fault::none) {
      return fail(fault);
    }
    if (bytes_due_ > 0) return {};
    step_ = Step::head;
    if (is_control(opcode())) return end_control_frame();
    if (is_final()) return end_message();
  }
  input = {};
  return {};
}

Incoming Reader::fail(Fault fault) {
  step_ = Step::finished;
  message_kind_ = Kind::nothing;
  inflater_.reset();
  forget_message();
  return {.kind = Kind::fault, .fault = fault};
}

size_t Reader::length_bytes() const {
  const uint8_t length = head_byte(1) & kLengthBits;
  return length == kLengthInEightBytes ? 8 : length == kLengthInTwoBytes ? 2 : 0;
}

// Returns whether the head is complete.
bool Reader::read_head(Bytes& input) {
  const auto fill_to = [&](size_t size) {
    for (; head_size_ < size && !input.empty(); input = input.subspan(1)) {
      head_[head_size_++] = input.front();
    }
    return head_size_ >= size;
  };
  if (!fill_to(2)) return false;
  const bool masked = (head_byte(1) & kMaskedBit) != 0;
  if (!fill_to(2 + length_bytes() + (masked ? kMaskBytes : 0))) return false;
  head_size_ = 0;
  return true;
}

Fault Reader::check_head() const {
  if ((head_byte(0) & kUnassignedBits) != 0) return Fault::unassigned_bits;
  const bool starts_message = opcode() == Opcode::text || opcode() == Opcode::binary;
  if ((head_byte(0) & kCompressedBit) != 0 && !(inflater_ && starts_message)) {
    return Fault::unexpected_compression;
  }
  if (starts_message) {
    if (message_kind_ != Kind::nothing) return Fault::unfinished_message;
  } else if (opcode() == Opcode::continuation) {
    if (message_kind_ == Kind::nothing) return Fault::stray_continuation;
  } else if (!is_control(opcode()) || opcode() > Opcode::pong) {
    return Fault::unknown_opcode;
  } else if (!is_final()) {
    return Fault::fragmented_control;
  } else if (const size_t length = head_byte(1) & kLengthBits;
             length > kLongestControlBytes || (opcode() == Opcode::close && length == 1)) {
    return Fault::control_length;
  }
  return (head_byte(1) & kMaskedBit) != 0 ? Fault::none : Fault::unmasked;
}

Fault Reader::begin_frame() {
  if (const Fault fault = check_head(); fault != Fault::none) return fault;
  const Bytes length = Bytes(head_).subspan(2, length_bytes());
  bytes_due_ = length.empty() ? head_byte(1) & kLengthBits : big_endian(length);
  mask_ = Mask(Bytes(head_).subspan(2 + length.size()).first<kMaskBytes>());
  step_ = Step::payload;
  if (is_control(opcode())) {
    control_.clear();
    return Fault::none;
  }
  if (opcode() != Opcode::continuation) {
    message_kind_ = opcode() == Opcode::text ? Kind::text : Kind::binary;
    compressed_ = (head_byte(0) & kCompressedBit) != 0;
  }
  if (bytes_due_ > kLongestCountableBytes) return Fault::absurd_length;
  if (bytes_due_ > settings_.longest_message_bytes - declared_bytes_) return Fault::too_long;
  declared_bytes_ += bytes_due_;
  return ++fragments_ > settings_.most_fragments ? Fault::too_many_fragments : Fault::none;
}

Fault Reader::add_to_message(Bytes piece) {
  if (!compressed_) {
    append_unmasked(message_, piece, mask_);
  } else if (const Fault fault = inflate_into_message(piece); fault != Fault::none) {
    return fault;
  }
  return check_new_text();
}

Fault Reader::inflate_into_message(Bytes piece) {
  ByteVector unmasked;
  append_unmasked(unmasked, piece, mask_);
  return fault_of(inflater_->add(unmasked, message_, settings_.longest_message_bytes));
}

Fault Reader::check_new_text() {
  if (message_kind_ != Kind::text || !settings_.checks_utf8) return Fault::none;
  const Bytes unchecked = Bytes(message_).subspan(checked_bytes_);
  checked_bytes_ = message_.size();
  return text_.add(unchecked) ? Fault::none : Fault::invalid_utf8;
}

Incoming Reader::end_control_frame() {
  const Bytes payload = control_;
  if (opcode() != Opcode::close) {
    return {.kind = opcode() == Opcode::ping ? Kind::ping : Kind::pong, .payload = payload};
  }
  if (!payload.empty()) {
    if (!may_be_sent(big_endian(payload.first(2)))) return fail(Fault::invalid_close_code);
    if (settings_.checks_utf8 && !is_utf8(payload.subspan(2))) return fail(Fault::invalid_utf8);
  }
  step_ = Step::finished;
  message_kind_ = Kind::nothing;
  return {.kind = Kind::close, .payload = payload};
}

Incoming Reader::end_message() {
  if (compressed_) {
    Fault fault = fault_of(inflater_->end_message(message_, settings_.longest_message_bytes));
    if (fault == Fault::none) fault = check_new_text();
    if (fault != Fault::none) return fail(fault);
  }
  if (!text_.between_characters()) return fail(Fault::invalid_utf8);
  return {.kind = std::exchange(message_kind_, Kind::nothing), .payload = message_};
}

void Reader::forget_message() {
  if (message_.capacity() > kKeptMessageBytes) message_ = ByteVector();
  message_.clear();
  declared_bytes_ = fragments_ = checked_bytes_ = 0;
}

}  // namespace ferrings::websocket
