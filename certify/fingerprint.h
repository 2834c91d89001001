#pragma once

// What a certificate is valid for.

#include <string>
#include <vector>

#include "ferrings/probe/advisories/kernel_version.h"
#include "ferrings/probe/nic/facts.h"
#include "ferrings/reports/certificate.h"

namespace ferrings::certify {

// Steering counts by protocol and not by port, so that a service's own rule matches too.
reports::Fingerprint fingerprint_of(const std::string& host, const KernelNames& kernel,
                                    const NicFacts& nic, const std::vector<uint32_t>& rx_queues);

// The same for this host, now.
reports::Fingerprint read_fingerprint(const std::string& interface,
                                      const std::vector<uint32_t>& rx_queues);

}  // namespace ferrings::certify
