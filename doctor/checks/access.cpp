// Who refused io_uring. The suspects answer with the same few errnos, so each is judged by its own
// evidence, and is "unknown" when another could have given the same answer.

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/checks/checks.h"
#include "ferrings/reports/text.h"

namespace ferrings::doctor {
namespace {

using reports::Finding;
using enum reports::Status;

class Case {
 public:
  explicit Case(const Observation& seen)
      : host(seen.host),
        experiments(seen.experiments),
        capabilities(seen.capabilities),
        io_uring(seen.capabilities[Feature::io_uring]) {}

  [[nodiscard]] bool works() const { return io_uring.support == Support::yes; }
  [[nodiscard]] bool setup_failed_with(int code) const {
    return !works() && !io_uring.disabled && io_uring.why.step == "io_uring_setup" &&
           io_uring.why.code == code;
  }
  // What a kernel without io_uring answers.
  [[nodiscard]] bool all_calls_missing() const {
    return !experiments.blank_calls.empty() &&
           std::ranges::all_of(experiments.blank_calls,
                               [](const BlankCall& blank) { return blank.answer == "ENOSYS"; });
  }
  [[nodiscard]] std::vector<BlankCall> intercepted() const {
    std::vector<BlankCall> calls = experiments.blank_calls;
    std::erase_if(calls, [](const BlankCall& blank) { return !blank.intercepted(); });
    return calls;
  }
  [[nodiscard]] bool may_be_filtered() const { return host.seccomp_filter.value_or(true); }
  // The sysctl and the security modules guard only io_uring_setup.
  [[nodiscard]] bool only_setup_intercepted() const {
    const auto calls = intercepted();
    return calls.size() == 1 && calls[0].call == "io_uring_setup";
  }
  // A filter comes first, and one that takes the other calls too has surely taken this one.
  [[nodiscard]] bool hidden_by_filter() const { return intercepted().size() > 1; }

  [[nodiscard]] bool in_io_uring_group() const {
    return host.io_uring_group && std::ranges::count(host.groups, *host.io_uring_group) != 0;
  }
  [[nodiscard]] bool sysctl_refuses() const {
    if (works()) return false;
    return host.io_uring_disabled == 2U ||
           (host.io_uring_disabled == 1U && host.sys_admin != true && !in_io_uring_group());
  }
  [[nodiscard]] bool selinux_confines() const {
    return !host.selinux_context.empty() && host.selinux_enforcing.value_or(true);
  }
  [[nodiscard]] bool apparmor_confines() const {
    return host.apparmor_profile.ends_with("(enforce)") ||
           host.apparmor_profile.ends_with("(kill)");
  }
  // Absent if the evidence is missing. The sysctl exists only in kernels with io_uring.
  [[nodiscard]] std::optional<bool> io_uring_built() const {
    if (works() || host.io_uring_disabled) return true;
    if (host.io_uring_built) return host.io_uring_built;
    if (!all_calls_missing()) return std::nullopt;
    const KernelBase base = identify_kernel(host.kernel);
    const bool too_old =
        base.certainty != KernelBase::Certainty::unknown && base.version < KernelVersion{5, 1};
    if (too_old || !may_be_filtered()) return false;
    return std::nullopt;
  }

