#pragma once

#include <map>
#include <memory>
#include <vector>

#include "ferrings/node/native/bridge/event_sink.h"
#include "ferrings/transport/server.h"

namespace ferrings::http {
class Session;
}

namespace ferrings::tls {
class Observer;
class Session;
}  // namespace ferrings::tls

namespace ferrings::addon {

// What has taken a channel's stream over, and gets the commands that are its own.
class Protocol {
 public:
  virtual void apply(const Message& command, Bytes payload) = 0;

 protected:
  ~Protocol() = default;
};

// Stands for JavaScript on the loop's thread: its endpoints, its channels and its commands. An
// endpoint is a server, or the group that outbound connections belong to.
class Bridge {
 public:
  // However many events an endpoint allows, reading pauses once this much waits for JavaScript.
  static constexpr size_t kMostPayloadBytes = size_t{2} * 1024 * 1024;

  // What JavaScript cannot count: the input of the HTTP engine, and its own responses.
  struct HttpTraffic {
    uint64_t read = 0;
    uint64_t written = 0;
  };

  struct Channel {
    Stream* stream = nullptr;          // Null once closed.
    http::Session* session = nullptr;  // While the HTTP engine has the stream.
    Protocol* protocol = nullptr;
    std::shared_ptr<tls::Session> tls;  // Until the release, for what JavaScript asks late.
    HttpTraffic http_traffic;
    uint64_t watched_offset = 0;
    bool announced = false;  // JavaScript knows that it is open, and needs no event.
    bool written = false;    // It is in written_.
    bool watching = false;
    bool awaits_room = false;
    bool backlogged = false;   // JavaScript has more for it than it has taken.
    bool drops_input = false;  // Its server has closed, and JavaScript will not come for it.
    bool refused = false;      // A write came too late, so it must never be reported as sent.
    bool paused = false;       // By the program.
    bool throttled = false;    // By a full event queue.
    bool asked_idle = false;
    bool still_idle = false;  // No data has followed that question.
  };

  // Outlives the loop, whose last connections close through it. Call detach() before the loop ends.
  Bridge(Loop& loop, EventSink& sink) : loop_(loop), sink_(sink) {}
  void detach();

  [[nodiscard]] Loop& loop() const { return loop_; }
  [[nodiscard]] EventSink& sink() const { return sink_; }

  void add_endpoint(uint32_t id, std::unique_ptr<Server> server);
  void remove_endpoint(uint32_t id) { endpoints_.erase(id); }
  Result<Server*> endpoint(uint32_t id) const;

  // Gives the stream a channel, which its `context` then names.
  uint32_t attach(Stream& stream);
  static bool attached(const Stream& stream) { return stream.context != 0; }
  static uint32_t channel_of(const Stream& stream) {
    return static_cast<uint32_t>(stream.context - 1);
  }
  Channel& channel(uint32_t index) { return channels_[index]; }
  Result<Stream*> stream(uint32_t index) const;

  void apply(std::span<const Message> commands, Bytes payload);
  // Counts a channel among those written to, for a write that no command of its own made.
  void note_written(uint32_t index);
  // Sends now what the commands since the last of these two calls have written,
  void send_written(Stream::Caller caller);
  // or leaves that to the loop's next flush.
  void forget_written();
  // Sends now what one channel has written. Returns whether the kernel has all of it.
  bool send(uint32_t index);
  // As Stream::write_some(), and then `room` follows a short count.
  size_t send_some(uint32_t index, Bytes bytes);
  // Emits `sent` and `room`, if they are awaited and due.
  void report_progress(uint32_t index);

  // Stop the inflow of events until JavaScript has taken the waiting ones.
  void throttle(uint32_t index);
  void throttle_accepts(uint32_t endpoint);
  void unthrottle();

  // For a caller that will not return to the event loop. Returns the Debt flags, and if there are
  // any, turns the loop once, waiting briefly.
  uint32_t await_delivery();

  // Made for the first channel with TLS.
  std::shared_ptr<tls::Observer> tls_observer;

 private:
  void apply(const Message& message, Bytes payload);

  Loop& loop_;
  EventSink& sink_;
  std::map<uint32_t, std::unique_ptr<Server>> endpoints_;
  std::vector<Channel> channels_;
  std::vector<uint32_t> free_channels_;
  std::vector<uint32_t> written_;
  std::vector<uint32_t> throttled_channels_;
  std::vector<uint32_t> throttled_endpoints_;
  bool detached_ = false;
};

}  // namespace ferrings::addon
