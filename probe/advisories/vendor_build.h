#pragma once

// Which of a vendor's packages a kernel is, and how vendors name their versions.

#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "ferrings/probe/advisories/kernel_version.h"

namespace ferrings {

VendorBuild identify_build(const KernelNames& names);

// Such as "Red Hat", for one of kKernelVendors. Otherwise "the vendor".
std::string_view vendor_title(std::string_view vendor);
// What to import for this vendor. Empty if it publishes nothing that we read.
std::string_view vendor_feed(std::string_view vendor);

// The upstream branch of a package's version: 6.8 for "6.8.0-52.53". Absent unless the text is one.
std::optional<KernelVersion> package_branch(std::string_view version);
// The vendor's release that a package's version names, as VendorBuild::release spells it.
std::string package_release(std::string_view vendor, std::string_view version);

std::strong_ordering compare_packages(std::string_view vendor, std::string_view left,
                                      std::string_view right);

}  // namespace ferrings
