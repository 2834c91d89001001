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
  std::string signature;  // /proc/version_signature, on Ubuntu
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
};

// "exact", "floor" or "unknown".
std::string_view certainty_name(KernelBase::Certainty certainty);

// Who built a kernel, as policies and advisory files name them. The last is for any other.
inline constexpr std::array kKernelVendors{"amazon", "debian", "redhat",
                                           "suse",   "ubuntu", "upstream"};

// One of kKernelVendors.
std::string_view kernel_vendor(const KernelNames& names);

bool is_gvisor(const KernelNames& names);
KernelBase identify_kernel(const KernelNames& names);

}  // namespace ferrings
