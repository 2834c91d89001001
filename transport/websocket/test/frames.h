#pragma once

#include <string>

#include "ferrings/transport/websocket/session.h"

namespace ferrings::websocket {

inline Bytes as_bytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// As a client sends it.
inline std::string masked_frame(Opcode opcode, Bytes payload, bool fin = true,
                                bool compressed = false) {
  const std::string key = "\x01\x7f\x80\xfe";
  std::string frame = as_text(FrameHead(opcode, fin, compressed, payload.size()).bytes()) + key;
  frame[1] = static_cast<char>(frame[1] | kMaskedBit);
  for (size_t at = 0; at < payload.size(); ++at) {
    frame += static_cast<char>(static_cast<char>(payload[at]) ^ key[at % 4]);
  }
  return frame;
}

// A peer that reads only while `reading`.
class RecordedOutlet final : public Outlet {
 public:
  void put(Bytes bytes) override { output += as_text(bytes); }
  void put_shared(const SharedBytes& bytes) override { put(*bytes); }
  void flush() override { sent_ = reading ? output.size() : sent_; }
  [[nodiscard]] uint64_t written_bytes() const override { return output.size(); }
  [[nodiscard]] uint64_t sent_bytes() const override { return sent_; }

  std::string output;
  bool reading = true;

 private:
  uint64_t sent_ = 0;
};

struct Received {
  Incoming::Kind kind;
  Fault fault;
  std::string payload;

  bool operator==(const Received&) const = default;
};

// Each piece is in memory of its own, so that ASan sees a read past one, or after it.
inline std::vector<Received> receive(Session& session, Bytes input, size_t piece_bytes) {
  std::vector<Received> all;
  while (!input.empty()) {
    const Bytes part = input.first(std::min(input.size(), piece_bytes));
    input = input.subspan(part.size());
    const ByteVector piece(part.begin(), part.end());
    Bytes rest = piece;
    while (const Incoming incoming = session.next(rest)) {
      all.push_back({incoming.kind, incoming.fault, as_text(incoming.payload)});
    }
  }
  return all;
}

}  // namespace ferrings::websocket
