#include "ferrings/certify/fingerprint.h"
#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/checks/checks.h"

namespace ferrings::doctor {

reports::Finding check_certificate(const reports::Certificate& certificate,
                                   const Observation& seen) {
  certify::CertificateCheck check = certify::check_certificate(
      certificate, certify::fingerprint_of(seen.host.name, seen.host.kernel, seen.zcrx.nic,
                                           certificate.evidence.rx_queues()));
  return finding(kCertificateId, check.holds ? reports::Status::pass : reports::Status::fail,
                 std::move(check.evidence));
}

}  // namespace ferrings::doctor
