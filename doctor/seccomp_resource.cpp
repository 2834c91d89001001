#include "ferrings/doctor/seccomp_resource.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <nlohmann/json.hpp>
#include <ranges>

#include "ferrings/doctor/seccomp_profile.h"
#include "ferrings/probe/kernel/names.h"
#include "ferrings/reports/text.h"

namespace ferrings::doctor {
namespace {

using reports::Field;
using reports::Json;

constexpr KernelSeries kFirstSeriesWithIoUring{5, 1};
constexpr int kSeccompErrnoMax = 4095;

// Docker's name, then libseccomp's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kSeccompArchitectures{{
    {"amd64", "SCMP_ARCH_X86_64"},
    {"arm64", "SCMP_ARCH_AARCH64"},
    {"ppc64le", "SCMP_ARCH_PPC64LE"},
    {"riscv64", "SCMP_ARCH_RISCV64"},
    {"s390x", "SCMP_ARCH_S390X"},
}};

// The values that the operator's schema admits.
constexpr std::array kResourceActions{
    "SCMP_ACT_KILL",  "SCMP_ACT_KILL_PROCESS", "SCMP_ACT_KILL_THREAD",
    "SCMP_ACT_TRAP",  "SCMP_ACT_ERRNO",        "SCMP_ACT_TRACE",
    "SCMP_ACT_ALLOW", "SCMP_ACT_LOG",          "SCMP_ACT_NOTIFY"};
constexpr std::array kResourceComparisons{"SCMP_CMP_NE",       "SCMP_CMP_LT", "SCMP_CMP_LE",
                                          "SCMP_CMP_EQ",       "SCMP_CMP_GE", "SCMP_CMP_GT",
                                          "SCMP_CMP_MASKED_EQ"};
constexpr std::array kResourceFlags{"SECCOMP_FILTER_FLAG_TSYNC", "SECCOMP_FILTER_FLAG_LOG",
                                    "SECCOMP_FILTER_FLAG_SPEC_ALLOW",
                                    "SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV"};
constexpr std::array kResourceArchitectures{
    "SCMP_ARCH_NATIVE",    "SCMP_ARCH_X86",     "SCMP_ARCH_X86_64",   "SCMP_ARCH_X32",
    "SCMP_ARCH_ARM",       "SCMP_ARCH_AARCH64", "SCMP_ARCH_MIPS",     "SCMP_ARCH_MIPS64",
    "SCMP_ARCH_MIPS64N32", "SCMP_ARCH_MIPSEL",  "SCMP_ARCH_MIPSEL64", "SCMP_ARCH_MIPSEL64N32",
    "SCMP_ARCH_PPC",       "SCMP_ARCH_PPC64",   "SCMP_ARCH_PPC64LE",  "SCMP_ARCH_S390",
    "SCMP_ARCH_S390X",     "SCMP_ARCH_PARISC",  "SCMP_ARCH_PARISC64", "SCMP_ARCH_RISCV64"};

constexpr std::string_view kLinuxCapabilities =
    "AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE "
    "DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN "
    "MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID "
    "SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE "
    "SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM";

std::vector<Field> items_at(const Field& object, std::string_view key,
                            size_t count_max = SIZE_MAX) {
  const auto list = object.find(key);
  return list ? list->items(count_max) : std::vector<Field>();
}

std::string admitted(const Field& value, std::span<const char* const> names) {
  return names[value.choice(names)];
}

// The schema's lists of names are sets, and the API server refuses a repeat.
void add_to_set(Json& set, const std::string& name) {
  if (std::find(set.begin(), set.end(), Json(name)) == set.end()) set.push_back(name);
}

bool reaches_kernel(const SeccompTarget& target, const Field& least) {
  const auto series = parse_kernel_series(least.text());
  if (!series) least.reject("expected a kernel as MAJOR.MINOR");
  if (target.kernel) return *target.kernel >= *series;
  if (*series > kFirstSeriesWithIoUring) {
    least.reject("this rule depends on the nodes' kernel: give it with --kernel");
  }
  return true;
}

