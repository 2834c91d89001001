#include "ferrings/probe/advisories/vendor_build.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ferrings/probe/advisories/package_version.h"

namespace ferrings {
namespace {

using std::string_view;

constexpr size_t kCodeDigits = 6;  // Of SUSE's code streams, such as 150600.

struct VendorTraits {
  string_view name;
  string_view title;
  string_view feed;
  bool uses_rpm = false;
};

constexpr std::array kVendorTraits{
    VendorTraits{"amazon", "Amazon", "updateinfo.xml", true},
    VendorTraits{"debian", "Debian", "security tracker JSON"},
    VendorTraits{"google", "Google", ""},
    VendorTraits{"oracle", "Oracle", "", true},
    VendorTraits{"redhat", "Red Hat", "CSAF VEX files", true},
    VendorTraits{"suse", "SUSE", "CSAF VEX files", true},
    VendorTraits{"ubuntu", "Ubuntu", "OSV records"},
};

VendorTraits vendor_traits(string_view vendor) {
  const auto* found = std::ranges::find(kVendorTraits, vendor, &VendorTraits::name);
  return found != kVendorTraits.end() ? *found : VendorTraits{.title = "the vendor"};
}

string_view text_after(string_view text, string_view marker) {
  const size_t at = text.find(marker);
  return at == string_view::npos ? string_view() : text.substr(at + marker.size());
}

string_view text_before(string_view text, string_view marker) {
  return text.substr(0, text.find(marker));
}

string_view leading(string_view text, string_view letters = "0123456789") {
  return text.substr(0, text.find_first_not_of(letters));
}

// "6.8.0-52-generic-64k" is "6.8.0", "52" and "generic-64k".
struct ReleaseParts {
  explicit ReleaseParts(string_view release)
      : number(text_before(release, "-")),
        build(text_before(text_after(release, "-"), "-")),
        flavour(text_after(text_after(release, "-"), "-")) {}

  [[nodiscard]] bool counts_builds() const { return !leading(build).empty(); }
  [[nodiscard]] bool hides_patch() const { return number.ends_with(".0") && counts_builds(); }
  [[nodiscard]] std::string version() const { return fmt::format("{}-{}", number, build); }

