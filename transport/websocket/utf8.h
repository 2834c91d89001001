#pragma once

#include "ferrings/transport/loop/completion.h"

namespace ferrings::websocket {

// Checks text that arrives in pieces against RFC 3629, section 4.
class Utf8Check {
 public:
  // False from the first byte that no valid text could have there.
  [[nodiscard]] bool add(Bytes piece);
  [[nodiscard]] bool between_characters() const { return bytes_due_ == 0; }

 private:
  bool begin_character(uint8_t lead);

  uint8_t bytes_due_ = 0;
  uint8_t lowest_next_ = 0x80;
  uint8_t highest_next_ = 0xbf;
};

[[nodiscard]] bool is_utf8(Bytes text);

}  // namespace ferrings::websocket
