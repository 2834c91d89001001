#include <fmt/core.h>

#include "ferrings/reports/certificate/tables.h"
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

std::string table_row(const std::vector<std::string>& cells) {
  std::string row = "|";
  for (const std::string& cell : cells) row += fmt::format(" {} |", escape_markdown(cell));
  return row + "\n";
}

}  // namespace

std::string certificate_markdown(const Certificate& certificate) {
  std::string text = fmt::format("# {}\n\n", escape_markdown(certificate.judgement.headline));
  for (const std::string& reason : certificate.judgement.reasons) {
    text += fmt::format("- {}\n", escape_markdown(reason));
  }
  text += fmt::format("\n{}\n", escape_markdown(certificate_byline(certificate)));
  for (const CertificateTable& table : certificate_tables(certificate)) {
    text += fmt::format("\n## {}\n\n", table.title);
    if (!table.note.empty()) text += table.note + "\n\n";
    text += table_row(table.columns) + "|";
    for (size_t column = 0; column < table.columns.size(); ++column) text += "---|";
    text += "\n";
    for (const auto& row : table.rows) text += table_row(row);
  }
  return text;
}

}  // namespace ferrings::reports
