#pragma once

#include "ferrings/node/native/bridge/bridge.h"
#include "ferrings/transport/http/engine.h"
#include "ferrings/transport/http2/application.h"

namespace ferrings::addon {

class HttpHandler;

// Passes the streams of an endpoint's HTTP/2 connections to JavaScript, and its commands to them.
class Http2Handler final : private Protocol, private http2::Application {
 public:
  // `channels` is the endpoint's handler, which reports what any connection does.
  Http2Handler(Bridge& bridge, HttpHandler& channels, const http::Engine& engine)
      : bridge_(bridge), channels_(channels), engine_(engine) {}

  // Returns the handler to give the stream to.
  Handler& serve(Stream& stream);

 private:
  void apply(const Message& command, Bytes payload) override;

  void on_request(http2::Session& session, http2::StreamId id, const http::RequestHead& head,
                  http2::Arrival arrival) override;
  void on_body(http2::Session& session, http2::StreamId id, std::string_view piece) override;
  void on_body_end(http2::Session& session, http2::StreamId id, std::string_view trailers) override;
  void on_sent(http2::Session& session, http2::StreamId id) override;
  void on_abort(http2::Session& session, http2::StreamId id, http2::Abort why,
                bool answered) override;
  void on_refusal(http2::Session& session, uint16_t status) override;
  void on_fault(http2::Session& session, uint32_t code, std::string_view reason) override;
  void on_progress(http2::Session& session) override;
  void on_shutdown(http2::Session& session) override;
  void on_close(http2::Session& session, CloseReason reason) override;

  template <typename Fields>
  void emit(const Fields& fields, std::string_view payload);

  Bridge& bridge_;
  HttpHandler& channels_;
  const http::Engine& engine_;
  std::vector<http2::Session*> sessions_;  // By channel.
};

}  // namespace ferrings::addon
