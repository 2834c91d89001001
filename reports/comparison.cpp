#include "ferrings/reports/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include <ranges>
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

// Beyond this many, hosts with the same features share a column.
constexpr size_t kColumnsMax = 6;
constexpr size_t kLineWidth = 100;
constexpr size_t kRowsMax = 5000;

HostSummary read_summary(const Field& root, const std::string& file) {
  root.require_schema_version(1);
  const std::string mode = root.at("mode").text();
  if (mode != "doctor" && mode != "capabilities") {
    root.at("mode").reject("expected a report of `ferrings doctor` or `ferrings capabilities`");
  }
  HostSummary host{.file = file, .verdict = root.text_at("verdict")};
  if (const auto facts = root.find("host")) host.name = facts->text_at("name");
  if (host.name.empty()) host.name = file;
  if (host.verdict != "native-load-blocked") {
    const Field capabilities = root.at("capabilities");
    host.kernel = capabilities.at("kernelRelease").text();
    for (const auto& [name, feature] : capabilities.at("features").members()) {
      host.features.push_back({name, feature.at("support").text()});
    }
  }
  if (const auto findings = root.find("findings")) {
    for (const Field& finding : findings->items()) {
      Row row{finding.at("id").text(), finding.at("status").text()};
      if (finding.find("waiver")) row.value += " (waived)";
      if (!row.label.starts_with("feature.")) host.findings.push_back(std::move(row));
    }
  }
  if (const auto gate = root.find("gate")) {
    std::vector<std::string> broken;
    for (const Field& one : gate->at("violations").items())
      broken.push_back(one.at("finding").text());
    host.gate = broken.empty() ? "met" : "not met (" + joined(broken, ", ") + ")";
  }
  if (host.features.size() + host.findings.size() > kRowsMax) {
    root.reject(fmt::format("more than {} features and findings", kRowsMax));
  }
  return host;
}

// In the order of first appearance.
std::vector<ComparedRow> tabulate(const std::vector<HostSummary>& hosts,
                                  std::vector<Row> HostSummary::* part) {
  std::vector<ComparedRow> rows;
  std::map<std::string, size_t> positions;
  for (size_t index = 0; index < hosts.size(); ++index) {
    for (const Row& row : hosts[index].*part) {
      const auto [position, is_new] = positions.try_emplace(row.label, rows.size());
      if (is_new) rows.push_back({row.label, std::vector<std::string>(hosts.size(), "absent")});
      rows[position->second].values[index] = row.value;
    }
  }
  return rows;
}

struct Group {
  std::string key;
  std::vector<size_t> hosts;
};

// The indexes that share each value, the largest group first.
std::vector<Group> grouped(const std::vector<std::string>& values) {
  std::vector<Group> groups;
  std::map<std::string_view, size_t> positions;
  for (size_t index = 0; index < values.size(); ++index) {
    const auto [position, is_new] = positions.try_emplace(values[index], groups.size());
    if (is_new) groups.push_back({values[index], {}});
    groups[position->second].hosts.push_back(index);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return group.hosts.size(); });
  return groups;
}

struct Column {
  std::string title;
  size_t host;
};

std::vector<Column> columns_of(const Comparison& comparison) {
  std::vector<std::string> keys(comparison.hosts.size());
  for (size_t index = 0; index < keys.size(); ++index) {
    if (keys.size() <= kColumnsMax) keys[index] = std::to_string(index);
    for (const ComparedRow& row : comparison.features) keys[index] += "," + row.values[index];
  }
  std::vector<Column> columns;
  for (const Group& group : grouped(keys)) {
    columns.push_back({comparison.hosts[group.hosts[0]].name, group.hosts[0]});
    if (group.hosts.size() > 1) columns.back().title += fmt::format(" +{}", group.hosts.size() - 1);
  }
  return columns;
}

