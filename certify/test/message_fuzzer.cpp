// libFuzzer's entry point for the peer's messages. ci/fuzz builds and runs it.

#include <algorithm>

#include "ferrings/certify/peer/limits.h"
#include "ferrings/certify/peer/messages.h"
#include "ferrings/reports/test/fuzzing.h"

namespace ferrings::certify {
namespace {

using Bytes = std::span<const std::byte>;
using fuzzing::require;

// An admitted job must fit the limits by arithmetic that cannot overflow.
void check_admission(const Job& job) {
  const PeerLimits limits;
  if (!Allowance(limits).admit(job)) return;
  require(job.connections <= limits.connections && job.concurrency <= PeerLimits::kConcurrencyMax,
          "an admitted job is within the connection limits");
  const double each = static_cast<double>(job.request_bytes) + static_cast<double>(job.reply_bytes);
  require(job.kind != JobKind::verified ||
              each * job.rounds * job.connections <= static_cast<double>(limits.bytes),
          "an admitted job is within the byte limit");
}

// The frames that were read, encoded again, and whether an error came after them.
std::pair<std::vector<std::byte>, bool> read_in_pieces(Bytes input, size_t piece_bytes) {
  FrameReader reader;
  std::vector<std::byte> encoded;
  while (!input.empty()) {
    Bytes piece = input.first(std::min(piece_bytes, input.size()));
    input = input.subspan(piece.size());
    while (!piece.empty()) {
      const auto frame = reader.read(piece);
      if (!frame) return {encoded, true};
      if (!*frame) continue;
      std::ranges::copy(encode(**frame), std::back_inserter(encoded));
      if (const auto* job = std::get_if<Job>(&(*frame)->message)) check_admission(*job);
    }
  }
  return {encoded, false};
}

void check(Bytes input) {
  const auto whole = read_in_pieces(input, input.size());
  require(whole == read_in_pieces(input, 1 + input.size() % 7),
          "splitting the input changes nothing");
  // Tags are checked against the encoding, so two byte strings must never give one message.
  require(whole.first.size() <= input.size() &&
              std::ranges::equal(whole.first, input.first(whole.first.size())),
          "a message has one encoding");
}

// The input as the body of a well-formed frame, which gets the fuzzer past the header.
std::vector<std::byte> framed(Bytes input) {
  const Bytes body = input.subspan(1);
  std::vector<std::byte> frame = encode(Welcome{});
  frame[5] = input[0];
  frame[6] = static_cast<std::byte>(body.size() >> 8);
  frame[7] = static_cast<std::byte>(body.size());
  std::ranges::copy(body, std::back_inserter(frame));
  frame.resize(frame.size() + sizeof(Tag));
  return frame;
}

}  // namespace
}  // namespace ferrings::certify

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto input = std::as_bytes(std::span(data, size));
  ferrings::certify::check(input);
  if (size > 0) ferrings::certify::check(ferrings::certify::framed(input));
  return 0;
}
