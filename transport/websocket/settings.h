#pragma once

#include <cstdint>
#include <optional>

namespace ferrings::websocket {

// One direction of permessage-deflate, as the handshake has agreed it.
struct Window {
  static constexpr int kMostBits = 15;

  int bits = kMostBits;
  bool spans_messages = true;  // "Context takeover" in RFC 7692.
};

struct Compression {
  Window incoming;
  Window outgoing;
  // These three are zlib's.
  int level = -1;
  int memory_level = 8;
  int strategy = 0;
  // A shorter message is not worth compressing without the help of earlier ones.
  uint64_t threshold_bytes = 1024;
};

struct Settings {
  // Both as it arrives and once inflated.
  uint64_t longest_message_bytes = uint64_t{100} * 1024 * 1024;
  uint64_t most_fragments = uint64_t{16} * 1024;
  // Answers to pings that the kernel has had no room for.
  uint64_t most_waiting_pongs = 60;
  // A subscriber with more than this unsent is not given another publication.
  uint64_t most_backlog_bytes = uint64_t{64} * 1024 * 1024;
  bool checks_utf8 = true;
  std::optional<Compression> compression;
};

}  // namespace ferrings::websocket
