#pragma once

#include <memory>

struct nghttp2_session;
struct nghttp2_session_callbacks;

// nghttp2 may be bound lazily, from the program that has loaded us. So no code takes the address of
// one of its functions, or calls one that is newer than 1.52.
namespace ferrings::http2 {

// Nothing else in this folder may be used without it.
[[nodiscard]] bool has_nghttp2();

struct CodecDeleter {
  void operator()(nghttp2_session* codec) const;
};
using Codec = std::unique_ptr<nghttp2_session, CodecDeleter>;

// A server's, which leaves flow control and floods to its caller. Null if memory has run out.
Codec make_codec(void (*set_callbacks)(nghttp2_session_callbacks*), void* user_data);

}  // namespace ferrings::http2
