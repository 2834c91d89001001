#include "ferrings/node/native/handlers/stream_handler.h"

#include "ferrings/node/native/bridge/peer.h"
#include "ferrings/transport/tls/session.h"

namespace ferrings::addon {
namespace {

static_assert(static_cast<int>(CloseCause::abandoned) ==
                  static_cast<int>(CloseReason::Cause::abandoned) &&
              static_cast<int>(CloseCause::write) == static_cast<int>(CloseReason::Cause::write));

}  // namespace

bool StreamHandler::queue_full() const {
  const EventSink& sink = bridge_.sink();
  return sink.event_count() >= event_capacity_ || sink.payload_bytes() >= Bridge::kMostPayloadBytes;
}

void StreamHandler::on_open(Stream& stream) {
  const bool accepted = !Bridge::attached(stream);
  const uint32_t channel = accepted ? bridge_.attach(stream) : Bridge::channel_of(stream);
  if (bridge_.channel(channel).announced) return;
  const Peer peer = Peer::of(stream.connection());
  const Bytes ipv6 = std::as_bytes(std::span(peer.ipv6));
  if (!accepted) {
    bridge_.sink().emit(
        event::Connected{
            .channel = channel, .ipv4 = peer.ipv4, .port_and_kind = peer.port_and_kind},
        ipv6);
    return;
  }
  bridge_.sink().emit(event::Accepted{.channel = channel,
                                      .ipv4 = peer.ipv4,
                                      .port_and_kind = peer.port_and_kind,
                                      .endpoint = endpoint_},
                      ipv6);
  if (queue_full()) bridge_.throttle_accepts(endpoint_);
}

void StreamHandler::on_data(Stream& stream, Bytes bytes) {
  const uint32_t channel = Bridge::channel_of(stream);
  if (bridge_.channel(channel).drops_input) return;
  if (!bridge_.sink().keeps_in_place(bytes)) {
    Counters& counters = stream.connection().group().counters();
    ++counters.recv_copy_events;
    counters.recv_copy_bytes += bytes.size();
  }
  bridge_.channel(channel).still_idle = false;
  bridge_.sink().emit(event::Data{channel}, bytes);
  if (queue_full()) bridge_.throttle(channel);
}

void StreamHandler::on_end(Stream& stream) {
  bridge_.sink().emit(event::End{Bridge::channel_of(stream)});
}

void StreamHandler::on_drain(Stream& stream) {
  bridge_.report_progress(Bridge::channel_of(stream));
}

void StreamHandler::on_shutdown(Stream& stream) {
  bridge_.sink().emit(event::Shutdown{Bridge::channel_of(stream)});
}

// Only JavaScript knows whether the program has paused its stream, or has bytes left to read.
bool StreamHandler::on_idle(Stream& stream) {
  const uint32_t index = Bridge::channel_of(stream);
  if (Bridge::Channel& channel = bridge_.channel(index); !channel.asked_idle) {
    channel.asked_idle = channel.still_idle = true;
    bridge_.sink().emit(event::Idle{index});
  }
  return false;
}

void StreamHandler::on_close(Stream& stream, CloseReason reason) {
  const uint32_t index = Bridge::channel_of(stream);
  Bridge::Channel& channel = bridge_.channel(index);
  channel.awaits_room = false;
  bridge_.report_progress(index);
  channel.stream = nullptr;
  if (channel.refused && reason.cause == CloseReason::Cause::requested) {
    reason.cause = CloseReason::Cause::abandoned;
  }
  if (channel.tls) {
    const uint64_t wire_read = channel.tls->wire_bytes_read();
    const uint64_t wire_written = channel.tls->wire_bytes_written();
    bridge_.sink().emit(event::TlsClosed{
        index, static_cast<uint32_t>(wire_read), static_cast<uint32_t>(wire_read >> 32),
        static_cast<uint32_t>(wire_written), static_cast<uint32_t>(wire_written >> 32)});
  }
  const auto [read, written] = channel.http_traffic;
  bridge_.sink().emit(event::Closed{.channel = index,
                                    .cause = static_cast<uint32_t>(reason.cause),
                                    .error = static_cast<uint32_t>(reason.error),
                                    .read_low = static_cast<uint32_t>(read),
                                    .read_high = static_cast<uint32_t>(read >> 32),
                                    .written_low = static_cast<uint32_t>(written),
                                    .written_high = static_cast<uint32_t>(written >> 32)});
}

// JavaScript takes them one by one, each when it is about to serve it.
bool StreamHandler::on_clients_waiting() {
  bridge_.sink().emit(event::ClientsWaiting{endpoint_});
  return false;
}

void StreamHandler::on_accept_error(int error) {
  bridge_.sink().emit(event::AcceptError{endpoint_, static_cast<uint32_t>(error)});
}

}  // namespace ferrings::addon
