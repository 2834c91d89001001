#include "ferrings/transport/http2/library.h"

#include <dlfcn.h>
#include <nghttp2/nghttp2.h>

namespace ferrings::http2 {
namespace {

constexpr size_t kLongestSentBlockBytes = size_t{1024} * 1024;
constexpr uint64_t kUnlimited = uint64_t{1} << 30;

template <typename... Arguments>
auto optional_setter(const char* name) {
  return reinterpret_cast<void (*)(nghttp2_option*, Arguments...)>(dlsym(RTLD_DEFAULT, name));
}

// FloodGuard has the same limits on every version.
void lift_flood_limits(nghttp2_option* option) {
  static const auto set_resets =
      optional_setter<uint64_t, uint64_t>("nghttp2_option_set_stream_reset_rate_limit");
  static const auto set_glitches =
      optional_setter<uint64_t, uint64_t>("nghttp2_option_set_glitch_rate_limit");
  static const auto set_continuations =
      optional_setter<size_t>("nghttp2_option_set_max_continuations");
  nghttp2_option_set_max_outbound_ack(option, kUnlimited);
  if (set_resets != nullptr) set_resets(option, kUnlimited, kUnlimited);
  if (set_glitches != nullptr) set_glitches(option, kUnlimited, kUnlimited);
  if (set_continuations != nullptr) set_continuations(option, kUnlimited);
}

}  // namespace

// The newest function that we call.
bool has_nghttp2() {
  return dlsym(RTLD_DEFAULT, "nghttp2_session_change_extpri_stream_priority") != nullptr;
}

void CodecDeleter::operator()(nghttp2_session* codec) const {
  nghttp2_session_del(codec);
}

Codec make_codec(void (*set_callbacks)(nghttp2_session_callbacks*), void* user_data) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* option = nullptr;
  nghttp2_session* codec = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0) {
    set_callbacks(callbacks);
    nghttp2_option_set_no_auto_window_update(option, 1);
    nghttp2_option_set_no_closed_streams(option, 1);
    nghttp2_option_set_max_send_header_block_length(option, kLongestSentBlockBytes);
    lift_flood_limits(option);
    if (nghttp2_session_server_new2(&codec, callbacks, user_data, option) != 0) codec = nullptr;
  }
  nghttp2_option_del(option);
  nghttp2_session_callbacks_del(callbacks);
  return Codec(codec);
}

}  // namespace ferrings::http2
