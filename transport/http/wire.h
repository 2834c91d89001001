#pragma once

#include <cstdint>
#include <ctime>
#include <span>
#include <string>
#include <string_view>

#include "ferrings/transport/stream/stream.h"

// What the engine itself puts on the wire.
namespace ferrings::http {

inline constexpr std::string_view kContinueResponse = "HTTP/1.1 100 Continue\r\n\r\n";
// RFC 9113 3.4.
inline constexpr std::string_view kHttp2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n", in any locale.
std::string format_date_line(std::time_t time);
// The same for now, formatted once a second. Valid until this thread's next call.
std::string_view date_line();

// A whole response without a body, which announces that the connection closes. `status` is 417, or
// that of a Fault.
std::string refusal(uint16_t status);

// After "Connection: close" a client may send nothing more (RFC 9112 9.6). If it has kept to that,
// and was sent so little that it leaves at once, its FIN is not awaited.
void close_connection(Stream& stream, bool peer_is_done);

}  // namespace ferrings::http
