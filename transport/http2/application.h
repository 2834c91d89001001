#pragma once

#include "ferrings/transport/http/parser/request.h"
#include "ferrings/transport/stream/handler.h"

namespace ferrings::http2 {

class Session;

// Names one request and its response. A connection never uses one twice.
using StreamId = int32_t;

// Why an exchange has ended early.
enum class Abort : uint8_t {
  cancelled,  // By the peer, by its mistake, or with the connection.
  body_too_large,
  bad_trailers,
  timeout,
  bad_response,  // Its head or its trailers cannot be sent.
  wrong_length,  // Of the response's body.
  stalled,       // The peer has stopped taking a response that has ended.
};

struct Arrival {
  uint32_t handler = 0;  // Of the route that it matches, if any.
  bool has_body = false;
};

// What answers the requests that no fixed route does. It may call any method of the session, and
// may be called from inside Session::send(). Text is valid only during the call.
class Application {
 public:
  // The head is written as in HTTP/1.1.
  virtual void on_request(Session& session, StreamId id, const http::RequestHead& head,
                          Arrival arrival) = 0;
  // The peer sends no more than a window, until Session::consume().
  virtual void on_body(Session& /*session*/, StreamId /*id*/, std::string_view /*piece*/) {}
  virtual void on_body_end(Session& /*session*/, StreamId /*id*/, std::string_view /*trailers*/) {}
  // After Session::watch(). It means nothing for an exchange that was aborted.
  virtual void on_sent(Session& /*session*/, StreamId /*id*/) {}
  // With `answered`, the whole response was sent, and only the request is cut short.
  virtual void on_abort(Session& /*session*/, StreamId /*id*/, Abort /*why*/, bool /*answered*/) {}
  // The session has answered a request with this status by itself.
  virtual void on_refusal(Session& /*session*/, uint16_t /*status*/) {}
  // The connection is being closed for what the peer did. `code` is that of the GOAWAY.
  virtual void on_fault(Session& /*session*/, uint32_t /*code*/, std::string_view /*reason*/) {}
  // The session's counts may have changed, and so may its stream's.
  virtual void on_progress(Session& /*session*/) {}
  virtual void on_shutdown(Session& /*session*/) {}
  // Last, and exactly once. It ends every exchange that is still open.
  virtual void on_close(Session& /*session*/, CloseReason /*reason*/) {}

 protected:
  ~Application() = default;
};

}  // namespace ferrings::http2
