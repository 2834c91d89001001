#include "ferrings/reports/report.h"

#include <algorithm>

namespace ferrings::reports {

const Violation* Report::violation_of(const Finding& finding) const {
  const auto found = std::ranges::find(violations, finding.id, &Violation::finding);
  return found == violations.end() ? nullptr : &*found;
}

std::vector<const Finding*> Report::notable() const {
  std::vector<const Finding*> chosen;
  for (const Finding& finding : findings) {
    const bool wanted =
        !finding.optional || (!optional_prefix.empty() && finding.id.starts_with(optional_prefix));
    if ((finding.is_problem() && wanted) || violation_of(finding) != nullptr) {
      chosen.push_back(&finding);
    }
  }
  std::ranges::stable_sort(chosen, {}, [this](const Finding* finding) {
    const bool fails = finding->status == Status::fail || violation_of(*finding) != nullptr;
    return std::tuple(fails, finding->status, finding->cvss);
  });
  return chosen;
}

std::vector<Row> fix_rows(const Fix& fix) {
  std::vector<Row> rows{{"fix", fix.text},
                        {"Docker", fix.docker},
                        {"Kubernetes", fix.kubernetes},
                        {"systemd", fix.systemd}};
  std::erase_if(rows, [](const Row& row) { return row.value.empty(); });
  return rows;
}

}  // namespace ferrings::reports
