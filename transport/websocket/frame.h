#pragma once

// The frame of RFC 6455, section 5.2.

#include <array>
#include <memory>
#include <vector>

#include "ferrings/transport/loop/completion.h"

namespace ferrings::websocket {

using ByteVector = std::vector<std::byte>;
// What many connections wait to send.
using SharedBytes = std::shared_ptr<const ByteVector>;

enum class Opcode : uint8_t { continuation, text, binary, close = 8, ping, pong };

constexpr bool is_control(Opcode opcode) {
  return opcode >= Opcode::close;
}

inline constexpr size_t kLongestControlBytes = 125;

// Of a head's first byte.
inline constexpr uint8_t kFinBit = 0x80;
inline constexpr uint8_t kCompressedBit = 0x40;
inline constexpr uint8_t kUnassignedBits = 0x30;
inline constexpr uint8_t kOpcodeBits = 0x0f;
// Of its second.
inline constexpr uint8_t kMaskedBit = 0x80;
inline constexpr uint8_t kLengthBits = 0x7f;
inline constexpr uint8_t kLengthInTwoBytes = 126;
inline constexpr uint8_t kLengthInEightBytes = 127;

// The head of a server's frame, which has no mask.
class FrameHead {
 public:
  FrameHead(Opcode opcode, bool fin, bool compressed, uint64_t length);

  [[nodiscard]] Bytes bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<std::byte, 10> bytes_;
  size_t size_ = 2;
};

// Unmasks one frame's payload, piece by piece.
class Mask {
 public:
  Mask() = default;
  explicit Mask(std::span<const std::byte, 4> key) : key_{key[0], key[1], key[2], key[3]} {}

  void apply(std::span<std::byte> piece);

 private:
  std::array<std::byte, 4> key_{};  // Turned so that the first is for the next byte.
};

}  // namespace ferrings::websocket
