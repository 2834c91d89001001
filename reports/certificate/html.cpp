#include <fmt/core.h>

#include <algorithm>

#include "ferrings/reports/certificate/tables.h"
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

constexpr std::string_view kStyle = R"css(
:root { color-scheme: light dark; --text: #1c2128; --faint: #57606a; --line: #d8dee4; --page: #fff;
  --good: #1a7f37; --warn: #9a6700; --bad: #cf222e; --first: #0969da; --second: #8c959f; }
@media (prefers-color-scheme: dark) {
  :root { --text: #e6edf3; --faint: #9198a1; --line: #30363d; --page: #0d1117;
    --good: #3fb950; --warn: #d29922; --bad: #f85149; --first: #4493f8; --second: #6e7681; }
}
body { margin: 2rem auto; padding: 0 1rem; max-width: 66rem; font: 15px/1.5 system-ui, sans-serif;
  color: var(--text); background: var(--page); }
header { border-left: 6px solid; padding-left: 1rem; overflow-wrap: anywhere; }
header ul { color: var(--text); padding-left: 1.2rem; }
h1 { font-size: 1.45rem; line-height: 1.3; margin: 0; }
h2, figcaption { font-size: 1.1rem; font-weight: 600; margin: 2rem 0 .5rem; }
p { color: var(--faint); margin: .5rem 0; }
.charts { display: flex; flex-wrap: wrap; gap: 0 2rem; }
figure { flex: 1 1 24rem; max-width: 36rem; margin: 0; }
svg { width: 100%; font-size: 13px; fill: var(--text); }
rect { fill: var(--second); }
rect.first { fill: var(--first); }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0;
  border-bottom: 1px solid var(--line); white-space: nowrap; }
td:last-child, td.long { white-space: normal; overflow-wrap: anywhere; min-width: 6rem; }
.certified, .passed, .proved, .zero-copy { color: var(--good); }
.copied, .inconclusive, .warning { color: var(--warn); }
.blocked, .failed, .unproved { color: var(--bad); }
.skipped, .excluded { color: var(--faint); }
)css";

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
  std::string html = fmt::format(
      "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>{0}</title>\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<style>{1}</style>\n<header class=\"{2}\"><h1>{0}</h1>\n<ul>\n",
      escape_xml(judgement.headline), kStyle, name_of(judgement.verdict));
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
