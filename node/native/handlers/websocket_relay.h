#pragma once

#include "ferrings/node/native/handlers/websocket_frames.h"

namespace ferrings::addon {

// A session whose bytes JavaScript carries both ways, for a socket that is not on one of our loops.
class WebSocketRelay final : private websocket::Outlet {
 public:
  explicit WebSocketRelay(const websocket::Settings& settings) : session_(*this, settings) {}

  [[nodiscard]] websocket::Session& session() { return session_; }
  // How much the socket still holds of the output that has been taken.
  void note_unsent(uint64_t bytes) { unsent_ = bytes; }
  [[nodiscard]] websocket::ByteVector take_output();

 private:
  void put(Bytes bytes) override;
  void put_shared(const websocket::SharedBytes& bytes) override { put(*bytes); }
  void flush() override {}
  [[nodiscard]] uint64_t written_bytes() const override { return taken_ + output_.size(); }
  [[nodiscard]] uint64_t sent_bytes() const override;

  websocket::Session session_;
  websocket::ByteVector output_;
  uint64_t taken_ = 0;
  uint64_t unsent_ = 0;
};

}  // namespace ferrings::addon
