#pragma once

// Gathers facts. io_uring is touched only in child processes with a timeout, except by an active
// ZCRX registration once those have succeeded.

#include "ferrings/doctor/observation.h"

namespace ferrings::doctor {

// probe_capabilities() for every feature. If the child dies, `io_uring` says how.
Capabilities probe_in_child(const FeatureSet& disabled);

Observation observe(HostFacts host, const FeatureSet& disabled, const ZcrxRequest& request,
                    const ZcrxAdvisories& advisories);

}  // namespace ferrings::doctor
