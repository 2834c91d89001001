#pragma once

// Pure checks from facts to findings.

#include <span>
#include <vector>

#include <deque>
#include <map>
#include "ferrings/certify/claim.h"
#include "ferrings/doctor/observation.h"
#include "ferrings/probe/advisories/advisories.h"
#include "ferrings/probe/nic/topology.h"
#include "ferrings/reports/finding.h"
#include "ferrings/reports/policy.h"

namespace ferrings::doctor {

using Findings = std::vector<reports::Finding>;

inline constexpr const char* kRoundTripId = "transport.round-trip";
inline constexpr const char* kVendorDataId = "advisory.vendor-data";
inline constexpr const char* kZcrxReadyId = "zcrx.ready";
inline constexpr const char* kZcrxInterfaceId = "zcrx.interface";
inline constexpr const char* kZcrxRouteId = "zcrx.route";
inline constexpr const char* kReportAgeId = "report.age";
inline constexpr const char* kReportReadableId = "report.readable";
inline constexpr const char* kCertificateId = "host.certificate";

// The round trip, each feature, and whether the features fit the kernel's version.
Findings check_features(const Observation& seen);
// Everything that can refuse io_uring, each told apart from the others.
Findings check_access(const Observation& seen);
Findings check_limits(const Observation& seen);

struct ZcrxStance {
  bool required = false;
  AcceptedRisk risk;
};

Findings check_advisories(std::span<const Assessment> assessments, const KernelBase& kernel,
                          const Capabilities& capabilities, const ZcrxStance& zcrx);
// One finding stands for the advisories that lack a vendor's data. To forbid any of them forbids
// it.
void forbid_missing_vendor_data(reports::Policy& policy, std::span<const Assessment> assessments);
// Unless ZCRX is required, what stands in its way only warns.
Findings check_zcrx(const ZcrxFacts& facts, const ZcrxAdvisories& advisories, bool required);

// Whether traffic with a peer crosses the NIC, from what trace_route() says.
reports::Finding check_route(const Result<PeerPath>& path);

// Certificates, by the hosts and the kernels that they name.
class Certificates {
 public:
  void add(certify::Claim claim);
  [[nodiscard]] const std::deque<certify::Claim>& all() const { return all_; }
  // Whether one of them is a pass of that kind, and was made for the host as it is now.
  [[nodiscard]] reports::Finding check(const Observation& seen,
                                       const reports::CertificateRules& rules, int64_t now) const;

 private:
  std::deque<certify::Claim> all_;
  std::multimap<std::string, size_t> by_host_;
  std::multimap<std::string, size_t> by_kernel_;
};

// Whether the interface was asked for by name and is not there.
bool names_missing_interface(const ZcrxFacts& facts);

}  // namespace ferrings::doctor
