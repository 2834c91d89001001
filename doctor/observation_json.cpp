#include "ferrings/doctor/observation_json.h"

#include "ferrings/probe/capabilities_json.h"
#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/json_fields.h"

namespace ferrings {

template <>
struct reports::JsonFields<KernelNames> {
  static void list(auto& field, auto& kernel) {
    field("release", kernel.release);
    field("build", kernel.build);
    field("signature", kernel.signature);
  }
};

template <>
struct reports::JsonFields<HostFacts> {
  static void list(auto& field, auto& host) {
    field("name", host.name);
    field("machine", host.machine);
    field("kernel", host.kernel);
    field("pageSize", host.page_size);
    field("user", host.user);
    field("groups", host.groups);
    field("capSysAdmin", host.sys_admin);
    field("capIpcLock", host.ipc_lock);
    field("seccompFilter", host.seccomp_filter);
    field("sysctlsReadable", host.sysctls_readable);
    field("ioUringDisabled", host.io_uring_disabled);
    field("ioUringGroup", host.io_uring_group);
    field("somaxconn", host.somaxconn);
    field("selinuxContext", host.selinux_context);
    field("selinuxEnforcing", host.selinux_enforcing);
    field("apparmorProfile", host.apparmor_profile);
    field("ioUringBuilt", host.io_uring_built);
    field("memlockBytes", host.memlock_bytes);
    field("descriptorsSoft", host.descriptors_soft);
    field("descriptorsHard", host.descriptors_hard);
  }
};

template <>
struct reports::JsonFields<doctor::BlankCall> {
  static void list(auto& field, auto& blank) {
    field("call", blank.call);
    field("answer", blank.answer);
  }
};

template <>
struct reports::JsonFields<doctor::Experiments> {
  static void list(auto& field, auto& experiments) {
    field("probe", experiments.probe);
    field("killingSignal", experiments.killing_signal);
    field("blankCalls", experiments.blank_calls);
    field("roundTrip", experiments.round_trip);
    field("epollRoundTrip", experiments.epoll_round_trip);
    field("backendSetting", experiments.backend_setting);
    field("memlockNeedBytes", experiments.memlock_need_bytes);
    field("memlock", experiments.memlock);
  }
};

namespace doctor {
namespace {

using reports::Field;
using reports::Json;
using reports::read_value;
using StepResult = Result<std::vector<std::string>>;

Observation read_observation(const Field& root) {
  constexpr int64_t kLastSecond = 253402300799;  // Of the year 9999.
  root.require_schema_version(kReportSchemaVersion);
  if (const auto mode = root.find("mode"); !mode || mode->text() != "doctor") {
    mode.value_or(root).reject("expected a report of `ferrings doctor --json`");
  }
  if (!root.find("host") || !root.find("capabilities")) {
    root.reject("this report holds no facts about its host; run `ferrings doctor --json` there");
  }
  Observation seen{.time = root.at("observedAtUnix").integer(0, kLastSecond),
                   .host = read_value<HostFacts>(root.at("host")),
                   .capabilities = read_capabilities(root.at("capabilities")),
                   .experiments = read_value<Experiments>(root.at("experiments")),
                   .zcrx = read_zcrx_facts(root.at("zcrx").at("facts"))};
  // A report may have these only among the facts of its host.
  if (!seen.zcrx.kernel_release) {
    seen.zcrx.kernel_release = seen.host.kernel.release;
    seen.zcrx.lockable_bytes = seen.host.lockable_bytes();
  }
  return seen;
}

}  // namespace

Json host_json(const HostFacts& host) {
  return reports::write_value(host);
}

Json experiments_json(const Experiments& experiments) {
  return reports::write_value(experiments);
}

reports::Parsed<Observation> parse_observation(std::string_view report) {
  return reports::read_json(report, read_observation);
}

std::string encode_capabilities(const Capabilities& capabilities) {
  return reports::json_text(capabilities_json(capabilities, "", {}), true);
}

Result<Capabilities> decode_capabilities(std::string_view text) {
  auto found = reports::read_json(text, read_capabilities);
  if (!found) return failure("the probe's answer", EBADMSG, found.error());
  return std::move(*found);
}

std::string encode_step(const StepResult& result) {
  return reports::json_text({{"step", reports::write_value(result)}}, true);
}

StepResult decode_step(std::string_view text) {
  StepResult result;
  const auto read = reports::visit_json(
      text, [&](const Field& root) { result = read_value<StepResult>(root.at("step")); });
  if (!read) return failure("the probe's answer", EBADMSG, read.error());
  return result;
}

}  // namespace doctor
}  // namespace ferrings
