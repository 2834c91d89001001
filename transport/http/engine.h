#pragma once

#include <chrono>
#include <string>

#include "ferrings/transport/http/parser/head_parser.h"
#include "ferrings/transport/http/router.h"
#include "ferrings/transport/stream/handler.h"

namespace ferrings::http {

class Session;

// The defaults are node:http's, where it has the setting. A timeout of zero is never.
struct EngineSettings {
  ParserLimits limits;
  // Requests of one connection that may wait for their responses. Later ones stay unparsed.
  uint32_t most_pipelined = 64;
  // The same for HTTP/2, whose peer is told.
  uint32_t most_streams = 128;
  // On one stream. Zero is no limit. A lenient engine leaves the excess to its application.
  uint32_t most_requests = 0;
  std::chrono::milliseconds headers_timeout{60'000};
  std::chrono::milliseconds request_timeout{300'000};
  std::chrono::milliseconds keep_alive_timeout{5000};
  // Added to the timeout that responses announce, so that the client gives up first.
  std::chrono::milliseconds keep_alive_grace{1000};
  // A new session parses nothing before Session::hold(false).
  bool starts_held = false;
};

// When one of those timeouts ends.
inline TimePoint after(TimePoint start, std::chrono::milliseconds timeout) {
  return timeout.count() > 0 ? start + timeout : TimePoint::max();
}

// What the engine knows of a request, beyond its head.
struct Arrival {
  uint32_t handler = 0;  // Of the route that it matches, if any.
  bool last = false;     // The connection closes after its response.
  bool at_limit = false;
  bool past_limit = false;
};

// What answers the requests that no fixed route does. Calls come only from the loop's turn, never
// from inside a method of Session, so an application may call any of those. Text is valid only
// during the call. The defaults suit a server that has nothing but fixed routes.
class Application {
 public:
  virtual ~Application() = default;

  // After a head that asks for an upgrade or a tunnel, nothing more is read until the application
  // calls Session::proceed() or Session::hand_over().
  virtual void on_request(Session& session, const RequestHead& head, Arrival arrival);
  // These two belong to the newest request, and come only if it has a body.
  virtual void on_body(Session& /*session*/, std::string_view /*piece*/) {}
  virtual void on_body_end(Session& /*session*/, std::string_view /*trailers*/) {}
  // No request follows. If a body was arriving, the fault is that request's. Refuse it or hand the
  // connection over, once the responses before it are finished.
  virtual void on_fault(Session& session, Fault fault);
  // The connection has begun with HTTP/2's preface. Returns the handler that gets it, with all of
  // its input so far, or null to refuse it as any unknown method.
  virtual Handler* on_http2_preface(Session& /*session*/) { return nullptr; }
  // After Session::share_input(): bytes as they arrived, before they are parsed.
  virtual void on_input(Session& /*session*/, std::string_view /*bytes*/) {}
  // The peer has sent its last request. It may or may not be there still. If requests were waiting
  // for their turn, it is called again after them.
  virtual void on_last_request(Session& /*session*/) {}
  virtual void on_drain(Session& /*session*/) {}
  virtual void on_shutdown(Session& /*session*/) {}
  // No response is owed, and the peer has been silent for the keep-alive timeout.
  virtual void on_keep_alive_over(Session& session);
  // As Handler::on_idle.
  virtual bool on_idle(Session& /*session*/) { return true; }
  // As Handler::lender.
  virtual MemoryLender* body_lender() { return nullptr; }
  // Last, and exactly once unless the connection was handed over.
  virtual void on_close(Session& /*session*/, CloseReason /*reason*/) {}
};

// Serves HTTP/1.1 on the connections of a server, by giving each a Session.
class Engine final : public Handler {
 public:
  // `application` must outlive the connections.
  Engine(Application& application, const EngineSettings& settings);

  // Answers every valid request with the same 200, whose `body` is UTF-8 text. It has no timeouts.
  static std::shared_ptr<Engine> fixed(std::string body, bool keep_alive);

  // Open connections keep their parser limits, and take the rest at their next activity.
  void configure(const EngineSettings& settings);
  [[nodiscard]] const EngineSettings& settings() const { return settings_; }
  [[nodiscard]] Router& router() { return router_; }
  [[nodiscard]] const std::shared_ptr<const Route>* find_route(const RequestHead& head) const;
  // Makes a new session the handler of an open connection.
  Session& serve(Stream& stream);

  void on_open(Stream& stream) override { serve(stream); }
  // The session gets these.
  void on_data(Stream& /*stream*/, Bytes /*bytes*/) override {}
  void on_end(Stream& /*stream*/) override {}

 private:
  friend class Session;

  // Returns whether the stream took it.
  bool send_fixed(Stream& stream, const Route& route, bool with_body, bool closes);

  Application& application_;
  EngineSettings settings_;
  Router router_;
  std::shared_ptr<const Route> catch_all_;  // Never replaced, so streams may borrow its body.
  std::string keep_alive_lines_;
  std::string closing_line_ = "Connection: close\r\n";
  std::string composed_;  // Reused, so that responding does not allocate.
};

}  // namespace ferrings::http