  string_view number;
  string_view build;
  string_view flavour;
};

template <size_t Count>
bool is_among(string_view name, const std::array<string_view, Count>& names) {
  return std::ranges::find(names, name) != names.end();
}

// As in -150600.23.25-default or -24.75-default. Tumbleweed, which is upstream's, has -1-default.
bool is_suse_release(const ReleaseParts& parts) {
  constexpr auto kFlavours =
      std::to_array<string_view>({"default", "azure", "rt", "64kb", "kvmsmall", "preempt"});
  // Others, such as Cray, rebuild it under flavours of their own.
  if (leading(parts.build).size() == kCodeDigits && parts.build.starts_with("15")) return true;
  if (!is_among(parts.flavour, kFlavours)) return false;
  if (parts.build.starts_with("lp1")) return true;
  const string_view first = leading(parts.build);
  if (first.empty() || first == "0" || first == "1") return false;
  return parts.build.contains('.') || (parts.hides_patch() && parts.flavour == "default");
}

bool is_ubuntu_release(const ReleaseParts& parts) {
  constexpr auto kFlavours =
      std::to_array<string_view>({"generic", "lowlatency", "aws", "azure", "fips", "gcp", "gke",
                                  "ibm", "kvm", "nvidia", "oem", "oracle", "raspi", "realtime"});
  // The real-time kernel of 24.04 is 6.8.1-1015-realtime.
  if (parts.flavour == "realtime" && leading(parts.build).size() == 4) return true;
  return parts.hides_patch() && is_among(text_before(parts.flavour, "-"), kFlavours);
}

bool is_debian_release(const ReleaseParts& parts) {
  return parts.number.contains("+deb") || parts.number.contains("+bpo") ||
         (parts.hides_patch() &&
          (parts.flavour.ends_with("amd64") || parts.flavour.ends_with("arm64")));
}

string_view vendor_named_by(const KernelNames& names) {
  const string_view release = names.release;
  const ReleaseParts parts(release);
  // ELRepo builds upstream kernels for the same distributions.
  if (!leading(text_after(release, ".el")).empty() && !release.contains("elrepo")) {
    return release.contains("uek") ? "oracle" : "redhat";
  }
  if (release.contains(".amzn")) return "amazon";
  if (is_suse_release(parts)) return "suse";
  // Ubuntu's mainline builds, such as -061900rc5-generic, are upstream's sources.
  if (parts.build.starts_with('0') && parts.build.size() >= 6) return "";
  if (names.signature.starts_with("Ubuntu ") || names.build.contains("-Ubuntu ")) return "ubuntu";
  if (names.build.contains(" Debian ")) return "debian";
  if (names.signature.contains(kCosCompiler)) return "google";
  if (is_ubuntu_release(parts)) return "ubuntu";
  return is_debian_release(parts) ? "debian" : "";
}

void describe_rpm(VendorBuild& build, string_view release) {
  build.flavour = release.contains(".rt") || release.contains("+rt") ? "rt" : "default";
  string_view version = text_before(release, "+");
  for (const string_view machine : {".x86_64", ".aarch64", ".ppc64le", ".s390x"}) {
    version = text_before(version, machine);
  }
  build.version = version;
}

void describe_ubuntu(VendorBuild& build, const KernelNames& names, const ReleaseParts& parts) {
  // These are built from the same sources as the flavour without the ending.
  build.flavour = text_before(text_before(parts.flavour, "-64k"), "-lpae");
  const std::string signed_version = ReleaseParts(text_after(names.signature, "Ubuntu ")).version();
  const string_view upload = text_after(text_before(names.build, "-Ubuntu "), "#");
  // RISC-V kernels are called generic too, but have a package of their own, uploaded as #105.1.
  if (build.flavour == "generic" && text_before(upload, "~").contains('.')) build.flavour = "riscv";
  if (!parts.counts_builds()) return;
  build.version = build.abi = parts.version();
  if (signed_version.starts_with(build.version + ".")) {
    build.version = text_before(signed_version, " ");
  } else if (names.build.contains("-Ubuntu ") && !upload.empty()) {
    build.version += fmt::format(".{}", upload);
  }
}

// 150600.23.25 is of 15 SP6. Before that scheme, the first number told the code streams apart.
std::string suse_release(string_view build) {
  const string_view first = leading(build);
  if (first.size() == kCodeDigits) {
    return fmt::format("{}.{}", first.substr(0, 2),
                       first[2] == '0' ? first.substr(3, 1) : first.substr(2, 2));
  }
  return std::string(std::ranges::count(build, '.') > 1 ? text_before(build, ".") : "micro");
}

}  // namespace

VendorBuild identify_build(const KernelNames& names) {
  const auto branch = release_branch(names.release);
  if (!branch || is_gvisor(names)) return {};
  const ReleaseParts parts(names.release);
  VendorBuild build{.vendor = std::string(vendor_named_by(names)), .branch = *branch};
  if (parts.hides_patch()) build.abi = parts.version();
  build.version = build.abi;
  if (build.vendor == "ubuntu") {
    describe_ubuntu(build, names, parts);
  } else if (build.vendor == "debian") {
    build.version = text_before(text_after(names.build, " Debian "), " ");
    if (package_branch(build.version) != branch) {
      build.version = parts.hides_patch() ? "" : text_before(parts.number, "+");
    }
  } else if (build.vendor == "suse") {
    build.flavour = parts.flavour;
    build.version = parts.version();
    // The package's version has one more number, which counts rebuilds.
    build.release = package_release(build.vendor, build.version + ".1");
    return build;
  } else if (build.vendor == "google") {
    build.version = text_before(parts.number, "+");
  } else if (!build.vendor.empty()) {
    describe_rpm(build, names.release);
  }
  build.release = package_release(build.vendor, build.version);
  return build;
}

std::string_view vendor_title(std::string_view vendor) {
  return vendor_traits(vendor).title;
}

std::string_view vendor_feed(std::string_view vendor) {
  return vendor_traits(vendor).feed;
}

std::optional<KernelVersion> package_branch(std::string_view version) {
  constexpr size_t kVersionBytesMax = 100;
  constexpr string_view kLetters =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.+-~^_";
  if (version.size() > kVersionBytesMax || leading(version, kLetters) != version) return {};
  return release_branch(version);
}

std::string package_release(std::string_view vendor, std::string_view version) {
  if (vendor == "suse") return suse_release(ReleaseParts(version).build);
  if (vendor == "amazon") return std::string(leading(text_after(version, ".amzn")));
  if (vendor == "debian") return std::string(leading(text_after(version, "~deb")));
  if (vendor == "ubuntu")
    return std::string(text_after(version, "~").substr(0, sizeof "24.04" - 1));
  std::string release(leading(text_after(version, ".el"), "0123456789_"));
  std::ranges::replace(release, '_', '.');
  return release;
}

std::strong_ordering compare_packages(std::string_view vendor, std::string_view left,
                                      std::string_view right) {
  return vendor_traits(vendor).uses_rpm ? compare_as_rpm(left, right)
                                        : compare_as_dpkg(left, right);
}

}  // namespace ferrings
