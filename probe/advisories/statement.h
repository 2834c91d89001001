#pragma once

// What a vendor says about one advisory in one line of its kernels.

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ferrings/probe/advisories/kernel_version.h"
#include "ferrings/reports/json.h"

namespace ferrings {

struct VendorStatement {
  // Of two about the same kernels, the later one here counts: a fix ends a doubt, and a doubt
  // outweighs an all-clear.
  enum class Status : uint8_t { not_affected, investigating, affected, fixed };

  // Where one of these four is empty, it matches every kernel.
  std::string vendor;
  std::string release;  // "9" also matches 9.4.
  std::string flavour;
  std::optional<KernelVersion> branch;

  Status status = Status::affected;
  std::string fixed;   // The first package with the fix.
  std::string source;  // The vendor's record. Empty if a user wrote the statement.

  bool operator==(const VendorStatement&) const = default;
};

using StatementsById = std::map<std::string, std::vector<VendorStatement>>;

inline constexpr size_t kStatementsMax = 1000;  // About one advisory.

// Whether `left` counts rather than `right`, where both are about the same kernels.
bool outweighs(const VendorStatement& left, const VendorStatement& right);

// The one that counts for this kernel: a user's before a vendor's, then the most specific. Or null.
const VendorStatement* statement_for(std::span<const VendorStatement> statements,
                                     const VendorBuild& build);

// Whether the kernel is at least the package `fixed`. Absent if its names cannot tell.
std::optional<bool> has_fix(const VendorBuild& build, std::string_view fixed);

// For a vendor's version that stands alone, such as "6.8.0-52". Absent if it is not one.
std::optional<VendorStatement> statement_fixed_in(const std::string& version);

VendorStatement read_statement(const reports::Field& field);
reports::Json statement_json(const VendorStatement& statement);

}  // namespace ferrings
