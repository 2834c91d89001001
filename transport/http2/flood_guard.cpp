#include "ferrings/transport/http2/flood_guard.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <cstring>

namespace ferrings::http2 {

bool Allowance::spend(TimePoint now) {
  earn(std::chrono::duration<double>(now - refilled_).count() * per_second_);
  refilled_ = now;
  if (left_ < 1) return false;
  --left_;
  return true;
}

// A client may cancel all of its streams at once, and may split a head at every KiB.
FloodGuard::FloodGuard(uint32_t most_streams, uint32_t head_bytes, TimePoint now)
    : overhead_(kOverheadBurst + most_streams, kOverheadPerSecond, now),
      resets_(kResetBurst + most_streams, kResetsPerSecond, now),
      skip_bytes_(NGHTTP2_CLIENT_MAGIC_LEN),
      most_continuations_(16 + (head_bytes / 1024)) {}

FloodGuard::Verdict FloodGuard::inspect(Bytes input, TimePoint now) {
  for (size_t at = 0;;) {
    const size_t skipped = std::min(skip_bytes_, input.size() - at);
    skip_bytes_ -= skipped;
    at += skipped;
    if (skip_bytes_ == 0 && std::exchange(frame_ends_block_, false)) block_start_.reset();
    if (at == input.size()) return {at, {}};

    const size_t count = std::min(header_.size() - header_bytes_, input.size() - at);
    std::memcpy(header_.data() + header_bytes_, input.data() + at, count);
    header_bytes_ += count;
    if (header_bytes_ == header_.size()) {
      header_bytes_ = 0;
      if (const auto complaint = begin_frame(now); !complaint.empty()) return {at, complaint};
    }
    at += count;
  }
}

// RFC 9113 4.1.
std::string_view FloodGuard::begin_frame(TimePoint now) {
  skip_bytes_ = size_t{header_[0]} << 16 | size_t{header_[1]} << 8 | header_[2];
  const uint8_t type = header_[3];
  const uint8_t flags = header_[4];
  if (type == NGHTTP2_HEADERS || type == NGHTTP2_CONTINUATION) {
    frame_ends_block_ = (flags & NGHTTP2_FLAG_END_HEADERS) != 0;
    if (!block_start_) block_start_ = now;
    continuations_ = type == NGHTTP2_HEADERS ? 0 : continuations_ + 1;
    if (continuations_ > most_continuations_) return "Too many CONTINUATION frames";
    if (type == NGHTTP2_CONTINUATION) return {};
  }
  const size_t pad_length_bytes = (flags & NGHTTP2_FLAG_PADDED) != 0 ? 1 : 0;
  if ((type == NGHTTP2_DATA && skip_bytes_ > pad_length_bytes) || overhead_.spend(now)) return {};
  switch (type) {
    case NGHTTP2_DATA:
      return "Too many empty DATA frames";
    case NGHTTP2_PING:
      return "Too many PING frames";
    case NGHTTP2_SETTINGS:
      return "Too many SETTINGS frames";
    default:
      return "Too many frames that serve no request";
  }
}

}  // namespace ferrings::http2