  const HostFacts& host;
  const Experiments& experiments;
  const Capabilities& capabilities;
  const FeatureResult& io_uring;
};

std::string describe(const std::vector<BlankCall>& calls) {
  std::vector<std::string> parts;
  parts.reserve(calls.size());
  for (const BlankCall& blank : calls) {
    parts.push_back(fmt::format("{} {} {}", blank.call,
                                blank.killed() ? "kills the process with" : "answers",
                                blank.answer));
  }
  return reports::joined(parts, ", ");
}

Finding check_switch(const Case& at) {
  constexpr const char* kId = "host.switched-off";
  if (at.io_uring.disabled) return finding(kId, fail, "FERRINGS_DISABLE switches io_uring off");
  std::vector<std::string> off = feature_names();
  std::erase_if(off, [&](const std::string& name) {
    return !at.capabilities[*feature_named(name)].disabled;
  });
  if (off.empty()) return finding(kId, pass, "no feature is switched off");
  const bool stops_transport = at.works() && !at.experiments.round_trip &&
                               at.experiments.round_trip.error().code == 0 &&
                               at.experiments.killing_signal.empty();
  return finding(kId, stops_transport ? fail : pass,
                 "FERRINGS_DISABLE switches off " + reports::joined(off, ", "));
}

Finding check_probe(const Case& at) {
  constexpr const char* kId = "host.probe";
  if (at.experiments.probe) return finding(kId, pass, "the probe ran to its end");
  if (at.experiments.killing_signal == "SIGSYS") {
    return finding(kId, skipped, "a seccomp filter killed the probe");
  }
  return finding(kId, fail, at.experiments.probe.error().message());
}

Finding check_gvisor(const Case& at) {
  constexpr const char* kId = "host.gvisor";
  if (!is_gvisor(at.host.kernel)) return finding(kId, pass, "the kernel is not gVisor");
  return finding(kId, at.experiments.round_trip ? warn : fail,
                 fmt::format("the kernel is gVisor (it calls itself {} {}), which does not offer "
                             "io_uring's network operations",
                             at.host.kernel.release, at.host.kernel.build));
}

Finding check_kernel_config(const Case& at) {
  constexpr const char* kId = "host.kernel-config";
  if (is_gvisor(at.host.kernel)) return finding(kId, skipped, "the kernel is gVisor");
  const auto built = at.io_uring_built();
  if (built == true) return finding(kId, pass, "the kernel is built with io_uring");
  if (built == false) {
    return finding(kId, fail,
                   at.host.io_uring_built
                       ? "the kernel's configuration says that CONFIG_IO_URING is not set"
                       : fmt::format("Linux {} has no io_uring: all three calls answer ENOSYS",
                                     at.host.kernel.release));
  }
  if (!at.all_calls_missing()) return finding(kId, skipped, "nothing points at the kernel's build");
  return finding(kId, unknown,
                 "all three calls answer ENOSYS, which a seccomp filter can also do, and the "
                 "kernel's configuration cannot be read");
}

Finding check_sysctl(const Case& at) {
  constexpr const char* kId = "host.sysctl";
  const auto value = at.host.io_uring_disabled;
  if (!value) {
    if (at.host.sysctls_readable) return finding(kId, pass, "there is no kernel.io_uring_disabled");
    const bool suspect = at.setup_failed_with(EPERM) && !at.hidden_by_filter();
    return finding(kId, suspect ? unknown : skipped, "kernel.io_uring_disabled cannot be read");
  }
  const std::string setting = fmt::format("kernel.io_uring_disabled is {}", *value);
  if (*value == 2 && !at.works()) return finding(kId, fail, setting + ": nobody may make a ring");
  if (*value != 1 || at.host.io_uring_group) return finding(kId, pass, setting);
  return finding(kId, at.sysctl_refuses() ? fail : warn,
                 setting +
                     " and kernel.io_uring_group names no group: only a process with "
                     "CAP_SYS_ADMIN may make a ring");
}

Finding check_group(const Case& at) {
  constexpr const char* kId = "host.io-uring-group";
  if (at.host.io_uring_disabled != 1U || !at.host.io_uring_group) {
    return finding(kId, at.host.sysctls_readable ? pass : skipped,
                   at.host.sysctls_readable ? "io_uring is not limited to a group"
                                            : "the sysctls cannot be read");
  }
  const uint32_t group = *at.host.io_uring_group;
  const std::string limit = fmt::format("kernel.io_uring_group limits io_uring to group {}", group);
  if (at.in_io_uring_group()) return finding(kId, pass, limit + ", which this process is in");
  Finding found =
      finding(kId, at.sysctl_refuses() ? fail : warn,
              fmt::format("{}, which user {} is not in{}", limit, at.host.user,
                          at.sysctl_refuses() ? "" : "; only CAP_SYS_ADMIN admits this process"));
  found.fix = group_fix(std::to_string(group));
  return found;
}

// A security module answers EACCES, and so can a filter.
Finding check_module(const Case& at, const char* id, bool confines, const std::string& state) {
  if (!confines) return finding(id, pass, state);
  if (at.works()) return finding(id, pass, state + ", and allows io_uring");
  if (!at.setup_failed_with(EACCES) || at.hidden_by_filter()) {
    return finding(id, skipped, state + ", but the refusal is not its own");
  }
  const std::string evidence = state + ", and io_uring_setup answers EACCES";
  if (at.only_setup_intercepted() && at.may_be_filtered()) {
    return finding(id, unknown, evidence + "; a seccomp filter could answer the same");
  }
  return finding(id, fail, evidence);
}

Finding check_selinux(const Case& at) {
  const std::string& context = at.host.selinux_context;
  return check_module(at, "host.selinux", at.selinux_confines(),
                      context.empty()         ? "SELinux labels nothing here"
                      : at.selinux_confines() ? "SELinux confines this process as " + context
                                              : "SELinux is permissive");
}

Finding check_apparmor(const Case& at) {
  return check_module(at, "host.apparmor", at.apparmor_confines(),
                      at.apparmor_confines()
                          ? "AppArmor confines this process by " + at.host.apparmor_profile
                          : "no AppArmor profile is enforced");
}

// Another suspect that would answer exactly as was seen, or null.
const char* rival_of_filter(const Case& at) {
  if (at.all_calls_missing() && at.io_uring_built() != true) return "a kernel without io_uring";
  if (!at.only_setup_intercepted()) return nullptr;
  if (at.setup_failed_with(EPERM) && (at.sysctl_refuses() || !at.host.sysctls_readable)) {
    return "kernel.io_uring_disabled";
  }
  const bool confined = at.selinux_confines() || at.apparmor_confines();
  return at.setup_failed_with(EACCES) && confined ? "a security module" : nullptr;
}

Finding check_seccomp(const Case& at) {
  constexpr const char* kId = "host.seccomp";
  const std::vector<BlankCall> calls = at.intercepted();
  const std::string answers = describe(calls);
  if (at.experiments.killing_signal == "SIGSYS") {
    return finding(kId, at.experiments.round_trip ? warn : fail,
                   "a seccomp filter is in force: " +
                       (calls.empty() ? "it killed the probe with SIGSYS" : answers));
  }
  if (!at.may_be_filtered()) return finding(kId, pass, "no seccomp filter is in force");
  if (at.works()) return finding(kId, pass, "no seccomp filter refuses the three io_uring calls");
  if (is_gvisor(at.host.kernel)) return finding(kId, skipped, "the kernel is gVisor");
  if (at.experiments.blank_calls.empty()) return finding(kId, skipped, "io_uring was not tried");

  if (calls.empty()) {
    const auto untried = [](const BlankCall& blank) { return blank.answer.empty(); };
    if (std::ranges::any_of(at.experiments.blank_calls, untried)) {
      return finding(kId, skipped, "the calls could not be tried");
    }
    return finding(kId, pass, "all three io_uring calls reach the kernel");
  }
  if (const char* rival = rival_of_filter(at)) {
    const bool proven = at.all_calls_missing() ? at.io_uring_built() == false
                                               : at.setup_failed_with(EPERM) && at.sysctl_refuses();
    return finding(kId, proven ? skipped : unknown,
                   fmt::format("{}, which {} {}", answers, rival,
                               proven ? "explains" : "would do as well as a seccomp filter"));
  }
  if (!at.host.seccomp_filter) {
    return finding(kId, unknown, answers + ", and /proc does not say whether a filter is in force");
  }
  return finding(kId, fail, "a seccomp filter is in force: " + answers);
}

}  // namespace

Findings check_access(const Observation& seen) {
  const Case at(seen);
  return {check_switch(at),        check_probe(at),    check_gvisor(at),
          check_kernel_config(at), check_sysctl(at),   check_group(at),
          check_selinux(at),       check_apparmor(at), check_seccomp(at)};
}

}  // namespace ferrings::doctor
