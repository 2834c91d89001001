#pragma once

// How the two package managers order versions.

#include <compare>
#include <string_view>

namespace ferrings {

// Each takes VERSION or VERSION-RELEASE. There is no epoch, since a kernel never shows its own.
std::strong_ordering compare_as_dpkg(std::string_view left, std::string_view right);
std::strong_ordering compare_as_rpm(std::string_view left, std::string_view right);

}  // namespace ferrings
