#pragma once

// Kernel advisories as data, and the pure judgement of one kernel against them.

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ferrings/probe/advisories/kernel_version.h"
#include "ferrings/probe/advisories/statement.h"
#include "ferrings/probe/capabilities.h"
#include "ferrings/probe/nic/readiness.h"
#include "ferrings/reports/json.h"

namespace ferrings {

// From `introduced` up to, but without, `fixed`.
struct VersionRange {
  KernelVersion introduced;
  std::optional<KernelVersion> fixed;  // Absent while there is no fix.
  bool operator==(const VersionRange&) const = default;
};

inline constexpr size_t kRangesMax = 100;  // Of one advisory.

// Keys that mean nothing to ferrings, each with its value as JSON. An import writes them back.
using OwnKeys = std::vector<std::pair<std::string, std::string>>;

struct Advisory {
  std::string id;
  std::string title;
  std::string component;
  bool zcrx = false;               // Otherwise it is on the default path.
  std::string condition;           // What it takes that ferrings never does; empty for none.
  std::optional<Feature> feature;  // Switching this off avoids it.
  std::optional<double> cvss;
  // Release candidates lie on the mainline, outside the stable ranges.
  std::optional<KernelVersion> introduced_mainline;
  std::optional<KernelVersion> fixed_mainline;
  std::vector<VersionRange> ranges;
  bool pinned = false;  // An import leaves the record exactly as it is.
  std::string note;
  std::vector<std::string> sources;
  OwnKeys own_keys;

  bool operator==(const Advisory&) const = default;
};

struct AdvisoryFile {
  std::string compiled;  // YYYY-MM-DD
  std::string coverage;
  std::vector<Advisory> advisories;
  StatementsById statements;
  std::set<std::string> withdrawn;  // Built-in advisories that no longer count.
  OwnKeys own_keys;
};

reports::Parsed<AdvisoryFile> parse_advisory_file(std::string_view bytes);
std::string advisory_file_text(const AdvisoryFile& file);
const AdvisoryFile& built_in_advisories();
// `own` adds to the built-in advisories, and replaces or withdraws one only by its id.
AdvisoryFile with_built_in_advisories(AdvisoryFile own);

// The finding advisory.vendor-data has this name, so no advisory may.
inline constexpr std::string_view kVendorDataName = "vendor-data";

enum class Exposure : uint8_t { not_affected, affected, unknown };

// "not-affected", "affected" or "unknown".
std::string_view exposure_name(Exposure exposure);

struct Assessment {
  const Advisory* advisory = nullptr;  // Borrowed from the file.
  Exposure exposure = Exposure::unknown;
  std::string reason;
  // Whose word it rests on: "upstream", a vendor, or "user". Empty if nobody's settles it.
  std::string authority;
  std::string fixed_in;  // The nearest release or vendor's package with the fix, if one is known.
  std::string fix;       // What to do, unless the kernel is not affected.
  bool lacks_vendor_data = false;  // Unknown, and the file says nothing about this vendor's kernel.

  // Unknown is never safe, so it blocks too.
  [[nodiscard]] bool blocks_zcrx() const {
    return exposure != Exposure::not_affected && advisory->zcrx && advisory->condition.empty();
  }
  // The id, the title and the reason, on one line.
  [[nodiscard]] std::string message() const;
};

// One for each advisory, in the file's order.
std::vector<Assessment> assess_advisories(const AdvisoryFile& file, const KernelBase& kernel);

// Marks each feature that an advisory names, where the kernel is known to be affected.
void note_advisories(Capabilities& capabilities, std::span<const Assessment> assessments);

// The advisories under which the operator allows zero-copy receive.
struct AcceptedRisk {
  bool all = false;
  std::vector<std::string> ids;

  [[nodiscard]] bool covers(const Advisory& advisory) const;
};

ZcrxAdvisories zcrx_advisories(std::span<const Assessment> assessments, const AcceptedRisk& risk);

// The file's date and coverage with the kernel's base, and the assessments, as reports carry them.
reports::Json advisory_data_json(const AdvisoryFile& file, const KernelBase& kernel);
reports::Json assessments_json(std::span<const Assessment> assessments);

}  // namespace ferrings
