#pragma once

// The JSON of the types that several stored formats hold.

#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/nic/facts.h"
#include "ferrings/reports/json_fields.h"

namespace ferrings {

template <>
struct reports::JsonFields<Error> {
  static void list(auto& field, auto& error) {
    field("errno", error.code);
    field("step", error.step);
    field("detail", error.detail);
  }
};

template <>
struct reports::JsonFields<FlowType> {
  static constexpr std::array names{"tcp4", "tcp6", "other"};
};

template <>
struct reports::JsonFields<SteeredPort> {
  static constexpr const char* kind = "rule";
  static void list(auto& field, auto& steered) {
    field("flow", steered.flow);
    field("port", steered.port);
    field("queue", steered.queue);
  }
};

}  // namespace ferrings
