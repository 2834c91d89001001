#pragma once

// Starts three kinds of server on a queue that is set up, and has a second machine call each.

#include "ferrings/certify/peer/client.h"
#include "ferrings/probe/capabilities.h"
#include "ferrings/reports/json.h"

namespace ferrings::certify {

struct SmokeRequest {
  std::optional<std::string> interface;
  std::optional<uint32_t> rx_queue;
  uint32_t rx_buffer_size = 0;
  std::optional<HostAndPort> peer;
  std::optional<std::string> token_file;
  std::optional<std::string> connect_host;  // This host's address, which the peer dials.
  std::string connect_host_source;          // "option", "env" or "default".
  std::string bind_host;
  std::optional<uint16_t> port;
  std::chrono::milliseconds timeout{};
  bool require_queue_statistics = false;
};

// The parts of ZcrxSmokeReport that a run fills in, before it has begun.
reports::Json blank_smoke_report(const SmokeRequest& request);

// Fills `report` in as far as the run gets.
Result<> run_smoke(const SmokeRequest& request, const Capabilities& capabilities,
                   reports::Json& report);

reports::Json smoke_error_json(const Error& error);

}  // namespace ferrings::certify
