#pragma once

#include <functional>

#include "ferrings/certify/request.h"

namespace ferrings::certify {

struct RunObserver {
  // `done` goes from 0 to 1.
  std::function<void(std::string_view stage, double done)> on_progress;
  std::function<void(const reports::Stage&)> on_stage;
  std::function<void(const std::string&)> on_notice;
  // Polled about ten times a second. The run then cleans up, and returns a failed certificate.
  std::function<bool()> interrupted;
};

// What stands for a run until it has finished: a certificate that is no pass.
reports::Certificate unfinished_certificate(const Request& request);

// Every outcome is a certificate. On return nothing is attached or bound, and the run's own set-up
// is reverted, or the certificate says why not. The caller fills in the version and the time.
reports::Certificate run_certification(const Request& request, const Capabilities& capabilities,
                                       const RunObserver& observer);

}  // namespace ferrings::certify
