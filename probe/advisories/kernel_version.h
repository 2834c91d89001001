#pragma once

// Which upstream release a kernel is, as far as its names tell. Only advisories depend on this:
// features are always tried.

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ferrings {

struct KernelVersion {
  static constexpr uint32_t kFinal = UINT32_MAX;

  uint32_t major = 0;
  uint32_t minor = 0;
  uint32_t patch = 0;
  uint32_t candidate = kFinal;  // The N of -rcN, which sorts before the release.

  // Exactly "6.1", "6.1.175" or "7.4-rc1".
  static std::optional<KernelVersion> parse(std::string_view text);

  [[nodiscard]] bool is_candidate() const { return candidate != kFinal; }
  // The .0 release of this version's branch.
  [[nodiscard]] KernelVersion series() const { return {major, minor}; }
  [[nodiscard]] std::string to_string() const;
  auto operator<=>(const KernelVersion&) const = default;
};

// What a running kernel calls itself. A distribution's files describe the container instead.
struct KernelNames {
  std::string release;    // uname -r
  std::string build;      // uname -v
  std::string signature;  // /proc/version_signature on Ubuntu, and kCosCompiler on COS.
};

// Container-Optimized OS has upstream's release names. Only its compiler, in /proc/version,
// differs.
inline constexpr std::string_view kCosCompiler = "Chromium OS";

// A kernel as its vendor's advisories name it. What its names do not tell is empty.
struct VendorBuild {
  std::string vendor;   // One of kKernelVendors, but empty for "upstream".
  std::string release;  // "9.4", "15.6" or "2023". For Ubuntu and Debian, that of a backport.
  std::string flavour;  // Such as "generic", "aws", "default" or "rt".
  std::string version;  // The package's, or its start.
  std::string abi;      // The "6.1.0-59" of a release that hides the patch level.
  KernelVersion branch;
};

struct KernelBase {
  enum class Certainty : uint8_t {
    exact,
    floor,    // The vendor has added later fixes, and does not say which.
    unknown,  // `version` means nothing.
  };

  Certainty certainty = Certainty::unknown;
  KernelVersion version;
  std::string reason;  // Where the version came from, or why there is none.
  VendorBuild build;
};

// "exact", "floor" or "unknown".
std::string_view certainty_name(KernelBase::Certainty certainty);

// Who built a kernel, as policies and advisory files name them. The last is for any other.
inline constexpr std::array kKernelVendors{"amazon", "debian", "google", "oracle",
                                           "redhat", "suse",   "ubuntu", "upstream"};

// One of kKernelVendors.
std::string_view kernel_vendor(const KernelNames& names);

// The branch that a release starts with. Absent if it is not a Linux version.
std::optional<KernelVersion> release_branch(std::string_view release);

bool is_gvisor(const KernelNames& names);
KernelBase identify_kernel(const KernelNames& names);

}  // namespace ferrings
