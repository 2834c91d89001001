#include "ferrings/reports/html.h"

#include <fmt/core.h>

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
summary { cursor: pointer; margin: .5rem 0; }
section { overflow-wrap: anywhere; overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0;
  border-bottom: 1px solid var(--line); white-space: nowrap; }
td:last-child, td.long { white-space: normal; overflow-wrap: anywhere; min-width: 6rem; }
.certified, .passed, .proved, .zero-copy { color: var(--good); }
.copied, .inconclusive, .warning { color: var(--warn); }
.blocked, .failed, .unproved { color: var(--bad); }
.skipped, .excluded { color: var(--faint); }
)css";

}  // namespace

std::string html_opening(std::string_view headline, std::string_view tone) {
  return fmt::format(
      "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>{0}</title>\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<style>{1}</style>\n<header class=\"{2}\"><h1>{0}</h1>\n",
      escape_xml(headline), kStyle, tone);
}

}  // namespace ferrings::reports
