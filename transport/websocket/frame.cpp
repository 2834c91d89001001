#include "ferrings/transport/websocket/frame.h"

#include <cstring>

namespace ferrings::websocket {

FrameHead::FrameHead(Opcode opcode, bool fin, bool compressed, uint64_t length) {
  bytes_[0] = static_cast<std::byte>((fin ? kFinBit : 0) | (compressed ? kCompressedBit : 0) |
                                     static_cast<uint8_t>(opcode));
  if (length < kLengthInTwoBytes) {
    bytes_[1] = static_cast<std::byte>(length);
    return;
  }
  const bool fits_two = length <= UINT16_MAX;
  bytes_[1] = std::byte{fits_two ? kLengthInTwoBytes : kLengthInEightBytes};
  for (int shift = fits_two ? 8 : 56; shift >= 0; shift -= 8) {
    bytes_[size_++] = static_cast<std::byte>(length >> shift);
  }
}

void Mask::apply(std::span<std::byte> piece) {
  using Block = uint32_t __attribute__((vector_size(16)));
  uint32_t word = 0;
  std::memcpy(&word, key_.data(), sizeof word);
  size_t at = 0;
  for (; at + sizeof(Block) <= piece.size(); at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, &piece[at], sizeof block);
    block ^= word;
    std::memcpy(&piece[at], &block, sizeof block);
  }
  for (; at < piece.size(); ++at) piece[at] ^= key_[at % 4];
  key_ = {key_[at % 4], key_[(at + 1) % 4], key_[(at + 2) % 4], key_[(at + 3) % 4]};
}

}  // namespace ferrings::websocket
