#pragma once

#include <nghttp2/nghttp2.h>

#include "ferrings/transport/http2/session.h"

namespace ferrings::http2 {

// Each one's last argument is the Session.

struct Session::Receiving {
  static void install(nghttp2_session_callbacks* callbacks);

  static int on_begin_headers(nghttp2_session* codec, const nghttp2_frame* frame, void* self);
  static int on_header(nghttp2_session* codec, const nghttp2_frame* frame, const uint8_t* name,
                       size_t name_length, const uint8_t* value, size_t value_length, uint8_t flags,
                       void* self);
  static int on_invalid_header(nghttp2_session* codec, const nghttp2_frame* frame,
                               const uint8_t* name, size_t name_length, const uint8_t* value,
                               size_t value_length, uint8_t flags, void* self);
  static int on_data_chunk(nghttp2_session* codec, uint8_t flags, StreamId id, const uint8_t* data,
                           size_t length, void* self);
  static int on_frame(nghttp2_session* codec, const nghttp2_frame* frame, void* self);
  static int on_stream_close(nghttp2_session* codec, StreamId id, uint32_t code, void* self);
};

struct Session::Sending {
  static void install(nghttp2_session_callbacks* callbacks);

  static ssize_t measure_data(nghttp2_session* codec, StreamId id, uint8_t* buffer, size_t room,
                              uint32_t* flags, nghttp2_data_source* source, void* self);
  static int write_data(nghttp2_session* codec, nghttp2_frame* frame, const uint8_t* header,
                        size_t length, nghttp2_data_source* source, void* self);
  static int on_frame(nghttp2_session* codec, const nghttp2_frame* frame, void* self);
  static int on_frame_dropped(nghttp2_session* codec, const nghttp2_frame* frame, int error,
                              void* self);
};

inline std::string_view text_at(const uint8_t* data, size_t length) {
  return {reinterpret_cast<const char*>(data), length};
}

inline bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace ferrings::http2
