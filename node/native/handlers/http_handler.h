#pragma once

#include "ferrings/node/native/handlers/http2_handler.h"
#include "ferrings/node/native/handlers/stream_handler.h"
#include "ferrings/transport/http/engine.h"

namespace ferrings::addon {

// Passes an endpoint's connections to JavaScript as HTTP requests. A connection that is handed over
// comes back here, to go on as a byte stream.
class HttpHandler final : public StreamHandler, private Protocol, private http::Application {
 public:
  HttpHandler(Bridge& bridge, uint32_t endpoint, size_t event_capacity, bool bulk_receive)
      : StreamHandler(bridge, endpoint, event_capacity, bulk_receive), engine_(*this, {}) {}

  [[nodiscard]] http::Engine& engine() { return engine_; }

  // For routes that must be answered while JavaScript is busy.
  void accept_without_asking(bool wanted) { accepts_unasked_ = wanted; }

  void on_open(Stream& stream) override;
  bool on_clients_waiting() override {
    return accepts_unasked_ || StreamHandler::on_clients_waiting();
  }
  using StreamHandler::on_close;
  using StreamHandler::on_drain;
  using StreamHandler::on_idle;
  using StreamHandler::on_shutdown;
  using StreamHandler::queue_full;

 private:
  void apply(const Message& command, Bytes payload) override;

  void on_request(http::Session& session, const http::RequestHead& head,
                  http::Arrival arrival) override;
  void on_body(http::Session& session, std::string_view piece) override;
  void on_body_end(http::Session& session, std::string_view trailers) override;
  void on_fault(http::Session& session, http::Fault fault) override;
  Handler* on_http2_preface(http::Session& session) override;
  void on_input(http::Session& session, std::string_view bytes) override;
  void on_last_request(http::Session& session) override;
  void on_drain(http::Session& session) override;
  void on_shutdown(http::Session& session) override;
  void on_keep_alive_over(http::Session& session) override;
  bool on_idle(http::Session& session) override;
  void on_close(http::Session& session, CloseReason reason) override;
  MemoryLender* body_lender() override { return lender(); }

  template <typename Fields>
  void emit(const Fields& fields, std::string_view payload);

  http::Engine engine_;
  Http2Handler http2_{bridge_, *this, engine_};
  bool accepts_unasked_ = false;
};

}  // namespace ferrings::addon
