#include "ferrings/doctor/observation_json.h"

#include "ferrings/probe/capabilities_json.h"
#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/json_fields.h"

namespace ferrings {

template <>
struct JsonFields<KernelNames> {
  static void list(auto& field, auto& kernel) {
    field("release", kernel.release);
    field("build", kernel.build);
    field("signature", kernel.signature);
  }
};

template <>
struct JsonFields<HostFacts> {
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
struct JsonFields<doctor::BlankCall> {
  static void list(auto& field, auto& blank) {
    field("call", blank.call);
    field("answer", blank.answer);
  }
};

template <>
struct JsonFields<doctor::Experiments> {
  static void list(auto& field, auto& experiments) {
    field("probe", experiments.probe);
    field("killingSignal", experiments.killing_signal);
    field("blankCalls", experiments.blank_calls);
    field("roundTrip", experiments.round_trip);
    field("memlockNeedBytes", experiments.memlock_need_bytes);
    field("memlock", experiments.memlock);
  }
};

namespace doctor {
namespace {

using reports::Field;
using reports::Json;
using StepResult = Result<std::vector<std::string>>;

// A fault reads "PATH must be ...". Handing its path back lets the reader find the line.
[[noreturn]] void reject_fault(const Field& root, const std::string& fault) {
  const size_t space = fault.find(' ');
  Field(root.json(), fault.substr(0, space)).reject(fault.substr(space + 1));
}

template <typename T>
T read_member(const Field& root, const char* key) {
  auto value = json_fields::read<T>(root.at(key).json(), "", key);
  if (!value) reject_fault(root, value.error().detail);
  return std::move(*value);
}

Observation read_observation(const Field& root) {
  constexpr int64_t kLastSecond = 253402300799;  // Of the year 9999.
  root.require_schema_version(kReportSchemaVersion);
  if (root.at("mode").text() != "doctor") {
    root.at("mode").reject("expected a report of `ferrings doctor --json`");
  }
  if (!root.find("host") || !root.find("capabilities")) {
    root.reject("this report holds no facts about its host; run `ferrings doctor --json` there");
  }
  Observation seen{.time = root.at("observedAtUnix").integer(0, kLastSecond),
                   .host = read_member<HostFacts>(root, "host"),
                   .capabilities = read_capabilities(root.at("capabilities")),
                   .experiments = read_member<Experiments>(root, "experiments")};
  auto facts = zcrx_facts_from_json(root.at("zcrx").at("facts").json());
  if (!facts) reject_fault(root, "zcrx." + facts.error().detail);
  seen.zcrx = std::move(*facts);
  return seen;
}

}  // namespace

Json host_json(const HostFacts& host) {
  return json_fields::write(host);
}

Json experiments_json(const Experiments& experiments) {
  return json_fields::write(experiments);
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
  return reports::json_text({{"step", json_fields::write(result)}}, true);
}

StepResult decode_step(std::string_view text) {
  StepResult result;
  const auto read = reports::visit_json(
      text, [&](const Field& root) { result = read_member<StepResult>(root, "step"); });
  if (!read) return failure("the probe's answer", EBADMSG, read.error());
  return result;
}

}  // namespace doctor
}  // namespace ferrings
