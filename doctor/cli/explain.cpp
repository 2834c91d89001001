#include <fmt/core.h>

#include <algorithm>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/cli/common.h"
#include "ferrings/reports/report.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

using doctor::FindingKind;

std::string explanation(const FindingKind& kind) {
  constexpr size_t kWidth = 100;
  std::string text = fmt::format("{}: {}\n\n{}\n\n", kind.id, reports::printable(kind.title),
                                 reports::wrapped(reports::printable(kind.explanation), 0, kWidth));
  for (const reports::Row& row : reports::fix_rows(kind.fix)) {
    text += fmt::format("{}: {}\n", row.label, row.value);
  }
  return text;
}

Exit run_explain(const Arguments& arguments) {
  const AdvisoryFile advisories = chosen_advisories(arguments);
  std::vector<FindingKind> kinds = doctor::finding_kinds();
  for (const Advisory& advisory : advisories.advisories) {
    kinds.push_back(doctor::advisory_kind(advisory));
  }
  if (arguments.operands.empty()) {
    std::vector<reports::Row> rows;
    rows.reserve(kinds.size());
    for (const FindingKind& kind : kinds) rows.push_back({kind.id, kind.title});
    emit(arguments, reports::render_rows(rows));
    return Exit::success;
  }
  const reports::Vocabulary everything{doctor::vocabulary(advisories).ids};
  const auto ids = reports::resolve_name(everything, arguments.operands[0]);
  if (!ids) usage_error(ids.error());
  std::vector<std::string> texts;
  for (const FindingKind& kind : kinds) {
    if (std::ranges::count(*ids, kind.id) != 0) texts.push_back(explanation(kind));
  }
  emit(arguments, reports::joined(texts, "\n"));
  return Exit::success;
}

}  // namespace

Command explain_command() {
  Command command{.name = "explain",
                  .summary = "Describe a finding and its fix, or list them all",
                  .operands = {"ID", Value::text, 0, 1},
                  .options = {advisories_option()},
                  .examples = {"ferrings explain host.seccomp"},
                  .run = run_explain};
  for (const FindingKind& kind : doctor::finding_kinds())
    command.operands.choices.push_back(kind.id);
  return command;
}

}  // namespace ferrings::cli
