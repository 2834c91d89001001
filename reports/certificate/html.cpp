#include <fmt/core.h>

#include <algorithm>

#include "ferrings/reports/certificate/tables.h"
#include "ferrings/reports/html.h"
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

struct Bar {
  std::string label;
  double value;
  std::string value_text;
  bool highlighted;
};

std::string chart(std::string_view title, const std::vector<Bar>& bars) {
  if (bars.empty()) return {};
  constexpr size_t kRowHeight = 24;
  constexpr int kWidth = 500;
  constexpr int kLabelWidth = 125;
  constexpr double kLongestBar = 280;
  const double largest = std::ranges::max(bars, {}, &Bar::value).value;

  std::string html = fmt::format(
      "<figure><figcaption>{0}</figcaption>\n"
      "<svg role=\"img\" aria-label=\"{0}\" viewBox=\"0 0 {1} {2}\">\n",
      title, kWidth, bars.size() * kRowHeight);
  size_t top = 0;
  for (const Bar& bar : bars) {
    const double length = largest > 0 ? kLongestBar * bar.value / largest : 0;
    html += fmt::format(
        "<g transform=\"translate(0 {})\"><text y=\"16\">{}</text>"
        "<rect class=\"{}\" x=\"{}\" y=\"3\" width=\"{:.1f}\" height=\"17\" rx=\"2\"/>"
        "<text x=\"{:.1f}\" y=\"16\">{}</text></g>\n",
        top, escape_xml(bar.label), bar.highlighted ? "first" : "second", kLabelWidth, length,
        kLabelWidth + length + 6, escape_xml(bar.value_text));
    top += kRowHeight;
  }
  return html + "</svg></figure>\n";
}

std::string charts(const Evidence& evidence) {
  std::vector<Bar> packets;
  for (const QueuePackets& queue : packets_by_queue(evidence)) {
    packets.push_back({queue_label(queue, evidence), static_cast<double>(queue.packets),
                       std::to_string(queue.packets),
                       evidence.profile != Path::zcrx || evidence.binds(queue.queue)});
  }
  std::vector<Bar> speeds;
  for (const Stage* stage : measured_stages(evidence)) {
    speeds.push_back({stage->name, stage->traffic->gigabits_per_second(),
                      throughput_text(*stage->traffic),
                      stage->name.starts_with(name_of(evidence.profile))});
  }
  return fmt::format("<div class=\"charts\">\n{}{}</div>\n", chart("Packets per RX queue", packets),
                     chart("Throughput", speeds));
}

std::string cell(std::string_view column, const std::string& text) {
  // These two columns hold only our own words, each of which has a colour.
  constexpr size_t kShortText = 30;
  const bool coloured = column == "Status" || column == "Result";
  const std::string style = coloured ? escape_xml(text) : text.size() > kShortText ? "long" : "";
  return fmt::format("<td{}>{}</td>", style.empty() ? "" : fmt::format(" class=\"{}\"", style),
                     escape_xml(text));
}

std::string section(const CertificateTable& table) {
  std::string html = fmt::format("<section><h2>{}</h2>\n", table.title);
  if (!table.note.empty()) html += fmt::format("<p>{}</p>\n", escape_xml(table.note));
  html += "<table><thead><tr>";
  for (const std::string& column : table.columns) {
    html += fmt::format("<th>{}</th>", escape_xml(column));
  }
  html += "</tr></thead><tbody>\n";
  for (const auto& row : table.rows) {
    html += "<tr>";
    for (size_t column = 0; column < row.size(); ++column) {
      html += cell(table.columns[column], row[column]);
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></section>\n";
}

}  // namespace

std::string certificate_html(const Certificate& certificate) {
  const Judgement& judgement = certificate.judgement;
  std::string html = html_opening(judgement.headline, name_of(judgement.verdict)) + "<ul>\n";
  for (const std::string& reason : judgement.reasons) {
    html += fmt::format("<li>{}</li>\n", escape_xml(reason));
  }
  html += fmt::format("</ul>\n<p>{}</p></header>\n<main>\n",
                      escape_xml(certificate_byline(certificate)));
  html += charts(certificate.evidence);
  for (const CertificateTable& table : certificate_tables(certificate)) html += section(table);
  return html + "</main></html>\n";
}

}  // namespace ferrings::reports
