#pragma once

// The control connection's frames. Numbers are big-endian, text has a 16-bit length, and a list an
// 8-bit one:
//
//   "FRNG" | version (1) | type (1) | body length (2) | body | tag (32)

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ferrings/certify/traffic/job.h"
#include "ferrings/probe/kernel/result.h"

namespace ferrings::certify {

inline constexpr uint8_t kProtocolVersion = 2;
inline constexpr size_t kBodyBytesMax = 4096;

using Nonce = std::array<unsigned char, 32>;
using Tag = std::array<unsigned char, 32>;

// The peer opens with a Challenge. The client's Answer and the peer's Welcome each prove the token
// by their tag. After that, the client sends a Job and the peer a JobOutcome, in turns.
struct Challenge {
  Nonce nonce{};
};
struct Answer {
  Nonce nonce{};
};
struct Welcome {};
// Before the Welcome, about once a second, while the peer serves others.
struct Queued {
  uint32_t sessions_ahead = 0;
};
// The peer's last word, at any point.
struct Refusal {
  std::string reason;
};

// The order gives the type on the wire.
using Message = std::variant<Challenge, Answer, Welcome, Refusal, Job, JobOutcome, Queued>;

struct Frame {
  Message message;
  Tag tag{};
};

// All of a frame but its tag. Text is cut at JobOutcome::kTextBytesMax. A message has only this one
// encoding, so a tag can be checked against what was decoded.
std::vector<std::byte> encode(const Message& message);
std::vector<std::byte> encode(const Frame& frame);

// Finds frames in a stream, and never holds more than one.
class FrameReader {
 public:
  // Takes bytes off the front of `input` until a frame is whole. After an error the stream is lost.
  Result<std::optional<Frame>> read(std::span<const std::byte>& input);

 private:
  bool fill(std::span<const std::byte>& input, size_t size);

  std::vector<std::byte> held_;
};

}  // namespace ferrings::certify
