#include "ferrings/transport/http2/session.h"

#include "ferrings/transport/http/session.h"
#include "ferrings/transport/http/test/loopback.h"
#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/http2/response_fields.h"
#include "ferrings/transport/http2/test/client.h"

namespace ferrings::http2 {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kOk = "HTTP/1.1 200 OK\r\n\r\n";

class Program final : public http::Application, public Application {
 public:
  std::shared_ptr<http::Engine> engine =
      std::make_shared<http::Engine>(*this, http::EngineSettings{});
  Session* session = nullptr;
  std::vector<std::string> heads;
  size_t body_bytes = 0;
  std::vector<StreamId> sent;
  std::vector<std::pair<StreamId, Abort>> aborts;

 private:
  using http::Application::on_body, http::Application::on_body_end, http::Application::on_close,
      http::Application::on_fault, http::Application::on_request, http::Application::on_shutdown,
      http2::Application::on_body_end, http2::Application::on_fault,
      http2::Application::on_shutdown;

  Handler* on_http2_preface(http::Session& old) override {
    return session = &old.loop().create<Session>(*engine, *this, old.stream());
  }
  void on_request(Session& /*session*/, StreamId /*id*/, const http::RequestHead& head,
                  Arrival /*arrival*/) override {
    heads.emplace_back(head.text);
  }
  void on_body(Session& /*session*/, StreamId /*id*/, std::string_view piece) override {
    body_bytes += piece.size();
  }
  void on_sent(Session& /*session*/, StreamId id) override { sent.push_back(id); }
  void on_abort(Session& /*session*/, StreamId id, Abort why, bool /*answered*/) override {
    aborts.emplace_back(id, why);
  }
  void on_close(Session& /*session*/, CloseReason /*reason*/) override { session = nullptr; }
};

class Http2Session : public testing::Test {
 public:
  // Returns once the program has that many requests.
  void start(const std::string& frames, size_t requests) {
    link.serve(program.engine);
    link.send(wire::opening() + frames);
    link.run_until([&] { return program.heads.size() == requests; });
  }

  [[nodiscard]] std::string received(uint8_t type, uint32_t id) const {
    std::string payloads;
    wire::read_frames(link.received, [&](const wire::Frame& frame) {
      if (frame.type == type && frame.id == id) payloads += frame.payload;
    });
    return payloads;
  }

