#include "ferrings/probe/advisories/kernel_version.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace ferrings {
namespace {

using Certainty = KernelBase::Certainty;

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<uint32_t> take_number(std::string_view& text) {
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc()) return std::nullopt;
  text = {end, text.end()};
  return value;
}

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

struct Release {
  KernelVersion version;
  bool has_patch = false;
  std::string_view suffix;
};

std::optional<Release> split_release(std::string_view text) {
  const auto major = take_number(text);
  const auto minor = major && take(text, ".") ? take_number(text) : std::nullopt;
  if (!minor) return std::nullopt;
  Release release{.version = {*major, *minor}};
  if (take(text, ".")) {
    const auto patch = take_number(text);
    if (!patch) return std::nullopt;
    release.version.patch = *patch;
    release.has_patch = true;
  }
  release.suffix = text;
  return release;
}

// Upstream writes -rc2, Debian ~rc2, Fedora -0.rc4. and Ubuntu's mainline builds -061900rc5.
uint32_t candidate_in(std::string_view suffix) {
  suffix.remove_prefix(std::min(suffix.find_first_not_of("-~._0123456789"), suffix.size()));
  const auto number = take(suffix, "rc") ? take_number(suffix) : std::nullopt;
  return number.value_or(KernelVersion::kFinal);
}

std::optional<Release> read_release(std::string_view text) {
  auto release = split_release(text);
  if (release) release->version.candidate = candidate_in(release->suffix);
  return release;
}

bool is_red_hat(const Release& release) {
  const size_t at = release.suffix.find(".el");
  // ELRepo builds upstream kernels for the same distributions.
  return at != std::string_view::npos && at + 3 < release.suffix.size() &&
         is_digit(release.suffix[at + 3]) && !release.suffix.contains("elrepo");
}

// As in -150600.23.25-default or -24.75-default. Tumbleweed, which is upstream's, has -1-default.
bool is_suse(std::string_view suffix) {
  constexpr std::array kFlavours{"-default", "-azure", "-rt", "-64kb", "-kvmsmall", "-preempt"};
  const bool flavoured =
      std::ranges::any_of(kFlavours, [&](const char* name) { return suffix.ends_with(name); });
  if (flavoured && suffix.starts_with("-lp1")) return true;
  const auto build = take(suffix, "-") ? take_number(suffix) : std::nullopt;
  return flavoured && build.value_or(0) > 1 && suffix.starts_with('.');
}

// Debian and Ubuntu keep ".0" and count their own builds after it; some leave the patch level out.
bool hides_patch_level(const Release& release) {
  const std::string_view suffix = release.suffix;
  if (release.version.is_candidate() || release.version.patch != 0 || suffix.empty()) return false;
  if (!release.has_patch) return true;
  return suffix.size() > 1 && suffix[0] == '-' && is_digit(suffix[1]) && !suffix.contains(".fc");
}

// The version that follows `marker`, if it is of the branch that the kernel's release names.
std::optional<KernelVersion> version_after(std::string_view text, std::string_view marker,
                                           const Release& release) {
  const size_t at = text.rfind(marker);
  if (at == std::string_view::npos) return std::nullopt;
  const auto found = read_release(text.substr(at + marker.size()));
  if (!found || found->version.series() != release.version.series()) return std::nullopt;
  return found->version;
}

}  // namespace

std::optional<KernelVersion> KernelVersion::parse(std::string_view text) {
  auto release = split_release(text);
  if (!release) return std::nullopt;
  if (take(release->suffix, "-rc")) {
    const auto number = take_number(release->suffix);
    if (!number || *number == kFinal) return std::nullopt;
    release->version.candidate = *number;
  }
  if (!release->suffix.empty()) return std::nullopt;
  return release->version;
}

std::string KernelVersion::to_string() const {
  const std::string number = fmt::format("{}.{}.{}", major, minor, patch);
  return is_candidate() ? fmt::format("{}-rc{}", number, candidate) : number;
}

std::string_view certainty_name(KernelBase::Certainty certainty) {
  return certainty == Certainty::exact   ? "exact"
         : certainty == Certainty::floor ? "floor"
                                         : "unknown";
}

std::string_view kernel_vendor(const KernelNames& names) {
  const auto release = read_release(names.release);
  if (!release) return "upstream";
  if (is_red_hat(*release)) return "redhat";
  if (is_suse(release->suffix)) return "suse";
  if (release->suffix.contains(".amzn")) return "amazon";
  if (names.signature.starts_with("Ubuntu ") || names.build.contains("-Ubuntu ")) return "ubuntu";
  return names.build.contains(" Debian ") ? "debian" : "upstream";
}

bool is_gvisor(const KernelNames& names) {
  return names.release.contains("gvisor") || names.build == "#1 SMP Sun Jan 10 15:06:54 PST 2016";
}

KernelBase identify_kernel(const KernelNames& names) {
  constexpr uint32_t kFirstDisguisedPatch = 40;
  if (is_gvisor(names)) return {.reason = "gVisor hides the host's kernel"};
  const auto release = read_release(names.release);
  if (!release) return {.reason = "the release is not a Linux version"};
  const KernelVersion& version = release->version;
  if (version.series() == KernelVersion{2, 6} && version.patch >= kFirstDisguisedPatch) {
    return {.reason = "the release is disguised, as by setarch --uname-2.6"};
  }
  if (is_red_hat(*release)) {
    return {.reason = "RHEL kernels backport features and fixes without changing their version"};
  }
  if (is_suse(release->suffix)) {
    return {.reason = "SUSE kernels backport features and fixes without changing their version"};
  }
  if (const auto base = version_after(names.signature, " ", *release)) {
    return {Certainty::floor, *base, "from /proc/version_signature; Ubuntu adds later fixes"};
  }
  if (const auto base = version_after(names.build, " Debian ", *release)) {
    return {Certainty::exact, *base, "from Debian's package version in uname -v"};
  }
  if (hides_patch_level(*release)) {
    return {Certainty::floor, version, "the vendor's release hides the patch level"};
  }
  return {Certainty::exact, version, "from the release"};
}

}  // namespace ferrings
