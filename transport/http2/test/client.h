#pragma once

#include <string>

// What a client sends, and a reader of what it is sent.
namespace ferrings::http2::wire {

enum Type : uint8_t {
  kData,
  kHeaders,
  kReset = 3,
  kSettings,
  kPing = 6,
  kGoAway,
  kWindowUpdate,
  kContinuation,
};
inline constexpr uint8_t kEndStream = 1;
inline constexpr uint8_t kEndHeaders = 4;

inline std::string number(size_t value, int bytes = 4) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

inline uint32_t number_in(std::string_view bytes) {
  uint32_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

inline std::string frame(uint8_t type, uint8_t flags, uint32_t id, std::string_view payload = {}) {
  return (number(payload.size(), 3) + number(type, 1) + number(flags, 1) + number(id))
      .append(payload);
}

inline std::string opening() {
  return "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(kSettings, 0, 0);
}

// GET, or POST if it has a body, of "/" at the host "a". RFC 7541 appendix A.
inline std::string request(uint32_t id, bool has_body, std::string_view more_fields = {}) {
  std::string block = has_body ? "\x83" : "\x82";
  block.append("\x86\x84\x01\x01").append("a").append(more_fields);
  return frame(kHeaders, has_body ? kEndHeaders : kEndHeaders | kEndStream, id, block);
}

struct Frame {
  uint8_t type;
  uint8_t flags;
  uint32_t id;
  std::string_view payload;
};

// Visits the whole frames, and returns what is left.
template <typename Visit>
std::string_view read_frames(std::string_view bytes, Visit visit) {
  while (bytes.size() >= 9 && bytes.size() >= 9 + number_in(bytes.substr(0, 3))) {
    const size_t length = number_in(bytes.substr(0, 3));
    visit(Frame{static_cast<uint8_t>(bytes[3]), static_cast<uint8_t>(bytes[4]),
                number_in(bytes.substr(5, 4)), bytes.substr(9, length)});
    bytes.remove_prefix(9 + length);
  }
  return bytes;
}

}  // namespace ferrings::http2::wire