  Program program;  // Declared first: it hears the last connections close.
  http::Loopback link;
};

TEST_F(Http2Session, WritesARequestAsHttp11) {
  start(wire::request(1, true, "\x0f\x11\x01x\x0f\x11\x01y"), 1);
  EXPECT_EQ(program.heads[0],
            "POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\ncookie: x; y\r\n\r\n");
}

TEST_F(Http2Session, ConfirmsAResponseOnlyOnceItsWindowHasLetItThrough) {
  start(wire::request(1, false), 1);
  const std::string body(70'000, 'b');
  program.session->respond(1, kOk, false);
  program.session->write(1, body);
  program.session->end(1, {});
  program.session->watch(1);
  link.run_until([&] { return received(wire::kData, 1).size() == 65'535; });
  EXPECT_TRUE(program.sent.empty());
  EXPECT_EQ(program.session->queued_bytes(), 70'000 - 65'535);

  for (const uint32_t id : {0U, 1U}) {
    link.send(wire::frame(wire::kWindowUpdate, 0, id, wire::number(10'000)));
  }
  link.run_until([&] { return received(wire::kData, 1) == body && !program.sent.empty(); });
  EXPECT_EQ(program.session->queued_bytes(), 0);
  EXPECT_TRUE(program.aborts.empty());
}

TEST_F(Http2Session, KeepsBodiesOutOfAFullStream) {
  const std::string wide = wire::number(size_t{1} << 30);
  start(wire::frame(wire::kSettings, 0, 0, wire::number(4, 2) + wide) +
            wire::frame(wire::kWindowUpdate, 0, 0, wide) + wire::request(1, false),
        1);
  const std::string body(2'000'000, 'b');
  program.session->respond(1, kOk, false);
  program.session->write(1, body);
  program.session->send();
  EXPECT_GE(link.connection().buffered_bytes(), Session::kHighWaterBytes);
  EXPECT_LT(link.connection().buffered_bytes(), Session::kHighWaterBytes + 20'000);
  link.run_until(
      [&] { return link.received.size() > body.size() && received(wire::kData, 1) == body; });
}

TEST_F(Http2Session, WidensTheWindowsOfOnlySoManyUploads) {
  constexpr uint32_t kUploads = Session::kMostWideWindows + 2;
  std::string frames;
  for (uint32_t id = 1; id < 2 * kUploads; id += 2) frames += wire::request(id, true);
  start(frames, kUploads);
  for (uint32_t id = 1; id < 2 * kUploads; id += 2) {
    for (size_t piece = 1; piece <= 5; ++piece) {
      const size_t before = program.body_bytes;
      link.send(wire::frame(wire::kData, 0, id, std::string(16'000, 'u')));
      link.run_until([&] { return program.body_bytes == before + 16'000; });
      program.session->consume(static_cast<StreamId>(id), 16'000);
    }
  }
  program.session->respond(1, kOk, true);
  link.run_until([&] { return !received(wire::kHeaders, 1).empty(); });
  uint32_t wide = 0;
  wire::read_frames(link.received, [&](const wire::Frame& frame) {
    const bool of_upload = frame.type == wire::kWindowUpdate && frame.id != 0;
    if (of_upload && wire::number_in(frame.payload) > 500'000) ++wide;
  });
  EXPECT_EQ(wide, Session::kMostWideWindows);
}

TEST_F(Http2Session, AbortsOpenExchangesWhenThePeerEnds) {
  start(wire::request(1, false), 1);
  link.half_close();
  link.run_until([&] { return program.session == nullptr; });
  EXPECT_EQ(program.aborts, (decltype(program.aborts){{1, Abort::cancelled}}));
}

TEST_F(Http2Session, ResetsADeclinedUploadWithoutAnErrorAndNotAtOnce) {
  start(wire::request(1, true), 1);
  program.session->decline_body(1);
  program.session->respond(1, kOk, true);
  const TimePoint answered = link.loop().now();
  link.run_until([&] { return !received(wire::kReset, 1).empty(); });
  EXPECT_GE(link.loop().now() - answered, Session::kGrace);
  EXPECT_EQ(received(wire::kReset, 1), wire::number(0));
  EXPECT_EQ(program.aborts.size(), 1);
}

TEST_F(Http2Session, ClosesAlthoughThePeerNeverConfirmsTheGoAway) {
  start(wire::request(1, false), 1);
  program.session->close_when_idle();
  program.session->respond(1, kOk, true);
  link.run_until([&] { return link.ended; });
  EXPECT_TRUE(received(wire::kGoAway, 0).ends_with(wire::number(1) + wire::number(0)));
}

TEST(Http2FloodGuard, FindsTheSameFrameWhereverTheInputIsSplit) {
  std::string input = wire::opening() + wire::frame(wire::kHeaders, 0, 1, "abc");
  for (int count = 0; count < 17; ++count) input += wire::frame(wire::kContinuation, 0, 1, "x");
  for (size_t split = 0; split < input.size() - 1; ++split) {
    FloodGuard guard(1, 0, {});
    const Bytes bytes = http::bytes_of(input);
    EXPECT_EQ(guard.inspect(bytes.first(split), {}).complaint, "");
    EXPECT_EQ(guard.inspect(bytes.subspan(split), {}).complaint, "Too many CONTINUATION frames");
  }
}

TEST(Http2FloodGuard, AllowsMoreWithTimeAndWithUsefulWork) {
  FloodGuard guard(0, 0, {});
  std::ignore = guard.inspect(http::bytes_of(wire::opening()), {});
  const std::string ping = wire::frame(wire::kPing, 0, 0);
  const auto pings_taken = [&](TimePoint now) {
    uint32_t count = 0;
    while (guard.inspect(http::bytes_of(ping), now).complaint.empty()) ++count;
    return count;
  };
  EXPECT_EQ(pings_taken({}), FloodGuard::kOverheadBurst - 1);
  EXPECT_EQ(pings_taken(TimePoint(1s)), FloodGuard::kOverheadPerSecond);
  guard.note_request();
  EXPECT_EQ(pings_taken(TimePoint(1s)), 8);
  EXPECT_EQ(pings_taken(TimePoint(1h)), FloodGuard::kOverheadBurst);
}

TEST(Http2ResponseFields, RefusesWhatIsNotExactlyOneHead) {
  ResponseFields fields;
  EXPECT_TRUE(fields.read_head("HTTP/1.1 200 OK\r\nA: b\r\nConnection: close\r\n\r\n"));
  EXPECT_EQ(fields.size(), 2);
  for (const std::string_view lines :
       {"A: b\r\n\r\nC: d", "A: b\nC: d", ":path: /", "A b: c", " folded",
        "Content-Length: 1\r\nContent-Length: 2", "Content-Length: -1"}) {
    EXPECT_FALSE(fields.read_head("HTTP/1.1 200 OK\r\n" + std::string(lines) + "\r\n\r\n"))
        << lines;
  }
  EXPECT_FALSE(fields.read_head("HTTP/1.1 \r\n\r\n"));
}

}  // namespace
}  // namespace ferrings::http2
