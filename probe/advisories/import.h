#pragma once

// Builds an advisory file from the kernel CNA's records in CVE JSON 5.

#include <optional>
#include <string>
#include <vector>

#include "ferrings/probe/advisories/advisories.h"

namespace ferrings {

// The releases of one record, as the record states them.
struct ReleaseHistory {
  std::optional<KernelVersion> introduced_mainline;
  std::optional<KernelVersion> fixed_mainline;
  std::vector<VersionRange> backports;  // Stable releases that took the bug.
  std::vector<KernelVersion> stable_fixes;
};

struct CveRecord {
  std::string id;
  std::string title;
  std::string updated;  // An ISO time, or empty.
  bool rejected = false;
  std::vector<std::string> files;  // Of the kernel's source.
  std::optional<double> cvss;
  ReleaseHistory history;

  // Whether it is in io_uring, or in the code under it that zero-copy receive runs.
  [[nodiscard]] bool concerns_us() const;
};

reports::Parsed<CveRecord> parse_cve_record(std::string_view bytes);

struct Import {
  AdvisoryFile file;
  std::vector<std::string> notes;  // What changed and what needs a look, one line each.
};

// Adds the records that concern us to `base`, and brings its own up to date. What is local
// stays: the wording, the path, the condition, the feature, the note, any branch on which the CVE
// record is silent, and all of a pinned advisory.
Import import_advisories(const AdvisoryFile& base, std::vector<CveRecord> records,
                         const std::string& today);

}  // namespace ferrings
