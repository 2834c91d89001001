// The first byte chooses the settings. What the rest decodes to must not depend on how it is split,
// must keep to the limits, and must itself come back whole through a frame and through compression.

#include <cstdlib>

#include "ferrings/transport/websocket/test/frames.h"

namespace ferrings::websocket {
namespace {

using Kind = Incoming::Kind;

void require(bool holds) {
  if (!holds) std::abort();
}

Settings settings_of(uint8_t choice) {
  Settings settings{.longest_message_bytes = (choice & 1) != 0 ? 200U : 100'000U,
                    .most_fragments = 8,
                    .checks_utf8 = (choice & 2) != 0};
  // With a smaller window, whether zlib notices a reference past it depends on the split.
  if ((choice & 4) != 0) settings.compression = {.incoming = {.spans_messages = (choice & 8) != 0}};
  return settings;
}

std::vector<Received> decode(const Settings& settings, Bytes input, size_t piece_bytes) {
  RecordedOutlet outlet;
  Session session(outlet, settings);
  std::vector<Received> all = receive(session, input, piece_bytes);
  for (Received& each : all) {
    const bool is_data = each.kind == Kind::text || each.kind == Kind::binary;
    require(each.payload.size() <=
            (is_data ? settings.longest_message_bytes : kLongestControlBytes));
    require(&each == &all.back() || (each.kind != Kind::fault && each.kind != Kind::close));
    if (each.kind == Kind::text && settings.checks_utf8) require(is_utf8(as_bytes(each.payload)));
    // Of two faults in one compressed frame, either may be found first.
    if (settings.compression) each.fault = Fault::none;
  }
  return all;
}

void check_round_trip(Bytes payload) {
  const Settings settings{.compression = Compression{.outgoing = {.bits = 9}, .memory_level = 1}};
  Deflater deflater(*settings.compression);
  require(deflater.begin_message());
  const std::string frames = masked_frame(Opcode::binary, payload) +
                             masked_frame(Opcode::binary, deflater.add(payload, true), true, true);
  const Received whole{Kind::binary, Fault::none, as_text(payload)};
  require(decode(settings, as_bytes(frames), 61) == std::vector{whole, whole});
}

}  // namespace
}  // namespace ferrings::websocket

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ferrings::websocket;
  if (size == 0) return 0;
  const Settings settings = settings_of(data[0]);
  const auto input = std::as_bytes(std::span(data + 1, size - 1));
  require(decode(settings, input, SIZE_MAX) == decode(settings, input, 1 + (data[0] >> 4)));
  check_round_trip(input);
  return 0;
}
