#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ferrings/certify/traffic/job.h"
#include "ferrings/reports/json.h"
#include "ferrings/zcrx/server.h"

namespace ferrings::certify {

struct SmokeServer {
  const char* name;
  std::shared_ptr<Handler> handler;
  JobKind request;
  std::string expected;  // The reply, or the body of an HTTP one.

  [[nodiscard]] std::string response_of(const std::string& reply) const;
};

// The handlers of UringHttpServer and UringTcpEchoServer, and one that computes its reply.
std::vector<SmokeServer> smoke_servers();

// The fields of the Node package's ServerInfo. Those about queues to JavaScript are 0.
reports::Json server_info_json(ZcrxServer& server);

}  // namespace ferrings::certify