// Whether each term of an "includes" or "excludes" is true of the target.
std::vector<bool> terms_of(const Field& rule, std::string_view key, const SeccompTarget& target) {
  std::vector<bool> terms;
  const auto condition = rule.find(key);
  if (!condition) return terms;
  condition->allow_only({"arches", "caps", "minKernel"});
  if (const auto arches = items_at(*condition, "arches"); !arches.empty()) {
    terms.push_back(std::ranges::any_of(
        arches, [&](const Field& arch) { return arch.text() == target.architecture; }));
  }
  for (const Field& capability : items_at(*condition, "caps")) {
    terms.push_back(std::ranges::count(target.capabilities, capability.text()) != 0);
  }
  if (const auto least = condition->find("minKernel"))
    terms.push_back(reaches_kernel(target, *least));
  return terms;
}

// Podman's profiles may name the error, and the name then wins over the number.
std::optional<int> errno_at(const Field& object, const std::string& name_key) {
  if (const std::string name = object.text_at(name_key); !name.empty()) {
    for (int code = 1; code <= kSeccompErrnoMax; ++code) {
      if (name == errno_name(code) || name == std::to_string(code)) return code;
    }
    object.at(name_key).reject("expected an error's name, such as EPERM");
  }
  const auto number = object.find(name_key + "Ret");
  if (!number) return std::nullopt;
  return static_cast<int>(number->natural(kSeccompErrnoMax));
}

Json resource_argument(const Field& argument) {
  argument.allow_only({"index", "op", "value", "valueTwo"});
  Json kept{{"index", argument.at("index").natural(5)},
            {"op", admitted(argument.at("op"), kResourceComparisons)}};
  for (const char* key : {"value", "valueTwo"}) {
    // Kubernetes has no unsigned 64-bit numbers.
    if (const auto value = argument.find(key)) kept[key] = value->natural(INT64_MAX);
  }
  return kept;
}

Json resource_rule(const Field& rule) {
  Json kept{{"names", Json::array()}, {"action", admitted(rule.at("action"), kResourceActions)}};
  std::vector<std::string> calls = calls_of_rule(rule);
  std::ranges::sort(calls);
  calls.erase(std::ranges::unique(calls).begin(), calls.end());
  kept["names"] = calls;
  if (const auto code = errno_at(rule, "errno")) {
    if (*code == 0 && kept["action"] == "SCMP_ACT_ERRNO") {
      rule.reject("the operator drops an errnoRet of 0, so the call would fail with EPERM");
    }
    if (*code != 0) kept["errnoRet"] = *code;
  }
  for (const Field& argument : items_at(rule, "args", 6)) {
    kept["args"].push_back(resource_argument(argument));
  }
  return kept;
}

Json resource_architectures(const Field& root, const SeccompTarget& target) {
  std::vector<Field> names = items_at(root, "architectures");
  const auto map = items_at(root, "archMap");
  if (!names.empty() && !map.empty()) root.at("archMap").reject("cannot go with \"architectures\"");
  for (const Field& entry : map) {
    const std::string name = entry.at("architecture").text();
    const std::pair<std::string_view, std::string_view> pair{target.architecture, name};
    if (std::ranges::count(kSeccompArchitectures, pair) == 0) continue;
    names = items_at(entry, "subArchitectures");
    names.insert(names.begin(), entry.at("architecture"));
    break;
  }
  Json set = Json::array();
  for (const Field& name : names) add_to_set(set, admitted(name, kResourceArchitectures));
  return set;
}

std::string describe_target(const SeccompTarget& target) {
  return fmt::format(
      "{} with {}{}", target.architecture,
      target.capabilities.empty() ? "no capabilities" : reports::joined(target.capabilities, ", "),
      target.kernel ? fmt::format(" on Linux {}.{}", (*target.kernel)[0], (*target.kernel)[1])
                    : "");
}

struct SettledRules {
  Json rules = Json::array();
  size_t conditional = 0;
  size_t left_out = 0;
};

SettledRules settle_rules(const Field& root, const SeccompTarget& target) {
  SettledRules settled;
  for (const Field& rule : items_at(root, "syscalls")) {
    // An unknown key could be a condition.
    rule.allow_only({"name", "names", "action", "args", "errno", "errnoRet", "includes", "excludes",
                     "comment"});
    if (rule.find("name") && rule.find("names")) rule.at("name").reject("cannot go with \"names\"");
    const auto includes = terms_of(rule, "includes", target);
    const auto excludes = terms_of(rule, "excludes", target);
    if (!includes.empty() || !excludes.empty()) ++settled.conditional;
    if (std::count(includes.begin(), includes.end(), false) != 0 ||
        std::count(excludes.begin(), excludes.end(), true) != 0) {
      ++settled.left_out;
    } else if (Json kept = resource_rule(rule); !kept["names"].empty()) {
      settled.rules.push_back(std::move(kept));
    }
  }
  return settled;
}

