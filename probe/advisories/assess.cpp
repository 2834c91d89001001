#include <fmt/core.h>

#include <strings.h>

#include <algorithm>

#include "ferrings/probe/advisories/advisories.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/advisories/vendor_build.h"

namespace ferrings {
namespace {

using enum Exposure;

struct Judgement {
  Exposure exposure;
  std::string reason;
};

bool in_ranges(const Advisory& advisory, const KernelVersion& version) {
  return std::ranges::any_of(advisory.ranges, [&](const VersionRange& range) {
    return range.introduced <= version && (!range.fixed || version < *range.fixed);
  });
}

Judgement judge_release(const Advisory& advisory, const KernelVersion& version) {
  if (in_ranges(advisory, version)) return {affected, version.to_string() + " is affected"};
  return {not_affected, version.to_string() + " is outside the affected releases"};
}

// Whether `series` may be the next mainline release after `version`'s.
bool may_follow(const KernelVersion& series, const KernelVersion& version) {
  return series == KernelVersion{version.major, version.minor + 1} ||
         series == KernelVersion{version.major + 1, 0};
}

// A record names the release whose cycle brought a bug or its fix, but rarely which candidate did.
Judgement judge_candidate(const Advisory& advisory, const KernelVersion& version) {
  const std::string name = version.to_string();
  const KernelVersion series = version.series();
  const KernelVersion first =
      advisory.introduced_mainline.value_or(advisory.ranges.front().introduced).series();
  const std::optional<KernelVersion>& fix = advisory.fixed_mainline;
  if (series < first) return {not_affected, name + " comes before the bug"};
  if (fix && version >= *fix) return {not_affected, name + " comes after the fix"};
  if (series == first) {
    return {unknown, name + " is of the cycle that brought the bug, and may already have it"};
  }
  if (fix && series == *fix) {
    return {unknown, name + " is of the cycle that brought the fix, and may still lack it"};
  }
  if (fix || in_ranges(advisory, series)) return {affected, name + " is affected"};
  const std::optional<KernelVersion>& last_fix = advisory.ranges.back().fixed;
  if (last_fix && series > *last_fix && !may_follow(series, *last_fix)) {
    return {not_affected, name + " comes after the fix"};
  }
  return {unknown, "the record names no mainline fix to compare " + name + " with"};
}

// The kernel has everything up to `floor`, and any stable patches after it: fixes and bugs alike.
Judgement judge_floor(const Advisory& advisory, const KernelVersion& floor) {
  if (in_ranges(advisory, floor)) {
    return {unknown, fmt::format("the base, {}, is affected; the vendor may have added the fix",
                                 floor.to_string())};
  }
  const bool before_mainline_bug =
      advisory.introduced_mainline && floor < *advisory.introduced_mainline;
  const bool may_gain_it = std::ranges::any_of(advisory.ranges, [&](const VersionRange& range) {
    if (range.introduced.patch == 0) return false;
    if (range.introduced.series() == floor.series()) return floor < range.introduced;
    return before_mainline_bug && range.introduced < floor;
  });
  if (may_gain_it) {
    return {unknown,
            fmt::format("the bug reached stable branches after the base, {}", floor.to_string())};
  }
  return judge_release(advisory, floor);
}

Judgement judge(const Advisory& advisory, const KernelBase& kernel) {
  if (kernel.certainty == KernelBase::Certainty::unknown) return {unknown, kernel.reason};
  const KernelVersion& version = kernel.version;
  // A stable branch's candidates sort into its ranges as they are.
  if (version.is_candidate() && version.patch == 0) return judge_candidate(advisory, version);
  if (kernel.certainty == KernelBase::Certainty::floor) return judge_floor(advisory, version);
  return judge_release(advisory, version);
}

std::optional<KernelVersion> nearest_fix(const Advisory& advisory, const KernelVersion& version) {
  for (const VersionRange& range : advisory.ranges) {
    // A range can end at a .0 only because its branch did, and the next one has the bug too.
    if (range.fixed && *range.fixed > version && !in_ranges(advisory, *range.fixed) &&
        range.fixed->patch != 0) {
      return range.fixed;
    }
  }
  const auto fix = advisory.fixed_mainline ? advisory.fixed_mainline : advisory.ranges.back().fixed;
  return fix > version ? fix : std::nullopt;
}

std::string latest_kernel_fix(const VendorBuild& build) {
  return fmt::format("install {}'s latest kernel", vendor_title(build.vendor));
}

std::string look_up_fix(const VendorBuild& build) {
  return fmt::format(
      "look it up in {}'s security tracker, and add the answer to your advisory file",
      vendor_title(build.vendor));
}

std::string import_fix(const VendorBuild& build) {
  const std::string_view feed = vendor_feed(build.vendor);
  if (feed.empty()) {
    return fmt::format(
        "look the advisories up in {}'s security notes, and list the answers under "
        "\"vendors\" in {}",
        vendor_title(build.vendor), kHostAdvisoriesPath);
  }
  return fmt::format("download {}'s {}, then: ferrings advisories import PATH --output {}",
                     vendor_title(build.vendor), feed, kHostAdvisoriesPath);
}

Assessment assess_by_upstream(const Advisory& advisory, const KernelBase& kernel) {
  auto [exposure, reason] = judge(advisory, kernel);
  Assessment assessment{&advisory, exposure, std::move(reason)};
  if (exposure != unknown) assessment.authority = "upstream";
  if (!kernel.build.vendor.empty() && exposure != unknown) {
    assessment.reason += ", by upstream's record";
  }
  if (exposure == not_affected) return assessment;
  // An upstream release is no advice for a kernel that comes from someone else.
  if (!kernel.build.vendor.empty() || kernel.certainty != KernelBase::Certainty::exact) {
    assessment.fix =
        exposure == affected ? latest_kernel_fix(kernel.build) : look_up_fix(kernel.build);
    return assessment;
  }
  assessment.fix = "update the kernel";
  if (const auto fix = nearest_fix(advisory, kernel.version)) {
    assessment.fixed_in = fix->to_string();
    assessment.fix += " to " + assessment.fixed_in;
  }
  return assessment;
}

bool base_has_stable_fix(const Advisory& advisory, const KernelBase& kernel) {
  return kernel.certainty != KernelBase::Certainty::unknown &&
         std::ranges::any_of(advisory.ranges, [&](const VersionRange& range) {
           return range.fixed && range.fixed->patch != 0 && *range.fixed <= kernel.version &&
                  range.fixed->series() == kernel.version.series();
         });
}

// Absent where the statement leaves the matter to upstream's record.
std::optional<Assessment> assess_by_statement(const Advisory& advisory, const KernelBase& kernel,
                                              const VendorStatement& statement) {
  const VendorBuild& build = kernel.build;
  const bool own = statement.source.empty();
  const std::string who =
      own ? "your advisory file"
          : fmt::format("{}'s {}", vendor_title(build.vendor), statement.source);
  const std::string authority = own ? "user" : build.vendor;
  switch (statement.status) {
    case VendorStatement::Status::not_affected:
      return Assessment{&advisory, not_affected, "not affected, by " + who, authority};
    case VendorStatement::Status::investigating:
      if (judge(advisory, kernel).exposure != unknown) return std::nullopt;
      return Assessment{.advisory = &advisory,
                        .reason = "under investigation, by " + who,
                        .fix = look_up_fix(build)};
    case VendorStatement::Status::affected:
      // "No fix yet" goes stale, and a base that has the fix shows that it has.
      if (!own && base_has_stable_fix(advisory, kernel)) return std::nullopt;
      return Assessment{
          &advisory,
          affected,
          "affected and without a fix, by " + who,
          authority,
          "",
          latest_kernel_fix(build) + " once it has a fix, and renew the advisory file"};
    case VendorStatement::Status::fixed:
      break;
  }
  const auto fixed = has_fix(build, statement.fixed);
  if (!fixed) return std::nullopt;
  const std::string reason =
      fmt::format("{} {} the fix of {}, by {}", build.version.empty() ? build.abi : build.version,
                  *fixed ? "has" : "lacks", statement.fixed, who);
  if (*fixed) return Assessment{&advisory, not_affected, reason, authority};
  return Assessment{
      &advisory,
      affected,
      reason,
      authority,
      statement.fixed,
      fmt::format("install {}'s kernel {} or later", vendor_title(build.vendor), statement.fixed)};
}

}  // namespace

std::string_view exposure_name(Exposure exposure) {
  return exposure == affected ? "affected" : exposure == not_affected ? "not-affected" : "unknown";
}

std::string Assessment::message() const {
  if (lacks_vendor_data) return advisory->id + " (unknown without the vendor's data)";
  std::string text = fmt::format("{}: {} ({}", advisory->id, advisory->title, reason);
  if (!fixed_in.empty() && !reason.contains(fixed_in)) text += "; fixed in " + fixed_in;
  if (!advisory->condition.empty()) text += "; only with " + advisory->condition;
  return text + ")";
}

std::vector<Assessment> assess_advisories(const AdvisoryFile& file, const KernelBase& kernel) {
  std::vector<Assessment> assessments;
  assessments.reserve(file.advisories.size());
  bool has_vendor_data = false;
  for (const Advisory& advisory : file.advisories) {
    const auto listed = file.statements.find(advisory.id);
    const VendorStatement* statement =
        listed != file.statements.end() ? statement_for(listed->second, kernel.build) : nullptr;
    has_vendor_data |= statement != nullptr;
    auto stated =
        statement != nullptr ? assess_by_statement(advisory, kernel, *statement) : std::nullopt;
    assessments.push_back(stated ? std::move(*stated) : assess_by_upstream(advisory, kernel));
  }
  if (has_vendor_data || kernel.build.vendor.empty()) return assessments;
  const std::string fix = import_fix(kernel.build);
  for (Assessment& assessment : assessments) {
    assessment.lacks_vendor_data = assessment.exposure == unknown;
    if (assessment.lacks_vendor_data) assessment.fix = fix;
  }
  return assessments;
}

void note_advisories(Capabilities& capabilities, std::span<const Assessment> assessments) {
  for (const Assessment& assessment : assessments) {
    const Advisory& advisory = *assessment.advisory;
    // Zero-copy receive has a gate of its own.
    if (assessment.exposure != affected || !advisory.feature || advisory.zcrx) continue;
    std::string& ids = capabilities[*advisory.feature].advisory;
    ids += (ids.empty() ? "" : ", ") + advisory.id;
  }
}

bool AcceptedRisk::covers(const Advisory& advisory) const {
  return all || std::ranges::any_of(ids, [&](const std::string& id) {
           return strcasecmp(id.c_str(), advisory.id.c_str()) == 0;
         });
}

ZcrxAdvisories zcrx_advisories(std::span<const Assessment> assessments, const AcceptedRisk& risk) {
  ZcrxAdvisories lines;
  lines.risk_accepted = std::ranges::all_of(assessments, [&](const Assessment& assessment) {
    return !assessment.blocks_zcrx() || risk.covers(*assessment.advisory);
  });
  for (const Assessment& assessment : assessments) {
    if (!assessment.advisory->zcrx || assessment.exposure == not_affected) continue;
    if (assessment.lacks_vendor_data) lines.fix = assessment.fix;
    // A refusal names only what still stands in the way.
    const bool blocking =
        assessment.blocks_zcrx() && (lines.risk_accepted || !risk.covers(*assessment.advisory));
    (blocking ? lines.blocking : lines.warnings).push_back(assessment.message());
  }
  return lines;
}

}  // namespace ferrings