std::vector<const ComparedRow*> differing_rows(const Comparison& comparison) {
  std::vector<const ComparedRow*> rows;
  for (const auto* part : {&comparison.features, &comparison.others}) {
    for (const ComparedRow& row : *part) {
      if (row.differs()) rows.push_back(&row);
    }
  }
  return rows;
}

// Causes come before what follows from them.
int rank_of(const ComparedRow& row) {
  const auto has = [&](std::string_view value) {
    return std::ranges::count(row.values, value) != 0;
  };
  if (has("not-tested") || has("skipped"))
    return row.name.starts_with("host.") && has("fail") ? 0 : 4;
  if (row.name.starts_with("host.")) return has("fail") ? 0 : 2;
  return row.name == "verdict" || row.name == "gate" ? 1 : row.name == "kernel" ? 2 : 3;
}

// Such as "no on web-3, web-9; yes on the other 998". Every host outside the largest group is
// named.
std::string spread_of(const Comparison& comparison, const ComparedRow& row) {
  std::vector<std::string> parts;
  const std::vector<Group> groups = grouped(row.values);
  for (const Group& group : groups) {
    std::vector<std::string> names;
    names.reserve(group.hosts.size());
    for (const size_t host : group.hosts) names.push_back(comparison.hosts[host].name);
    parts.push_back(fmt::format("{} on {}", group.key, joined(names, ", ")));
  }
  if (groups.front().hosts.size() > kColumnsMax) {
    parts.erase(parts.begin());
    parts.push_back(
        fmt::format("{} on the other {}", groups.front().key, groups.front().hosts.size()));
  }
  return joined(parts, "; ");
}

// Rows that differ in just the same way share a line.
std::vector<Row> differences(const Comparison& comparison) {
  std::vector<const ComparedRow*> rows = differing_rows(comparison);
  std::map<const ComparedRow*, int> ranks;
  for (const ComparedRow* row : rows) ranks[row] = rank_of(*row);
  std::ranges::stable_sort(rows, {}, [&](const ComparedRow* row) { return ranks[row]; });

  std::vector<Row> lines;
  std::map<std::string, std::pair<size_t, std::vector<std::string>>> alike;
  for (const ComparedRow* row : rows) {
    const auto [entry, is_new] =
        alike.try_emplace(spread_of(comparison, *row), lines.size(), std::vector<std::string>());
    if (is_new) {
      lines.push_back({row->name, entry->first});
    } else {
      entry->second.second.push_back(row->name);
    }
  }
  for (const auto& [spread, found] : alike) {
    const auto& [line, others] = found;
    if (!others.empty()) lines[line].value += ". The same for " + joined(others, ", ");
  }
  return lines;
}

std::string text_table(const Comparison& comparison, std::span<const Column> columns) {
  std::vector<std::vector<std::string>> lines{{"  feature"}};
  for (const Column& column : columns) lines[0].push_back(printable(column.title));
  for (const ComparedRow& row : comparison.features) {
    lines.push_back({(row.differs() ? "* " : "  ") + printable(row.name)});
    for (const Column& column : columns) lines.back().push_back(printable(row.values[column.host]));
  }
  std::vector<size_t> widths(lines[0].size());
  for (const auto& cells : lines) {
    for (size_t at = 0; at < cells.size(); ++at) {
      widths[at] = std::max(widths[at], text_width(cells[at]));
    }
  }
  std::string text;
  for (const auto& cells : lines) {
    for (size_t at = 0; at + 1 < cells.size(); ++at) text += padded(cells[at], widths[at] + 2);
    text += cells.back() + "\n";
  }
  return text;
}

size_t widest_line(std::string_view text) {
  size_t widest = 0;
  for (const auto line : std::views::split(text, '\n')) {
    widest = std::max(widest, text_width({line.begin(), line.end()}));
  }
  return widest;
}

}  // namespace

Parsed<HostSummary> parse_host_summary(std::string_view bytes, const std::string& file) {
  return read_json(bytes, [&](const Field& root) { return read_summary(root, file); });
}

