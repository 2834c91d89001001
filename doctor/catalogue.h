#pragma once

// Every kind of finding: its stable id, what it means, and its usual fix.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ferrings/probe/advisories/advisories.h"
#include "ferrings/probe/capabilities.h"
#include "ferrings/reports/finding.h"
#include "ferrings/reports/policy.h"

namespace ferrings::doctor {

struct FindingKind {
  std::string id;
  std::string title;
  std::string explanation;
  reports::Fix fix;
};

// All but the advisories', which depend on the file in use.
const std::vector<FindingKind>& finding_kinds();
// Null for an id that is not among them.
const FindingKind* find_kind(std::string_view id);
FindingKind advisory_kind(const Advisory& advisory);

// A finding of a kind above, with the kind's fix if it is a problem.
reports::Finding finding(std::string_view id, reports::Status status, std::string evidence);

// How much a server depends on a feature.
enum class Use : uint8_t { essential, fast_path, on_request };

struct FeatureKind {
  Feature feature;
  Use use;
  KernelVersion since;  // Upstream. For explanations only.
  std::string_view purpose;
  bool configurable = false;  // A kernel can be built or set up without it.
};

std::span<const FeatureKind> feature_kinds();

std::string feature_finding_id(Feature feature);
std::string advisory_finding_id(const Advisory& advisory);
std::string switch_off_text(Feature feature);
// `text`, and the feature to switch off if there is one.
reports::Fix advisory_fix(const Advisory& advisory, std::string text);
reports::Fix group_fix(const std::string& group);

// Ids, and the shorter names: a feature's, a CVE's, "ready", and "zcrx" for the whole readiness.
reports::Vocabulary vocabulary(const AdvisoryFile& advisories);

}  // namespace ferrings::doctor
