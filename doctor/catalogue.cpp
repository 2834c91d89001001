#include "ferrings/doctor/catalogue.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cassert>

#include "ferrings/doctor/checks/checks.h"
#include "ferrings/reports/text.h"

namespace ferrings::doctor {
namespace {

using enum Use;

// clang-format off
constexpr std::array<FeatureKind, kFeatureCount> kFeatures{{
    {Feature::io_uring, essential, {5, 6}, "A ring can be made, entered and registered with"},
    {Feature::accept, essential, {5, 6}, "Accepting connections through the ring"},
    {Feature::recv, essential, {5, 6}, "Receiving through the ring"},
    {Feature::send, essential, {5, 6}, "Plain and gathered sends through the ring"},
    {Feature::provided_buffers, fast_path, {5, 7}, "The kernel picks a receive buffer from a pool, so an idle connection holds none"},
    {Feature::buffer_ring, fast_path, {5, 19}, "Buffers return to that pool through shared memory, without a request"},
    {Feature::multishot_accept, fast_path, {5, 19}, "One request accepts every connection"},
    {Feature::multishot_recv, fast_path, {6, 0}, "One request receives all of a connection's data"},
    {Feature::incremental_buffers, on_request, {6, 12}, "Several receives share one large buffer"},
    {Feature::recv_bundle, on_request, {6, 10}, "One completion covers several buffers"},
    {Feature::send_zc, fast_path, {6, 0}, "Sending from the program's memory without a copy"},
    {Feature::send_zc_report, on_request, {6, 2}, "The kernel says whether a zero-copy send was copied after all"},
    {Feature::registered_send, fast_path, {6, 0}, "Zero-copy sends from memory that is pinned once"},
    {Feature::registered_files, on_request, {5, 6}, "Descriptors that live in the ring's own table"},
    {Feature::linked_operations, on_request, {5, 6}, "Chains of requests that run in order"},
    {Feature::socket_commands, on_request, {6, 7}, "Reading a peer's address without a system call"},
    {Feature::fast_poll, fast_path, {5, 7}, "A waiting request needs no kernel thread"},
    {Feature::napi_busy_poll, on_request, {6, 9}, "Polling the NIC while waiting for completions", true},
    {Feature::coop_taskrun, fast_path, {5, 19}, "Completions do not interrupt the running thread"},
    {Feature::defer_taskrun, on_request, {6, 1}, "Completions are processed only when the thread asks for them"},
    {Feature::cqe32, on_request, {5, 19}, "32-byte completions, which zero-copy receive needs"},
    {Feature::zcrx, on_request, {6, 15}, "The kernel has zero-copy receive; zcrx.ready says whether a NIC can use it", true},
    {Feature::sqpoll, on_request, {5, 11}, "A kernel thread takes requests without a system call", true},
}};

std::vector<FindingKind> host_kinds() {
  return {
    {kRoundTripId, "The transport works",
     "The real transport ran an echo server and its client on loopback, and the bytes came back intact. This is what \"ready\" means.",
     {"see the host.* findings for the cause"}},
    {"package.native-load", "The npm package's native parts load",
     "Only npx ferrings reports this, when the addon or the binary is missing or was built for another system. Servers then fall back to Node's own modules.",
     {"install the package from git, which builds the native parts for this system, or set FERRINGS_NATIVE_DIR to their folder"}},
    {"host.switched-off", "Features switched off",
     "FERRINGS_DISABLE lists features that are neither tried nor used. A feature takes with it those that build on it.",
     {"take the feature out of FERRINGS_DISABLE"}},
    {"host.probe", "The probe ran",
     "The probe runs in a child process, with 10 seconds to finish. A hang or a crash there points at the kernel, and a failed fork at a limit on processes.",
     {"look for a kernel fault in dmesg, and check the process limit (ulimit -u)"}},
    {"host.gvisor", "gVisor",
     "gVisor is a kernel in user space. It does not pass io_uring on to the host, and no setting gives it io_uring's network operations.",
     {"run this workload outside gVisor, or let its servers fall back to epoll",
      "docker run --runtime=runc ...",
      "remove runtimeClassName: gvisor from the pod's spec"}},
    {"host.kernel-config", "Kernel built with io_uring",
     "A kernel that is older than 5.1 or built without CONFIG_IO_URING answers ENOSYS to all three calls. A container uses its host's kernel.",
     {"boot a kernel of version 6.1 or later that is built with CONFIG_IO_URING=y"}},
    {"host.sysctl", "kernel.io_uring_disabled",
     "At 2, nobody may make a ring. At 1, only a process with CAP_SYS_ADMIN or in the group kernel.io_uring_group may. The setting belongs to the host, not to a container. Setting it to 1 and naming a group exposes less than 0.",
     {"sysctl -w kernel.io_uring_disabled=0",
      "run that on the host: a container cannot change it",
      "set it on the node: it is not a pod sysctl",
      "echo kernel.io_uring_disabled=0 > /etc/sysctl.d/90-io-uring.conf keeps it after a reboot"}},
    {"host.io-uring-group", "kernel.io_uring_group",
     "With kernel.io_uring_disabled at 1, the members of this group may make rings. A process gets a new group only when it is started again.",
     group_fix("GID")},
    {"host.selinux", "SELinux",
     "SELinux answers EACCES when a domain may not make a ring. The audit log names the permission that is missing.",
     {"ausearch -m avc -ts recent | grep io_uring | audit2allow -M io-uring && semodule -i io-uring.pp",
      "load that module on the host, or pick a type that has it with --security-opt label=type:TYPE",
      "load it on the node, or pick a type that has it with securityContext.seLinuxOptions.type",
      "load it, or pick a type that has it with SELinuxContext="}},
    {"host.apparmor", "AppArmor",
     "AppArmor answers EACCES when a profile does not allow a ring. The kernel's log names the denied operation.",
     {"add the rule \"io_uring,\" to the profile, then: apparmor_parser -r /etc/apparmor.d/PROFILE",
      "docker run --security-opt apparmor=PROFILE ...",
      "securityContext.appArmorProfile: {type: Localhost, localhostProfile: PROFILE}",
      "AppArmorProfile=PROFILE"}},
    {"host.seccomp", "seccomp",
     "Container runtimes' default filters refuse io_uring. The doctor makes each of the three calls with arguments that the kernel is known to reject, so any other answer comes from a filter. Allowing io_uring has a price: operations submitted through a ring are not system calls, so the filter no longer sees them, and a large part of the kernel comes within reach.",
     {"allow io_uring_setup, io_uring_enter and io_uring_register: ferrings seccomp-profile BASE.json --output io-uring.json",
      "docker run --security-opt seccomp=io-uring.json ...",
      "put it in /var/lib/kubelet/seccomp/ and set securityContext.seccompProfile: {type: Localhost, localhostProfile: io-uring.json}",
      "after the unit's own filter, add SystemCallFilter=io_uring_setup io_uring_enter io_uring_register"}},
    {"host.memlock", "Locked memory",
     "Registered buffers, zero-copy sends in flight and, on some kernels, the rings themselves count against RLIMIT_MEMLOCK, summed over all of a user's processes. The doctor locks as much as a default server would. With less, a server shrinks its ring and copies its sends.",
     {"ulimit -l 65536",
      "docker run --ulimit memlock=67108864 ...",
      "set LimitMEMLOCK=64M in the node's containerd or CRI-O unit",
      "LimitMEMLOCK=64M"}},
    {"host.descriptors", "Open files",
     "Each connection takes a descriptor. This warns below a soft limit of 1024 or a hard limit of 4096.",
     {"ulimit -n 65536",
      "docker run --ulimit nofile=65536 ...",
      "set LimitNOFILE=65536 in the node's containerd or CRI-O unit",
      "LimitNOFILE=65536"}},
    {"host.somaxconn", "Listen backlog",
     "The kernel silently cuts every listen backlog to net.core.somaxconn, and drops the connections of a burst that do not fit. Each network namespace has its own value.",
     {"sysctl -w net.core.somaxconn=4096",
      "docker run --sysctl net.core.somaxconn=4096 ...",
      "securityContext.sysctls: [{name: net.core.somaxconn, value: \"4096\"}], with the kubelet's --allowed-unsafe-sysctls",
      "echo net.core.somaxconn=4096 > /etc/sysctl.d/90-somaxconn.conf keeps it after a reboot"}},
    {kCertificateId, "The certificate holds",
     "Checked by doctor --certificate. The file's evidence must earn the verdict certified, and the host's name, kernel, driver, firmware and queue settings must be those that it records.",
     {"undo what changed, or run ferrings certify on this host again"}},
    {kReportAgeId, "The report is recent",
     "Checked when a policy has maxReportAge, and by fleet, which allows 7 days unless the policy says otherwise. An old report may describe a kernel that has since been replaced.",
     {"run ferrings doctor --json on the host again, and check its clock"}},
    {kReportReadableId, "The report can be read",
     "Checked by fleet. A host whose report is cut off, is of another kind or holds no facts counts as failing.",
     {"run ferrings doctor --json on the host again, and collect the whole file"}},
    {"kernel.backports", "Features match the version",
     "Vendors' backports add features to old kernels and sometimes break them in new ones. This warns about a feature that the kernel's version should have and that fails, and about any that gives wrong bytes. Servers do without it.",
     {"install the vendor's latest kernel, or go back to the last one that worked"}},
    {"kernel.version", "Upstream base",
     "The kernel's own records name upstream releases. Debian states its base in uname -v; Ubuntu, Amazon Linux and COS give a lower bound. RHEL, SUSE and UEK have none, and are judged only by their vendors' statements. This is unknown when a kernel names neither a base nor a vendor.",
     {"check the advisories in the vendor's security tracker, and waive the fixed ones in a policy"}},
    {kVendorDataId, "The vendor's advisory data is there",
     "A vendor adds fixes without changing the upstream number, so only its own records can judge its kernel. Until the advisory file has a statement about this kernel, this one finding stands for every advisory that is unknown. They still block zero-copy receive, and a gate that forbids one of them fails on this.",
     {"ferrings advisories import PATH --output /etc/ferrings/advisories.json, where PATH is Ubuntu's OSV, Red Hat's or SUSE's CSAF, Debian's tracker JSON or Amazon's updateinfo.xml"}},
    {kZcrxReadyId, "Zero-copy receive is ready",
     "No other zcrx.* finding blocks the chosen queue. It does not prove that traffic is zero-copy; a certification does.",
     {"see the findings that it names"}},
    {kZcrxRouteId, "Route to the peer",
     "Checked by zcrx-probe --peer. Only traffic that comes from another machine through the chosen NIC can be zero-copy. The route may pass through a bond, a bridge or a VLAN; it warns when a bond could move a flow to another NIC.",
     {"pick a peer on another machine behind this NIC, or: ip route add PEER dev NAME"}},
  };
}
// clang-format on

FindingKind feature_finding_kind(const FeatureKind& kind) {
  const std::string since = fmt::format("{}.{}", kind.since.major, kind.since.minor);
  const char* without = kind.use == essential   ? "Servers cannot run on io_uring without it."
                        : kind.use == fast_path ? "Servers work without it, more slowly."
                                                : "Servers work without it.";
  return {feature_finding_id(kind.feature),
          std::string(kind.purpose),
          fmt::format("The probe proves this by using it over loopback, whatever the kernel's "
                      "version says. Upstream has it from Linux {}. {}",
                      since, without),
          {fmt::format("use a kernel based on Linux {} or later{}", since,
                       kind.configurable ? ", built and set up to allow it" : "")}};
}

}  // namespace

std::span<const FeatureKind> feature_kinds() {
  return kFeatures;
}

const std::vector<FindingKind>& finding_kinds() {
  static const std::vector<FindingKind> kinds = [] {
    std::vector<FindingKind> all = host_kinds();
    for (const ZcrxCheckKind& kind : zcrx_check_kinds()) {
      all.push_back({std::string(kind.id),
                     std::string(kind.title),
                     std::string(kind.explanation),
                     {"ferrings zcrx-probe --interface NAME gives the command for a NIC"}});
    }
    for (const FeatureKind& kind : kFeatures) all.push_back(feature_finding_kind(kind));
    return all;
  }();
  return kinds;
}

const FindingKind* find_kind(std::string_view id) {
  const auto found = std::ranges::find(finding_kinds(), id, &FindingKind::id);
  return found == finding_kinds().end() ? nullptr : &*found;
}

FindingKind advisory_kind(const Advisory& advisory) {
  std::vector<std::string> ranges;
  ranges.reserve(advisory.ranges.size());
  for (const VersionRange& range : advisory.ranges) {
    ranges.push_back(range.introduced.to_string() +
                     (range.fixed ? " before " + range.fixed->to_string() : " and later"));
  }
  const std::string effect =
      !advisory.condition.empty()
          ? fmt::format("It takes {}, which ferrings never uses, so it only warns.",
                        advisory.condition)
      : advisory.zcrx ? "It blocks zero-copy receive, unless "
                        "FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK is 1 or lists it."
                      : "It is on the default path, and warns.";
  return {advisory_finding_id(advisory), advisory.title,
          fmt::format("Affected upstream releases: {}. {} {}", reports::joined(ranges, ", "),
                      effect, advisory.note),
          advisory_fix(advisory, "update the kernel")};
}

reports::Finding finding(std::string_view id, reports::Status status, std::string evidence) {
  const FindingKind* kind = find_kind(id);
  assert(kind != nullptr);
  reports::Finding found{.id = kind->id, .status = status, .evidence = std::move(evidence)};
  if (found.is_problem()) found.fix = kind->fix;
  return found;
}

std::string feature_finding_id(Feature feature) {
  return fmt::format("feature.{}", feature_name(feature));
}

std::string advisory_finding_id(const Advisory& advisory) {
  return "advisory." + advisory.id;
}

std::string switch_off_text(Feature feature) {
  return fmt::format("set FERRINGS_DISABLE={}", feature_name(feature));
}

reports::Fix advisory_fix(const Advisory& advisory, std::string text) {
  if (advisory.feature) text += ", or " + switch_off_text(*advisory.feature);
  return {text};
}

reports::Fix group_fix(const std::string& group) {
  return {fmt::format("usermod -aG {} USER", group),
          fmt::format("docker run --group-add {} ...", group),
          fmt::format("securityContext.supplementalGroups: [{}]", group),
          fmt::format("SupplementaryGroups={}", group)};
}

reports::Vocabulary vocabulary(const AdvisoryFile& advisories) {
  std::map<std::string, std::string> names{{"ready", kRoundTripId}, {"zcrx", kZcrxReadyId}};
  for (const FindingKind& kind : finding_kinds()) names.emplace(kind.id, kind.id);
  for (const FeatureKind& kind : kFeatures) {
    names.emplace(feature_name(kind.feature), feature_finding_id(kind.feature));
  }
  for (const Advisory& advisory : advisories.advisories) {
    const std::string id = advisory_finding_id(advisory);
    names.emplace(id, id);
    names.emplace(advisory.id, id);
  }
  return {std::move(names),
          {kCertificateId, "package.native-load", kZcrxRouteId, kReportAgeId, kReportReadableId},
          {kKernelVendors.begin(), kKernelVendors.end()}};
}

}  // namespace ferrings::doctor