bool ComparedRow::differs() const {
  return std::ranges::adjacent_find(values, std::not_equal_to()) != values.end();
}

Comparison compare_hosts(std::vector<HostSummary> hosts) {
  std::map<std::string, size_t> uses;
  for (const HostSummary& host : hosts) ++uses[host.name];
  Comparison comparison{.features = tabulate(hosts, &HostSummary::features),
                        .others = {{"kernel", {}}, {"verdict", {}}, {"gate", {}}}};
  for (HostSummary& host : hosts) {
    if (uses[host.name] > 1) host.name += fmt::format(" ({})", host.file);
    comparison.others[0].values.push_back(host.kernel.empty() ? "absent" : host.kernel);
    comparison.others[1].values.push_back(host.verdict.empty() ? "absent" : host.verdict);
    comparison.others[2].values.push_back(host.gate.empty() ? "absent" : host.gate);
  }
  std::ranges::move(tabulate(hosts, &HostSummary::findings), std::back_inserter(comparison.others));
  comparison.hosts = std::move(hosts);
  return comparison;
}

std::string render_text(const Comparison& comparison) {
  const std::vector<Row> lines = differences(comparison);
  std::string text = lines.empty() ? "Nothing differs.\n" : "What differs:\n" + render_rows(lines);
  const std::vector<Column> columns = columns_of(comparison);
  // As many columns to a block as fit into a line.
  for (std::span<const Column> rest = columns; !rest.empty();) {
    size_t count = std::min(kColumnsMax, rest.size());
    std::string table = text_table(comparison, rest.first(count));
    while (count > 1 && widest_line(table) > kLineWidth)
      table = text_table(comparison, rest.first(--count));
    text += "\n" + table;
    rest = rest.subspan(count);
  }
  return text;
}

std::string render_markdown(const Comparison& comparison) {
  const std::vector<Column> columns = columns_of(comparison);
  const std::vector<Row> lines = differences(comparison);
  std::string text = lines.empty() ? "Nothing differs.\n" : "What differs:\n\n";
  for (const Row& line : lines) {
    text += fmt::format("- {}: {}\n", markdown_code(line.label), escape_markdown(line.value));
  }
  text += "\n| Feature |";
  std::string rule = "|---|";
  for (const Column& column : columns) {
    text += fmt::format(" {} |", escape_markdown(column.title));
    rule += "---|";
  }
  text += "\n" + rule + "\n";
  for (const ComparedRow& row : comparison.features) {
    text += fmt::format("| {0}{1}{0} |", row.differs() ? "**" : "", escape_markdown(row.name));
    for (const Column& column : columns) {
      text += fmt::format(" {} |", escape_markdown(row.values[column.host]));
    }
    text += "\n";
  }
  return text;
}

void add_comparison(Json& report, const Comparison& comparison) {
  Json hosts = Json::array();
  for (const HostSummary& host : comparison.hosts) {
    hosts.push_back({{"name", host.name}, {"file", host.file}});
    if (!host.kernel.empty()) hosts.back()["kernel"] = host.kernel;
    if (!host.verdict.empty()) hosts.back()["verdict"] = host.verdict;
    if (!host.gate.empty()) hosts.back()["gate"] = host.gate;
  }
  Json features = Json::object();
  for (const ComparedRow& row : comparison.features) features[row.name] = row.values;
  Json found = Json::array();
  for (const ComparedRow* row : differing_rows(comparison)) {
    Json values = Json::array();
    for (const Group& group : grouped(row->values)) {
      Json names = Json::array();
      for (const size_t host : group.hosts) names.push_back(comparison.hosts[host].name);
      values.push_back({{"value", group.key}, {"hosts", std::move(names)}});
    }
    found.push_back({{"name", row->name}, {"values", std::move(values)}});
  }
  report["hosts"] = std::move(hosts);
  report["features"] = std::move(features);
  report["differences"] = std::move(found);
}

}  // namespace ferrings::reports
