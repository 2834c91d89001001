#pragma once

#include "ferrings/transport/websocket/outlet.h"
#include "ferrings/transport/websocket/publication.h"
#include "ferrings/transport/websocket/reader.h"

namespace ferrings::websocket {

// A server's side of one WebSocket, after the handshake. It does no I/O of its own.
//
// It answers nothing by itself, since the program may still owe replies to the messages before a
// ping, a close frame or a fault.
class Session {
 public:
  struct Manner {
    bool fin = true;
    bool may_compress = true;
  };

  Session(Outlet& outlet, const Settings& settings);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // As Reader::next().
  Incoming next(Bytes& input) { return reader_.next(input); }

  // Data continues an unfinished message, whatever its opcode. A control frame's payload must fit.
  void send(Opcode opcode, Bytes payload, Manner manner);
  // These two return a fault, which ends the session, if the peer is too far behind. A publication
  // waits for the end of an unfinished message.
  [[nodiscard]] Fault answer(Bytes ping);
  [[nodiscard]] Fault publish(Publication& publication);

  // The outlet is not used again, and input can still be read.
  void stop_sending() { sending_ = Sending::closed; }

  // Whether few bytes of input can become very many.
  [[nodiscard]] bool inflates() const { return settings_.compression.has_value(); }

 private:
  enum class Sending : uint8_t { between_messages, plain_message, compressed_message, closed };

  void put_frame(Opcode opcode, bool fin, bool compressed, Bytes payload);
  void send_data(Opcode opcode, Bytes payload, Manner manner);
  bool begin_compressing(size_t length);
  void put_publication(const SharedBytes& frame);
  bool has_room_for_pong();
  bool keeps_up();
  Fault give_up(Fault fault);

  Outlet& outlet_;
  const Settings settings_;
  Reader reader_;
  std::unique_ptr<Deflater> deflater_;
  Marks pongs_;
  std::vector<SharedBytes> postponed_;  // Published during an unfinished message.
  uint64_t postponed_bytes_ = 0;
  Sending sending_ = Sending::between_messages;
};

}  // namespace ferrings::websocket
