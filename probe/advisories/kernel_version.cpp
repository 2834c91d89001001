#include "ferrings/probe/advisories/kernel_version.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "ferrings/probe/advisories/vendor_build.h"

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

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.contains(part); });
}

// Such as Alibaba's or openEuler's. Fedora, Mageia and ELRepo package upstream's releases.
bool is_enterprise_rpm(std::string_view release) {
  return contains_any(release, {".x86_64", ".aarch64", ".ppc64le", ".s390x", ".loongarch64"}) &&
         !contains_any(release, {".fc", ".mga", ".elrepo"});
}

KernelBase upstream_base(const KernelNames& names, std::string_view vendor) {
  constexpr uint32_t kFirstDisguisedPatch = 40;
  if (is_gvisor(names)) return {.reason = "gVisor hides the host's kernel"};
  const auto release = read_release(names.release);
  if (!release) return {.reason = "the release is not a Linux version"};
  const KernelVersion& version = release->version;
  if (version.series() == KernelVersion{2, 6} && version.patch >= kFirstDisguisedPatch) {
    return {.reason = "the release is disguised, as by setarch --uname-2.6"};
  }
  if (vendor == "redhat" || vendor == "suse" || vendor == "oracle") {
    return {.reason = fmt::format("{} backports features and fixes without changing the version",
                                  vendor_title(vendor))};
  }
  if (vendor == "amazon" || vendor == "google") {
    return {Certainty::floor, version,
            fmt::format("from the release; {} adds later fixes", vendor_title(vendor))};
  }
  if (is_enterprise_rpm(names.release)) {
    return {.reason = "its vendor may backport features and fixes without changing the version"};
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
  // Proxmox, Azure Linux, Photon OS and WSL.
  if (vendor == "ubuntu" ||
      contains_any(release->suffix, {"-pve", ".azl", ".cm2", ".ph", "-microsoft"})) {
    return {Certainty::floor, version, "from the release; its vendor adds later fixes"};
  }
  return {Certainty::exact, version, "from the release"};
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
  const auto* found = std::ranges::find(kKernelVendors, identify_build(names).vendor);
  return found != kKernelVendors.end() ? *found : kKernelVendors.back();
}

std::optional<KernelVersion> release_branch(std::string_view release) {
  const auto parts = split_release(release);
  return parts ? std::optional(parts->version.series()) : std::nullopt;
}

bool is_gvisor(const KernelNames& names) {
  return names.release.contains("gvisor") || names.build == "#1 SMP Sun Jan 10 15:06:54 PST 2016";
}

KernelBase identify_kernel(const KernelNames& names) {
  VendorBuild build = identify_build(names);
  KernelBase base = upstream_base(names, build.vendor);
  base.build = std::move(build);
  return base;
}

}  // namespace ferrings
