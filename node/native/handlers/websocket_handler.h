#pragma once

#include "ferrings/node/native/handlers/stream_handler.h"
#include "ferrings/node/native/handlers/websocket_frames.h"
#include "ferrings/transport/websocket/queued_stream.h"

namespace ferrings::addon {

// Passes one channel to JavaScript as WebSocket messages. Its end and its close go up as those of
// any stream do.
//
// Bytes may be on their way to JavaScript when this takes over. So it says when the last has gone
// up, and holds later input until JavaScript has passed them all back to decode().
//
// A paused channel reads a little ahead, as a socket of Node's does, and holds that undecoded. If
// it closes with input undecoded, an input of the kind `nothing` takes those bytes up. The session
// then outlives the stream, for decode(), until dismiss().
class WebSocketHandler final : public Handle, private StreamHandler, public Protocol {
 public:
  // False if the channel has closed, or is not a plain stream.
  static bool take_over(Bridge& bridge, uint32_t index, const websocket::Settings& settings);
  // Null unless that channel is an open WebSocket.
  static WebSocketHandler* of(Bridge& bridge, uint32_t index);
  // The same, or one that awaits dismiss().
  static WebSocketHandler* decoder_of(Bridge& bridge, uint32_t index);

  WebSocketHandler(Loop& loop, Bridge& bridge, uint32_t index, const websocket::Settings& settings);

  [[nodiscard]] websocket::ByteVector decode(Bytes input);
  void send(FrameWord frame, Bytes payload);
  void publish(websocket::Publication& publication);
  // Does nothing while the stream is open.
  void dismiss();

 private:
  enum class Stage : uint8_t { taking_over, catching_up, reading, closed };

  void apply(const Message& command, Bytes payload) override;

  void on_flush() override;
  void on_teardown() override { dismiss(); }  // An open stream's close follows.

  void on_data(Stream& below, Bytes bytes) override;
  void on_end(Stream& below) override;
  void on_drain(Stream& below) override;
  void on_close(Stream& below, CloseReason reason) override;

  [[nodiscard]] Bridge::Channel& channel() { return bridge_.channel(index_); }
  void on_call(websocket::QueuedStream::Call call);
  [[nodiscard]] bool may_read();
  void limit_read_ahead();
  void read(Bytes& input);
  void read_held_input();
  void report(const websocket::Incoming& incoming);
  void report_sent();
  template <typename Task>
  void put_out(Task task);

  uint32_t index_;
  Stage stage_ = Stage::taking_over;
  bool end_is_held_ = false;
  websocket::QueuedStream stream_;
  websocket::Session session_;
  websocket::Marks confirmations_;
  websocket::ByteVector held_;
};

}  // namespace ferrings::addon
