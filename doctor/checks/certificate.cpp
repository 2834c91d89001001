#include <algorithm>

#include "ferrings/certify/fingerprint.h"
#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/checks/checks.h"
#include "ferrings/reports/text.h"

namespace ferrings::doctor {

void Certificates::add(certify::Claim claim) {
  by_host_.emplace(claim.setting("host"), all_.size());
  by_kernel_.emplace(claim.setting("kernel"), all_.size());
  all_.push_back(std::move(claim));
}

reports::Finding Certificates::check(const Observation& seen,
                                     const reports::CertificateRules& rules, int64_t now) const {
  if (all_.empty())
    return finding(kCertificateId, reports::Status::fail, "no --certificate was given");
  // The host's own come first, and a lone certificate is compared whomever it names.
  std::vector<size_t> candidates;
  const auto take = [&](const auto& index, const std::string& key) {
    for (auto [at, end] = index.equal_range(reports::printable(key)); at != end; ++at) {
      candidates.push_back(at->second);
    }
  };
  take(by_host_, seen.host.name);
  if (rules.covers_model) take(by_kernel_, seen.host.kernel.release);
  if (candidates.empty() && all_.size() == 1) candidates.push_back(0);

  const NicFacts& nic = seen.zcrx.nic;
  std::string first_objection;
  for (const size_t index : candidates) {
    const certify::Claim& claim = all_[index];
    certify::ClaimCheck checked = check_claim(
        claim, certify::fingerprint_of(seen.host.name, seen.host.kernel, nic, claim.rx_queues),
        nic.link && nic.link->physical, rules, now);
    if (checked.holds)
      return finding(kCertificateId, reports::Status::pass, std::move(checked.evidence));
    if (first_objection.empty()) first_objection = std::move(checked.evidence);
  }
  if (first_objection.empty()) {
    first_objection =
        rules.covers_model ? "no certificate names this kernel" : "no certificate names this host";
  }
  return finding(kCertificateId, reports::Status::fail, std::move(first_objection));
}

}  // namespace ferrings::doctor
