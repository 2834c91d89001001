#pragma once

#include <string>

#include "ferrings/doctor/observation.h"
#include "ferrings/probe/advisories/advisories.h"

namespace ferrings::doctor {

// What a server with default options gets on the observed host. No verdict or gate depends on it.
struct ServerBackend {
  std::string name;    // "io_uring", "epoll" or "node". Empty if a server cannot start.
  std::string reason;  // Why it is not io_uring, or what the plan leaves out of that.

  [[nodiscard]] std::string summary() const;
};

ServerBackend server_backend(const Observation& seen, std::span<const Assessment> assessments);

}  // namespace ferrings::doctor