// All of the resource's "spec" but the rules.
Json resource_settings(const Field& root, const SeccompTarget& target) {
  root.allow_only({"defaultAction", "defaultErrno", "defaultErrnoRet", "architectures", "archMap",
                   "flags", "listenerPath", "listenerMetadata", "syscalls"});
  Json spec{{"defaultAction", admitted(root.at("defaultAction"), kResourceActions)}};
  if (Json set = resource_architectures(root, target); !set.empty())
    spec["architectures"] = std::move(set);
  for (const Field& flag : items_at(root, "flags"))
    add_to_set(spec["flags"], admitted(flag, kResourceFlags));
  for (const char* key : {"listenerPath", "listenerMetadata"}) {
    if (const std::string text = root.text_at(key); !text.empty()) spec[key] = text;
  }
  return spec;
}

}  // namespace

std::vector<std::string> seccomp_architectures() {
  std::vector<std::string> names;
  for (const std::string_view name : std::views::keys(kSeccompArchitectures))
    names.emplace_back(name);
  return names;
}

reports::Parsed<std::string> parse_linux_capability(std::string_view name) {
  if (name.starts_with("CAP_")) name.remove_prefix(4);
  std::vector<std::string> known;
  for (const auto word : std::views::split(kLinuxCapabilities, ' '))
    known.emplace_back(word.begin(), word.end());
  if (std::ranges::count(known, name) != 0) return fmt::format("CAP_{}", name);
  return std::unexpected(reports::unknown_name("capability", name, known));
}

std::optional<KernelSeries> parse_kernel_series(std::string_view text) {
  const auto read = [](std::string_view digits, unsigned& number) {
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return error == std::errc() && end == digits.data() + digits.size();
  };
  const size_t dot = text.find('.');
  KernelSeries series{};
  if (dot == std::string_view::npos || !read(text.substr(0, dot), series[0]) ||
      !read(text.substr(dot + 1), series[1])) {
    return std::nullopt;
  }
  return series;
}

// A subdomain, as in RFC 1123.
bool is_resource_name(std::string_view name) {
  const auto is_label = [](auto part) {
    const std::string_view label(part.begin(), part.end());
    return !label.empty() && !label.starts_with('-') && !label.ends_with('-') &&
           label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") ==
               std::string_view::npos;
  };
  return !name.empty() && name.size() <= 253 &&
         std::ranges::all_of(std::views::split(name, '.'), is_label);
}

reports::Parsed<SeccompResource> seccomp_resource(std::string_view profile, const std::string& name,
                                                  const SeccompTarget& target, bool compact) {
  return reports::read_json(profile, [&](const Field& root) {
    // First, since a file of another kind is better told by what it lacks.
    const bool refuses_with_errno = root.at("defaultAction").text() == "SCMP_ACT_ERRNO";
    Json spec = resource_settings(root, target);
    SettledRules settled = settle_rules(root, target);
    spec["syscalls"] = std::move(settled.rules);

    SeccompResource result;
    Json metadata{{"name", name}};
    if (settled.conditional > 0 || !items_at(root, "archMap").empty()) {
      metadata["annotations"]["ferrings/settled-for"] = describe_target(target);
      result.notes.push_back(fmt::format(
          "the resource cannot hold conditions, so it is only for {} (see --arch and --caps); "
          "conditional rules kept: {}, left out: {}",
          describe_target(target), settled.conditional - settled.left_out, settled.left_out));
    }
    if (const auto code = errno_at(root, "defaultErrno");
        refuses_with_errno && code && *code != EPERM) {
      result.notes.push_back(
          fmt::format("the resource has no defaultErrnoRet, so calls that no rule names fail with "
                      "EPERM, not {}",
                      errno_name(*code)));
    }
    const Json resource{{"apiVersion", "security-profiles-operator.x-k8s.io/v1"},
                        {"kind", "SeccompProfile"},
                        {"metadata", std::move(metadata)},
                        {"spec", with_io_uring(Field(spec, ""))}};
    result.text = reports::json_text(resource, compact);
    return result;
  });
}

}  // namespace ferrings::doctor
