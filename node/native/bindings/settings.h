#pragma once

#include <string>

#include "ferrings/node/native/bridge/protocol.h"
#include "ferrings/transport/plan.h"
#include "ferrings/zcrx/preflight.h"

namespace ferrings::addon {

// An endpoint's options, which JavaScript has validated.
struct Settings {
  HandlerKind handler = HandlerKind::stream;
  DriverKind driver = DriverKind::inline_polled;
  TransportOptions transport;
  ZcrxOptions zcrx;
  // FERRINGS_DISABLE. JavaScript reads it, since a worker has an environment of its own.
  std::string disabled_features;
  uint32_t event_capacity = 0;
  bool bulk_receive = false;
  bool sqpoll = false;
  bool keep_alive = false;
  std::string response_body;
};

// Probes what the settings need, once for each process, and plans.
Result<Plan> plan_for(const Settings& settings);
// Fails with the probe's reason unless it proves each of `features`.
Result<> require_features(const Settings& settings, std::initializer_list<Feature> features);

}  // namespace ferrings::addon
