#pragma once

#include "ferrings/transport/websocket/frame.h"
#include "ferrings/transport/websocket/settings.h"

namespace ferrings::websocket {

// One message for many sessions. Each form of its frame is made once, when the first needs it.
class Publication {
 public:
  // `payload` must outlive it.
  Publication(Opcode opcode, Bytes payload, bool may_compress)
      : opcode_(opcode), payload_(payload), may_compress_(may_compress) {}

  const SharedBytes& plain_frame();
  // It refers to no earlier message. Null if the message is better left plain.
  const SharedBytes& compressed_frame(const Compression& compression);

 private:
  Opcode opcode_;
  Bytes payload_;
  bool may_compress_;
  SharedBytes plain_;
  std::array<SharedBytes, Window::kMostBits + 1> compressed_;  // By the size of the window.
};

}  // namespace ferrings::websocket
