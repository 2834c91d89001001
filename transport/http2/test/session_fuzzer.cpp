// A libFuzzer target. The input is a script of frames, raw bytes and calls by the application. The
// session must keep the promises of Application, and must send nothing but whole frames.

#include <fuzzer/FuzzedDataProvider.h>
#include <sys/socket.h>

#include <functional>
#include <map>

#include "ferrings/reports/test/fuzzing.h"
#include "ferrings/transport/backends.h"
#include "ferrings/transport/http/wire.h"
#include "ferrings/transport/http2/session.h"
#include "ferrings/transport/http2/test/client.h"
#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/stream/connection_group.h"

namespace ferrings::http2 {
namespace {

using fuzzing::require;

constexpr uint64_t kMostBodyBytes = 300;

// The script feeds the session by itself. The connection under it only carries what it sends.
class Program final : public Handler, public Application {
 public:
  Session* session = nullptr;

  void on_data(Stream& /*stream*/, Bytes /*bytes*/) override {}
  void on_end(Stream& /*stream*/) override {}

 private:
  struct Story {
    uint64_t body_bytes = 0;
    bool has_body = false;
    bool aborted = false;
  };

  using Handler::on_close, Handler::on_shutdown, Application::on_shutdown;

  Story& story(StreamId id) {
    require(stories_.contains(id) && !stories_[id].aborted, "events follow a request");
    return stories_[id];
  }

  void on_request(Session& /*session*/, StreamId id, const http::RequestHead& head,
                  Arrival arrival) override {
    require(stories_.empty() || id > stories_.rbegin()->first, "streams only go up");
    require(head.text.find("\r\n\r\n") == head.text.size() - 4, "a head is one head");
    require(arrival.has_body || !head.has_body(), "a body that is declared comes");
    stories_[id].has_body = arrival.has_body;
  }
  void on_body(Session& /*session*/, StreamId id, std::string_view piece) override {
    require(story(id).has_body, "a body is announced");
    require((story(id).body_bytes += piece.size()) <= kMostBodyBytes, "a body is within its limit");
  }
  void on_body_end(Session& /*session*/, StreamId id, std::string_view /*trailers*/) override {
    require(std::exchange(story(id).has_body, false), "a body ends once");
  }
  void on_abort(Session& /*session*/, StreamId id, Abort /*why*/, bool /*answered*/) override {
    story(id).aborted = true;
  }
  void on_close(Session& /*session*/, CloseReason /*reason*/) override { session = nullptr; }

  std::map<StreamId, Story> stories_;
};

void take_step(Session& session, FuzzedDataProvider& script, uint32_t& next_id) {
  const auto byte = [&] { return script.ConsumeIntegral<uint8_t>(); };
  const auto text = [&] { return script.ConsumeBytesAsString(byte() % 32); };
  const auto receive = [&](const std::string& bytes) {
    session.on_data(session.stream(), http::bytes_of(bytes));
  };
  const uint8_t choice = byte();
  const uint32_t id = next_id - 2 - (choice / 64 * 2U);
  const auto stream = static_cast<StreamId>(id);
  const bool flag = (choice & 32) != 0;
  const auto head = [&](std::string_view line) {
    return std::string(line).append(flag ? text() : "").append("\r\n\r\n");
  };
  const std::array<std::function<void()>, 16> steps{
      [&] { receive(wire::request(std::exchange(next_id, next_id + 2), flag)); },
      [&] { receive(wire::request(std::exchange(next_id, next_id + 2), true)); },
      [&] { receive(wire::request(std::exchange(next_id, next_id + 2), flag, text())); },
      [&] { receive(wire::frame(wire::kData, flag ? 1 : 0, id, std::string(byte(), 'd'))); },
      [&] { receive(wire::frame(wire::kReset, 0, id, wire::number(8))); },
      [&] { receive(wire::frame(wire::kWindowUpdate, 0, flag ? id : 0, wire::number(40'000))); },
      [&] {
        const uint8_t type = byte() % 18;
        const uint8_t flags = byte();
        receive(wire::frame(type, flags, flag ? id : 0, text()));
      },
      [&] { flag ? receive(text()) : session.send(); },
      [&] { session.inform(stream, head("HTTP/1.1 103 ")); },
      [&] { session.respond(stream, head("HTTP/1.1 200 "), byte() < 64); },
      [&] { session.write(stream, std::string(size_t{byte()} * (flag ? 300 : 1), 'w')); },
      [&] { session.end(stream, flag ? "A: b\r\n" : ""); },
      [&] { session.watch(stream); },
      [&] { flag ? session.reset(stream) : session.decline_body(stream); },
      [&] { session.consume(stream, byte()); },
      [&] { flag ? session.close_if_idle() : session.send(); }};
  steps[choice % steps.size()]();
}

void check(FuzzedDataProvider script) {
  static Plan plan{.backend = BackendKind::epoll};
  static Loop loop(open_backend(plan).value());
  static http::Application unused;
  static http::Engine engine(
      unused, {.limits = {.head_bytes = 90, .body_bytes = kMostBodyBytes}, .most_streams = 4});
  engine.router().set(http::Method::get, "/index.html", {"HTTP/1.1 200 OK\r\n", "fixed"});

  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "socketpair");
  const Fd peer(ends[1]);
  const auto program = std::make_shared<Program>();
  ConnectionGroup& group = *ConnectionGroup::create(loop, plan, program).value();
  Connection& connection = *group.adopt(Fd(ends[0]), AF_UNIX);
  loop.turn(Backend::Wait::no);
  Session& session = loop.create<Session>(engine, *program, connection);
  connection.set_handler(*(program->session = &session));

  session.on_data(connection, http::bytes_of(wire::opening()));
  for (uint32_t next_id = 9; script.remaining_bytes() > 0;) take_step(session, script, next_id);
  shutdown(peer.get(), SHUT_WR);

  std::string output;
  std::array<char, 65536> buffer;
  for (ssize_t count = -1; count != 0 || program->session != nullptr;) {
    loop.turn(Backend::Wait::no);
    count = recv(peer.get(), buffer.data(), buffer.size(), 0);
    if (count > 0) output.append(buffer.data(), static_cast<size_t>(count));
  }
  std::map<uint32_t, bool> ended;
  const auto note = [&](const wire::Frame& frame) {
    if (frame.type != wire::kData && frame.type != wire::kHeaders) return;
    require(ended.contains(frame.id) || frame.type == wire::kHeaders, "a head comes first");
    require(!std::exchange(ended[frame.id], (frame.flags & wire::kEndStream) != 0), "it ends once");
  };
  require(wire::read_frames(output, note).empty(), "frames are whole");
  group.release();
  loop.turn(Backend::Wait::no);
}

}  // namespace
}  // namespace ferrings::http2

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ferrings::http2::check({data, size});
  return 0;
}
