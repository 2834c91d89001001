#pragma once

#include "ferrings/transport/websocket/deflate.h"
#include "ferrings/transport/websocket/utf8.h"

namespace ferrings::websocket {

// Why a connection cannot go on.
enum class Fault : uint8_t {
  none,
  unassigned_bits,
  unexpected_compression,
  unknown_opcode,
  stray_continuation,
  unfinished_message,
  fragmented_control,
  control_length,
  unmasked,
  absurd_length,
  too_long,
  too_many_fragments,
  invalid_utf8,
  corrupt_compression,
  invalid_close_code,
  // The peer does not read, so these two cannot be told to it.
  ping_flood,
  slow_subscriber,
};

struct Incoming {
  enum class Kind : uint8_t { nothing, text, binary, ping, pong, close, fault };

  Kind kind = Kind::nothing;
  Fault fault = Fault::none;
  Bytes payload;

  explicit operator bool() const { return kind != Kind::nothing; }
};

// Turns a client's bytes into whole messages and control frames. It holds only bytes that have
// arrived, whatever length a frame declares, and never writes to its input.
class Reader {
 public:
  // `settings` must outlive it.
  explicit Reader(const Settings& settings);

  // Takes from the front of `input` until something is complete. Its payload is valid until the
  // next call. All that follows a close frame or a fault is dropped.
  Incoming next(Bytes& input);
  // Drops all further input.
  Incoming fail(Fault fault);

 private:
  enum class Step : uint8_t { head, payload, finished };

  bool read_head(Bytes& input);
  [[nodiscard]] Fault check_head() const;
  Fault begin_frame();
  Fault add_to_message(Bytes piece);
  Fault inflate_into_message(Bytes piece);
  Fault check_new_text();
  Incoming end_control_frame();
  Incoming end_message();
  void forget_message();

  [[nodiscard]] uint8_t head_byte(size_t index) const { return static_cast<uint8_t>(head_[index]); }
  [[nodiscard]] Opcode opcode() const { return static_cast<Opcode>(head_byte(0) & kOpcodeBits); }
  [[nodiscard]] bool is_final() const { return (head_byte(0) & kFinBit) != 0; }
  [[nodiscard]] size_t length_bytes() const;

  const Settings& settings_;
  std::unique_ptr<Inflater> inflater_;
  Step step_ = Step::head;

  // The frame.
  uint8_t head_size_ = 0;
  std::array<std::byte, 14> head_{};
  Mask mask_;
  uint64_t bytes_due_ = 0;
  ByteVector control_;

  // The message, between whose fragments control frames may come.
  ByteVector message_;
  uint64_t declared_bytes_ = 0;
  uint64_t fragments_ = 0;
  size_t checked_bytes_ = 0;
  Incoming::Kind message_kind_ = Incoming::Kind::nothing;
  bool compressed_ = false;
  Utf8Check text_;
};

}  // namespace ferrings::websocket
