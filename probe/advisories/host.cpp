#include "ferrings/probe/advisories/host.h"

#include <sys/utsname.h>

#include <cstdlib>
#include <ranges>

#include "ferrings/probe/kernel/file.h"
#include "ferrings/reports/text.h"

namespace ferrings {
namespace {

constexpr const char* kAdvisoriesVariable = "FERRINGS_ADVISORIES";

std::string_view environment_text(const char* name) {
  const char* setting = std::getenv(name);
  return setting != nullptr ? setting : "";
}

std::string read_signature(const std::string& root) {
  if (auto signature = read_setting(root + "/proc/version_signature")) return std::move(*signature);
  const std::string banner = read_setting(root + "/proc/version").value_or("");
  return std::string(banner.contains(kCosCompiler) ? kCosCompiler : "");
}

}  // namespace

KernelNames read_kernel_names(const std::string& root) {
  utsname names{};
  uname(&names);
  // /proc keeps the true release when a personality such as --uname-2.6 disguises uname's.
  return {.release = read_setting(root + "/proc/sys/kernel/osrelease").value_or(names.release),
          .build = read_setting(root + "/proc/sys/kernel/version").value_or(names.version),
          .signature = read_signature(root)};
}

AcceptedRisk zcrx_risk_accepted() {
  const std::string_view value = environment_text("FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK");
  AcceptedRisk risk{.all = value == "1" || value == "true" || value == "TRUE" || value == "yes" ||
                           value == "YES"};
  for (const auto id : std::views::split(value, ',')) {
    risk.ids.emplace_back(reports::trimmed({id.begin(), id.end()}));
  }
  return risk;
}

std::string host_advisories_path() {
  const std::string_view named = environment_text(kAdvisoriesVariable);
  return std::string(named.empty() ? kHostAdvisoriesPath : named);
}

Result<AdvisoryFile> host_advisories() {
  const std::string path = host_advisories_path();
  const auto broken = [&](const std::string& cause) {
    return failure(kAdvisoriesVariable, 0, reports::printable(path) + ": " + cause);
  };
  const auto bytes = read_file(path, reports::kFileBytesMax);
  if (!bytes) {
    const int code = bytes.error().code;
    if (code == ENOENT && environment_text(kAdvisoriesVariable).empty()) {
      return built_in_advisories();
    }
    return broken(code == EFBIG ? "larger than 16 MiB" : bytes.error().message());
  }
  auto own = parse_advisory_file(*bytes);
  if (!own) return broken(own.error());
  return with_built_in_advisories(std::move(*own));
}

ZcrxAdvisories host_zcrx_advisories(const Result<AdvisoryFile>& file) {
  if (!file) return {.blocking = {file.error().message()}, .fix = "repair the advisory file"};
  return zcrx_advisories(assess_advisories(*file, identify_kernel(read_kernel_names())),
                         zcrx_risk_accepted());
}

void note_host_advisories(Capabilities& capabilities) {
  if (const auto file = host_advisories()) {
    note_advisories(capabilities, assess_advisories(*file, identify_kernel(read_kernel_names())));
  } else {
    capabilities.advisories_read = std::unexpected(file.error());
  }
}

}  // namespace ferrings
