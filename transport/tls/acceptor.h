#pragma once

#include "ferrings/transport/tls/layer.h"

namespace ferrings::tls {

// Serves TLS in front of another handler, which gets each connection once its handshake is done and
// its peer is accepted.
class Acceptor final : public Handler, private Observer {
 public:
  Acceptor(Context context, Policy policy, std::shared_ptr<Handler> handler)
      : context_(std::move(context)), policy_(std::move(policy)), handler_(std::move(handler)) {}

  void on_open(Stream& stream) override;
  // A layer passes on neither before its handshake.
  void on_data(Stream& /*stream*/, Bytes /*bytes*/) override {}
  void on_end(Stream& /*stream*/) override {}

 private:
  void on_handshake(Layer& layer) override;

  Context context_;
  Policy policy_;
  std::shared_ptr<Handler> handler_;
};

}  // namespace ferrings::tls
