// node/test/ws-conformance.test.js has the cases of the RFCs.

#include <gtest/gtest.h>

#include "ferrings/transport/http/test/loopback.h"
#include "ferrings/transport/websocket/queued_stream.h"
#include "ferrings/transport/websocket/test/frames.h"

namespace ferrings::websocket {
namespace {

using Kind = Incoming::Kind;

std::string noise(size_t length) {
  std::string text(length, '\0');
  uint32_t state = 1;
  for (char& letter : text)
    letter = static_cast<char>((state = state * 1664525 + 1013904223) >> 24);
  return text;
}

TEST(WebSocketReader, GivesTheSameHoweverItsInputIsSplit) {
  const Settings settings{.compression = Compression{}};
  const std::string text = "κόσμε 😀 and then some plain letters";
  const std::string bytes = noise(300);
  Deflater deflater(*settings.compression);
  ASSERT_TRUE(deflater.begin_message());
  std::string input = masked_frame(Opcode::text, as_bytes(text).first(1), false) +
                      masked_frame(Opcode::ping, as_bytes("ping")) +
                      masked_frame(Opcode::continuation, as_bytes(text).subspan(1)) +
                      masked_frame(Opcode::binary, as_bytes(bytes));
  input += masked_frame(Opcode::text, deflater.add(as_bytes(text), false), false, true);
  input += masked_frame(Opcode::continuation, deflater.add(as_bytes(text), true));
  input += masked_frame(Opcode::close, {}) + masked_frame(Opcode::ping, {});
  const std::vector<Received> expected{{Kind::ping, Fault::none, "ping"},
                                       {Kind::text, Fault::none, text},
                                       {Kind::binary, Fault::none, bytes},
                                       {Kind::text, Fault::none, text + text},
                                       {Kind::close, Fault::none, ""}};
  for (size_t piece = 1; piece <= input.size(); ++piece) {
    RecordedOutlet outlet;
    Session session(outlet, settings);
    ASSERT_TRUE(receive(session, as_bytes(input), piece) == expected) << piece;
  }
}

// RFC 3629 counts them: all but the 2,048 surrogates, each in its shortest form.
TEST(WebSocketText, AcceptsAsManyCharactersAsThereAre) {
  const auto count_from = [](const auto& self, Utf8Check start) -> size_t {
    size_t count = 0;
    for (int value = 0; value < 256; ++value) {
      const std::array next{static_cast<std::byte>(value)};
      Utf8Check check = start;
      if (check.add(next)) count += check.between_characters() ? 1 : self(self, check);
    }
    return count;
  };
  EXPECT_EQ(count_from(count_from, Utf8Check()), 0x110000U - 2048);
}

TEST(WebSocketSession, CountsOnlyThePongsThatAreStillUnsent) {
  RecordedOutlet outlet;
  Session session(outlet, {.most_waiting_pongs = 3});
  const auto answer = [&] { return session.answer({}); };
  for (int count = 0; count < 10; ++count) ASSERT_EQ(answer(), Fault::none);
  outlet.flush();
  outlet.reading = false;
  for (int count = 0; count < 3; ++count) ASSERT_EQ(answer(), Fault::none);
  EXPECT_EQ(answer(), Fault::ping_flood);
  EXPECT_EQ(outlet.output.size(), 13U * 2);
}

TEST(WebSocketSession, SendsNothingAfterItsClose) {
  RecordedOutlet outlet;
  Session session(outlet, {});
  session.send(Opcode::close, as_bytes("\x03\xe8"), {});
  session.send(Opcode::text, as_bytes("late"), {});
  Publication publication(Opcode::text, as_bytes("late"), false);
  EXPECT_EQ(session.publish(publication), Fault::none);
  EXPECT_EQ(session.answer({}), Fault::none);
  EXPECT_EQ(receive(session, as_bytes(masked_frame(Opcode::ping, {})), 1).size(), 1U);
  EXPECT_EQ(outlet.output, "\x88\x02\x03\xe8");
}

// Puts far more than an outbox holds, and closes at once.
class Flooding final : public Handler {
 public:
  void on_open(Stream& below) override {
    queue.emplace(below, *this, [](QueuedStream::Call) {});
    const std::string all = noise(200'000);
    for (size_t length = 1; expected.size() < 2 * Connection::kOutboxLimitBytes; length += 997) {
      const Bytes bytes = as_bytes(all).first(length % 3 == 0 ? length % 50 : length % all.size());
      if (length % 2 == 0) {
        queue->put(bytes);
      } else {
        queue->put_shared(std::make_shared<ByteVector>(bytes.begin(), bytes.end()));
      }
      expected += as_text(bytes);
    }
    queue->close();
    queue->put(as_bytes("too late"));
    EXPECT_EQ(queue->written_bytes(), expected.size());
    EXPECT_GT(queue->buffered_bytes(), Connection::kOutboxLimitBytes);
  }
  void on_data(Stream& /*below*/, Bytes /*bytes*/) override {}
  void on_end(Stream& /*below*/) override {}
  void on_drain(Stream& /*below*/) override { queue->refill(); }

  std::optional<QueuedStream> queue;
  std::string expected;
};

TEST(WebSocketQueue, DeliversEveryByteInOrderBeforeItCloses) {
  const auto handler = std::make_shared<Flooding>();
  http::Loopback link;
  link.serve(handler);
  link.run_until([&] { return link.ended; });
  EXPECT_TRUE(link.received == handler->expected);
}

}  // namespace
}  // namespace ferrings::websocket
