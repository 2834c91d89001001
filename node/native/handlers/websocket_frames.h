#pragma once

// How node/src/websocket/binding.ts names frames, and reads those that a call has decoded.

#include "ferrings/node/native/bridge/protocol.h"
#include "ferrings/transport/websocket/session.h"

namespace ferrings::addon {

static_assert(static_cast<int>(WebSocketInput::fault) ==
                  static_cast<int>(websocket::Incoming::Kind::fault) &&
              static_cast<int>(WebSocketFault::slow_subscriber) ==
                  static_cast<int>(websocket::Fault::slow_subscriber));

// A frame's first byte, in which the bit for compression is only a permission. Two bits above
// it mark the frames that a peer must keep up with.
struct FrameWord {
  static constexpr uint32_t kAnswerBit = 0x100;
  static constexpr uint32_t kPublicationBit = 0x200;

  uint32_t bits;

  [[nodiscard]] websocket::Opcode opcode() const {
    return static_cast<websocket::Opcode>(bits & websocket::kOpcodeBits);
  }
  [[nodiscard]] websocket::Session::Manner manner() const {
    return {.fin = (bits & websocket::kFinBit) != 0,
            .may_compress = (bits & websocket::kCompressedBit) != 0};
  }
};

[[nodiscard]] inline websocket::Fault send_frame(websocket::Session& session, FrameWord frame,
                                                 Bytes payload) {
  if ((frame.bits & FrameWord::kAnswerBit) != 0) return session.answer(payload);
  if ((frame.bits & FrameWord::kPublicationBit) != 0) {
    websocket::Publication publication(frame.opcode(), payload, frame.manner().may_compress);
    return session.publish(publication);
  }
  session.send(frame.opcode(), payload, frame.manner());
  return websocket::Fault::none;
}

// Returns how much of `input` it took, in four bytes, and then a record for all that this
// completed: a byte each of kind and fault, four of length, and the payload. Numbers are
// little-endian. It stops early only once the records are long.
inline websocket::ByteVector decode_to_records(websocket::Session& session, Bytes input) {
  constexpr size_t kEnoughBytes = size_t{1024} * 1024;
  const auto little_endian = [](size_t value) {
    return std::array{static_cast<std::byte>(value), static_cast<std::byte>(value >> 8),
                      static_cast<std::byte>(value >> 16), static_cast<std::byte>(value >> 24)};
  };
  websocket::ByteVector records;
  records.reserve(std::min(input.size(), kEnoughBytes) + 4);
  records.resize(4);
  const auto append = [&](Bytes part) { records.insert(records.end(), part.begin(), part.end()); };
  Bytes rest = input.first(std::min(input.size(), kEnoughBytes));
  const size_t offered = rest.size();
  while (records.size() < kEnoughBytes || rest.empty()) {
    const websocket::Incoming incoming = session.next(rest);
    if (!incoming) break;
    records.push_back(static_cast<std::byte>(incoming.kind));
    records.push_back(static_cast<std::byte>(incoming.fault));
    append(little_endian(incoming.payload.size()));
    append(incoming.payload);
  }
  std::ranges::copy(little_endian(offered - rest.size()), records.begin());
  return records;
}

}  // namespace ferrings::addon
