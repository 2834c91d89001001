#pragma once

#include <array>
#include <chrono>
#include <optional>

#include "ferrings/transport/loop/backend.h"
#include "ferrings/transport/loop/receive_source.h"

namespace ferrings::http2 {

inline constexpr size_t kFrameHeaderBytes = 9;

// So many at once, and so many more with each second.
class Allowance {
 public:
  Allowance(uint32_t burst, uint32_t per_second, TimePoint now)
      : burst_(burst), per_second_(per_second), left_(burst), refilled_(now) {}

  [[nodiscard]] bool spend(TimePoint now);
  void earn(double count) { left_ = std::min(burst_, left_ + count); }

 private:
  double burst_;
  double per_second_;
  double left_;
  TimePoint refilled_;
};

// Bounds the frames that cost work and serve no request. It reads the frame headers by itself,
// since nghttp2 does not report those that it ignores, and its own limits differ with its version.
class FloodGuard {
 public:
  // Every frame but DATA that has some, and CONTINUATION. A request earns more than it spends.
  static constexpr uint32_t kOverheadBurst = 5000;
  static constexpr uint32_t kOverheadPerSecond = 500;
  // Streams that the peer cancels, or makes us reset.
  static constexpr uint32_t kResetBurst = 1000;
  static constexpr uint32_t kResetsPerSecond = 100;

  struct Verdict {
    size_t passed_bytes = 0;
    std::string_view complaint;  // Empty if all have passed.
  };

  FloodGuard(uint32_t most_streams, uint32_t head_bytes, TimePoint now);

  // Takes all of a connection's input in order, from the preface on.
  Verdict inspect(Bytes input, TimePoint now);
  [[nodiscard]] bool allows_reset(TimePoint now) { return resets_.spend(now); }

  // Useful work brings window updates, priorities and pings with it.
  void note_request() { overhead_.earn(8); }
  void note_data(size_t bytes) { overhead_.earn(4 + (static_cast<double>(bytes) / 256)); }

  // When the header block began that has yet to end. No other frame can arrive meanwhile.
  [[nodiscard]] std::optional<TimePoint> header_block_start() const { return block_start_; }

 private:
  [[nodiscard]] std::string_view begin_frame(TimePoint now);

  Allowance overhead_;
  Allowance resets_;
  std::optional<TimePoint> block_start_;
  size_t skip_bytes_;  // The rest of the preface, or of a payload.
  size_t header_bytes_ = 0;
  uint32_t most_continuations_;
  uint32_t continuations_ = 0;
  std::array<uint8_t, kFrameHeaderBytes> header_{};
  bool frame_ends_block_ = false;
};

}  // namespace ferrings::http2
