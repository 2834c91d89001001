#pragma once

// The single checks behind judge_zcrx().

#include <fmt/core.h>

#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/text.h"

namespace ferrings::zcrx_checks {

struct Host {
  const ZcrxFacts& facts;
  const ZcrxAdvisories& advisories;
  const NicFacts& nic = facts.nic;
  const DriverTraits& traits = traits_of(nic);
  uint32_t queue = facts.queue();

  [[nodiscard]] std::string word() const { return reports::shell_word(nic.name); }
  [[nodiscard]] std::string setup(std::string_view ports, uint32_t on_queue) const {
    return fmt::format("ferrings zcrx-setup --interface {} --port {} --rx-queue {} --apply", word(),
                       ports, on_queue);
  }
  [[nodiscard]] std::string setup() const { return setup("PORT", queue); }
  [[nodiscard]] bool registered() const {
    return facts.registration.outcome == ZcrxRegistrationFacts::Outcome::succeeded;
  }
  [[nodiscard]] bool lacks_header_split() const {
    return nic.rings ? !shows_header_split(nic) : nic.rings.error().code == EOPNOTSUPP;
  }
};

inline ZcrxCheck pass(std::string evidence) {
  return {{}, ZcrxStatus::pass, std::move(evidence), {}};
}
inline ZcrxCheck skip(std::string reason) {
  return {{}, ZcrxStatus::skipped, std::move(reason), {}};
}
inline ZcrxCheck warn(std::string evidence, std::string fix) {
  return {{}, ZcrxStatus::warn, std::move(evidence), std::move(fix)};
}
inline ZcrxCheck fail(std::string cause, std::string fix) {
  return {{}, ZcrxStatus::fail, std::move(cause), std::move(fix)};
}
inline ZcrxCheck unreadable(std::string_view what, const Error& error) {
  return {{},
          ZcrxStatus::unknown,
          fmt::format("{} could not be read: {}", what, error.message()),
          "allow netlink sockets and the ethtool ioctl, in the NIC's network namespace"};
}

inline ZcrxCheck worth_trying(ZcrxCheck blocker) {
  blocker.worth_trying = true;
  return blocker;
}

// host_checks.cpp
ZcrxCheck check_kernel(const Host& host);
ZcrxCheck check_advisories(const Host& host);
ZcrxCheck check_net_admin(const Host& host);
ZcrxCheck check_buffer_size(const Host& host);
ZcrxCheck check_memlock(const Host& host);
ZcrxCheck check_registration(const Host& host);

// device_checks.cpp
ZcrxCheck check_interface(const Host& host);
ZcrxCheck check_device(const Host& host);
ZcrxCheck check_link(const Host& host);
ZcrxCheck check_xdp(const Host& host);
ZcrxCheck check_queue(const Host& host);
ZcrxCheck check_queue_owner(const Host& host);
ZcrxCheck check_driver(const Host& host);
ZcrxCheck check_header_split(const Host& host);
ZcrxCheck check_split_threshold(const Host& host);

// steering_checks.cpp
ZcrxCheck check_ntuple(const Host& host);
ZcrxCheck check_rss(const Host& host);
ZcrxCheck check_rss_contexts(const Host& host);
ZcrxCheck check_arfs(const Host& host);
ZcrxCheck check_steering_rule(const Host& host);
ZcrxCheck check_setup(const Host& host);

}  // namespace ferrings::zcrx_checks
