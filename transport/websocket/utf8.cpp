#include "ferrings/transport/websocket/utf8.h"

#include <cstring>

namespace ferrings::websocket {
namespace {

Bytes skip_ascii_words(Bytes text) {
  constexpr uint64_t kHighBits = 0x8080'8080'8080'8080;
  for (uint64_t word = 0; text.size() >= sizeof word; text = text.subspan(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    if ((word & kHighBits) != 0) break;
  }
  return text;
}

}  // namespace

bool Utf8Check::add(Bytes piece) {
  while (!piece.empty()) {
    const auto byte = static_cast<uint8_t>(piece.front());
    piece = piece.subspan(1);
    if (bytes_due_ > 0) {
      if (byte < lowest_next_ || byte > highest_next_) return false;
      --bytes_due_;
      lowest_next_ = 0x80;
      highest_next_ = 0xbf;
    } else if (byte < 0x80) {
      piece = skip_ascii_words(piece);
    } else if (!begin_character(byte)) {
      return false;
    }
  }
  return true;
}

// The narrower second bytes rule out overlong forms, surrogates, and all past U+10FFFF.
bool Utf8Check::begin_character(uint8_t lead) {
  if (lead < 0xc2 || lead > 0xf4) return false;
  bytes_due_ = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  if (lead == 0xe0) lowest_next_ = 0xa0;
  if (lead == 0xed) highest_next_ = 0x9f;
  if (lead == 0xf0) lowest_next_ = 0x90;
  if (lead == 0xf4) highest_next_ = 0x8f;
  return true;
}

bool is_utf8(Bytes text) {
  Utf8Check check;
  return check.add(text) && check.between_characters();
}

}  // namespace ferrings::websocket
