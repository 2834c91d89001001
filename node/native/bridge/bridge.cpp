#include "ferrings/node/native/bridge/bridge.h"

#include <algorithm>

#include "ferrings/node/native/bridge/http_steps.h"

namespace ferrings::addon {
namespace {

// An acknowledgement wakes nobody.
constexpr std::chrono::milliseconds kDeliveryCheck{2};

void close(Stream& stream, Closing how) {
  switch (how) {
    case Closing::gracefully:
      stream.close();
      break;
    case Closing::destroy:
      stream.destroy();
      break;
    case Closing::reset:
      stream.reset();
      break;
  }
}

// Waits for the flush, in which a session that is handing its stream over passes on its last input.
class Fence final : public Handle {
 public:
  Fence(Loop& loop, Bridge& bridge, uint32_t index)
      : Handle(loop), bridge_(bridge), index_(index) {}

  void start() { request_flush(); }

 private:
  void on_flush() override {
    if (bridge_.stream(index_)) bridge_.sink().emit(event::Fenced{index_});
    retire();
  }
  void on_teardown() override { retire(); }

  Bridge& bridge_;
  uint32_t index_;
};

}  // namespace

void Bridge::detach() {
  endpoints_.clear();
  detached_ = true;
}

void Bridge::add_endpoint(uint32_t id, std::unique_ptr<Server> server) {
  endpoints_[id] = std::move(server);
}

Result<Server*> Bridge::endpoint(uint32_t id) const {
  const auto found = endpoints_.find(id);
  if (found == endpoints_.end()) return failure("endpoint", EBADF);
  return found->second.get();
}

uint32_t Bridge::attach(Stream& stream) {
  if (free_channels_.empty()) {
    free_channels_.push_back(static_cast<uint32_t>(channels_.size()));
    channels_.emplace_back();
  }
  const uint32_t index = free_channels_.back();
  free_channels_.pop_back();
  channels_[index] = {.stream = &stream, .paused = stream.paused()};
  stream.context = uintptr_t{index} + 1;
  return index;
}

Result<Stream*> Bridge::stream(uint32_t index) const {
  if (index >= channels_.size() || channels_[index].stream == nullptr) {
    return failure("channel", EBADF);
  }
  return channels_[index].stream;
}

void Bridge::apply(std::span<const Message> commands, Bytes payload) {
  for (const Message& message : commands) apply(message, payload);
}

void Bridge::apply(const Message& message, Bytes payload) {
  const auto type = static_cast<Command>(message.type);
  const uint32_t index = message.as<command::Release>().channel;  // Every command begins with it.
  Channel& channel = channels_[index];
  if (type == Command::release) {
    channel.tls.reset();
    free_channels_.push_back(index);
  }
  if (channel.stream == nullptr) return;  // JavaScript is about to hear that it has closed.
  Stream& stream = *channel.stream;
  note_written(index);

  switch (type) {
    case Command::write: {
      const auto write = message.as<command::Write>();
      channel.refused |=
          !taken_or_fail(stream, stream.write(payload.subspan(write.offset, write.length)));
      break;
    }
    case Command::watch:
      channel.watching = true;
      channel.watched_offset = stream.written_bytes();
      report_progress(index);
      break;
    case Command::pause:
      channel.paused = true;
      stream.pause();
      break;
    case Command::resume:
      channel.paused = false;
      if (!channel.throttled) stream.resume();
      break;
    case Command::end:
      stream.end();
      break;
    case Command::close:
      close(stream, static_cast<Closing>(message.as<command::Close>().how));
      break;
    case Command::answer_idle:
      channel.asked_idle = false;
      if (message.as<command::AnswerIdle>().may_time_out != 0 && channel.still_idle) {
        stream.agree_to_time_out();
      }
      break;
    case Command::fence:
      loop_.create<Fence>(*this, index).start();
      break;
    case Command::http_step:
      take_http_step(channel, static_cast<HttpStep>(message.as<command::HttpStep>().step));
      break;
    default:
      if (channel.protocol != nullptr) channel.protocol->apply(message, payload);
      break;
  }
}

void Bridge::note_written(uint32_t index) {
  if (!std::exchange(channels_[index].written, true)) written_.push_back(index);
}

void Bridge::send_written(Stream::Caller caller) {
  for (const uint32_t index : written_) {
    if (Stream* written = channels_[index].stream) written->send_now(caller);
  }
  forget_written();
}

void Bridge::forget_written() {
  for (const uint32_t index : written_) channels_[index].written = false;
  written_.clear();
}

bool Bridge::send(uint32_t index) {
  const Channel& channel = channels_[index];
  if (channel.stream == nullptr) return false;
  channel.stream->send_now(Stream::Caller::loop_thread);
  return channel.stream->sent_bytes() == channel.stream->written_bytes() && !channel.refused;
}

size_t Bridge::send_some(uint32_t index, Bytes bytes) {
  Channel& channel = channels_[index];
  if (channel.stream == nullptr) return 0;
  if (!channel.stream->writable()) {
    channel.refused = true;
    channel.backlogged = false;
    return bytes.size();
  }
  const size_t taken = channel.stream->write_some(bytes);
  channel.awaits_room = channel.backlogged = taken < bytes.size();
  return taken;
}

void Bridge::report_progress(uint32_t index) {
  Channel& channel = channels_[index];
  const Stream& stream = *channel.stream;
  if (channel.watching && !channel.refused && stream.sent_bytes() >= channel.watched_offset) {
    channel.watching = false;
    sink_.emit(event::Sent{index});
  }
  if (channel.awaits_room && stream.sent_bytes() == stream.written_bytes()) {
    channel.awaits_room = false;
    sink_.emit(event::Room{index});
  }
}

void Bridge::throttle(uint32_t index) {
  Channel& channel = channels_[index];
  channel.stream->pause();
  if (!std::exchange(channel.throttled, true)) throttled_channels_.push_back(index);
}

void Bridge::throttle_accepts(uint32_t endpoint_id) {
  const auto server = endpoint(endpoint_id);
  if (!server || (*server)->listener() == nullptr) return;
  if (std::ranges::count(throttled_endpoints_, endpoint_id) > 0) return;
  (*server)->listener()->pause();
  throttled_endpoints_.push_back(endpoint_id);
}

void Bridge::unthrottle() {
  for (const uint32_t index : throttled_channels_) {
    Channel& channel = channels_[index];
    if (!std::exchange(channel.throttled, false) || channel.stream == nullptr) continue;
    if (!channel.paused) channel.stream->resume();
  }
  throttled_channels_.clear();
  for (const uint32_t id : throttled_endpoints_) {
    const auto server = endpoint(id);
    if (server && (*server)->listener() != nullptr) (*server)->listener()->resume();
  }
  throttled_endpoints_.clear();
}

uint32_t Bridge::await_delivery() {
  if (detached_) return 0;
  bool unsent = false;
  bool closing = std::ranges::any_of(endpoints_, [](const auto& endpoint) {
    const ConnectionGroup& group = endpoint.second->group();
    return group.winds_down() && group.owes_bytes();
  });
  for (Channel& channel : channels_) {
    if (channel.stream == nullptr) continue;
    unsent |= channel.backlogged || channel.stream->buffered_bytes() > 0;
    if (!channel.stream->connection().group().winds_down()) continue;
    closing |= channel.backlogged;
    // The peer may have to finish sending before it reads.
    channel.drops_input = true;
    channel.stream->resume();
  }
  if (unsent || closing) {
    loop_.run_until([turns = 0]() mutable { return turns++ > 0; }, kDeliveryCheck);
  }
  return (unsent ? Debt::kUnsent : 0) | (closing ? Debt::kClosing : 0);
}

}  // namespace ferrings::addon
