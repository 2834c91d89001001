#pragma once

#include "ferrings/probe/capabilities.h"
#include "ferrings/probe/nic/readiness.h"

namespace ferrings {

// The features that `capabilities` must have been probed for.
FeatureSet zcrx_features();

// Without an interface it takes the first that has a set-up on record, or else default_interface().
// Makes no io_uring call and changes nothing unless `request.active`. Even then it does not
// register under a blocking advisory, or where that would break other programs' connections.
ZcrxFacts gather_zcrx_facts(const ZcrxRequest& request, const Capabilities& capabilities,
                            const ZcrxAdvisories& advisories);

}  // namespace ferrings
