#include <fmt/core.h>

#include <algorithm>

#include "ferrings/reports/report.h"
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

constexpr size_t kWidth = 100;
constexpr size_t kStatusWidth = 9;

std::string painted(std::string_view text, Status status, TextStyle style) {
  if (!style.colour) return std::string(text);
  const char* code = status == Status::pass      ? "32"
                     : status == Status::fail    ? "1;31"
                     : status == Status::skipped ? "2"
                                                 : "33";
  return fmt::format("\x1b[{}m{}\x1b[0m", code, text);
}

std::string finding_text(const Report& report, const Finding& finding, size_t id_width,
                         TextStyle style) {
  const size_t indent = kStatusWidth + id_width + 2;
  const Violation* violation = report.violation_of(finding);
  std::string text =
      fmt::format("{}{}  {}\n",
                  painted(padded(status_name(finding.status), kStatusWidth),
                          violation != nullptr ? Status::fail : finding.status, style),
                  padded(printable(finding.id), id_width),
                  wrapped(printable(finding.evidence), indent, kWidth));
  std::vector<Row> notes = fix_rows(finding.fix);
  if (!finding.waiver.empty()) notes = {{"waived", finding.waiver}};
  if (violation != nullptr) notes.insert(notes.begin(), {"gate", "this " + violation->message});
  // A fix stays on one line, so that it can be copied.
  for (const Row& note : notes) {
    text += fmt::format("{:{}}{}: {}\n", "", indent, note.label, printable(note.value));
  }
  return text;
}

// On a kernel whose base cannot be known every advisory is unknown, which one line can say.
bool fold_unknown_advisories(const Report& report, std::vector<const Finding*>& shown,
                             Finding& folded) {
  constexpr ptrdiff_t kShownMax = 3;
  const auto foldable = [&](const Finding* finding) {
    return finding->status == Status::unknown && finding->id.starts_with("advisory.") &&
           report.violation_of(*finding) == nullptr;
  };
  if (std::ranges::count_if(shown, foldable) <= kShownMax) return false;
  std::erase_if(shown, foldable);
  // As the summary counts them: with the optional ones, and those that break the gate.
  const auto count = std::ranges::count_if(report.findings, [](const Finding& finding) {
    return finding.status == Status::unknown && finding.id.starts_with("advisory.");
  });
  folded = {"advisory.*", Status::unknown,
            fmt::format("{} advisories may apply; --verbose lists them all", count)};
  return true;
}

}  // namespace

std::string render_rows(const std::vector<Row>& rows) {
  size_t width = 0;
  for (const Row& row : rows) width = std::max(width, text_width(printable(row.label)));
  std::string text;
  for (const Row& row : rows) {
    text += fmt::format("{}  {}\n", padded(printable(row.label), width),
                        wrapped(printable(row.value), width + 2, kWidth));
  }
  return text;
}

std::string render_text(const Report& report, TextStyle style) {
  const Status overall = report.ready && report.violations.empty() ? Status::pass : Status::fail;
  std::string text =
      fmt::format("ferrings {}: {}\n\n{}", report.version, painted(report.verdict, overall, style),
                  render_rows(report.summary));

  std::vector<const Finding*> shown = report.notable();
  Finding folded;
  if (style.verbose) {
    std::vector<const Finding*> rest;
    for (const Finding& finding : report.findings) {
      if (std::ranges::find(shown, &finding) == shown.end()) rest.push_back(&finding);
    }
    shown.insert(shown.begin(), rest.begin(), rest.end());
  } else if (fold_unknown_advisories(report, shown, folded)) {
    shown.insert(shown.begin(), &folded);
  }

  size_t id_width = 0;
  for (const Finding* finding : shown) id_width = std::max(id_width, finding->id.size());
  if (!shown.empty()) text += "\n";
  for (const Finding* finding : shown) text += finding_text(report, *finding, id_width, style);
  return text;
}

}  // namespace ferrings::reports
