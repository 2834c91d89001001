// A libFuzzer target for kernel names. Its input is up to three lines: uname -r, uname -v and
// /proc/version_signature.

#include <algorithm>

#include "ferrings/probe/advisories/advisories.h"
#include "ferrings/reports/test/fuzzing.h"

namespace ferrings {
namespace {

using fuzzing::require;
using Certainty = KernelBase::Certainty;

std::string take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return std::string(line);
}

void check_version(const std::string& text) {
  const auto version = KernelVersion::parse(text);
  if (!version) return;
  require(KernelVersion::parse(version->to_string()) == version, "a version reads back");
  require(version->is_candidate() == text.contains("-rc"), "only -rc makes a candidate");
  const KernelBase base = identify_kernel({.release = text});
  require(base.certainty == Certainty::unknown || base.version == *version,
          "an upstream release is its own base");
}

void check_series(const std::string& release, const KernelVersion& version) {
  char* dot = nullptr;
  const auto major = std::strtoull(release.c_str(), &dot, 10);
  require(
      *dot == '.' && major == version.major && std::strtoull(dot + 1, nullptr, 10) == version.minor,
      "the base is on the branch that the release names");
}

void check_assessments(const KernelBase& base) {
  const auto assess = [](const KernelBase& kernel) {
    return assess_advisories(built_in_advisories(), kernel);
  };
  const std::vector<Assessment> found = assess(base);
  const std::vector<Assessment> if_exact = assess({Certainty::exact, base.version});
  for (size_t index = 0; index < found.size(); ++index) {
    const Assessment& assessment = found[index];
    if (assessment.exposure == Exposure::not_affected) {
      require(base.certainty != Certainty::unknown, "an unknown kernel is never called safe");
      require(if_exact[index].exposure == Exposure::not_affected, "doubt never clears a kernel",
              assessment.message());
    } else if (!assessment.fixed_in.empty()) {
      require(base.build.vendor.empty(), "a vendor's kernel is never sent to an upstream release");
      require(KernelVersion::parse(assessment.fixed_in) > base.version,
              "the fix to upgrade to is a later release", assessment.message());
    }
  }
}

void check(std::string_view input) {
  const KernelNames names{take_line(input), take_line(input), take_line(input)};
  check_version(names.release);
  const KernelBase base = identify_kernel(names);
  require(!base.reason.empty(), "a base says where it came from");
  if (base.certainty != Certainty::unknown) check_series(names.release, base.version);
  check_assessments(base);
}

}  // namespace
}  // namespace ferrings

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ferrings::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
