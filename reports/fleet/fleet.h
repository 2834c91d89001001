#pragma once

// Many judged hosts, kept small: what hosts have in common is stored once.

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ferrings/reports/json.h"
#include "ferrings/reports/report.h"

namespace ferrings::reports {

// One reason to fail, with one fix. `finding` is as the first host had it.
struct Cause {
  struct Case {
    size_t host;
    const std::string* evidence;
  };

  Finding finding;
  std::vector<Case> cases;
};

struct FleetHost {
  std::string name;
  std::string source;  // The file, with the line if it holds several reports.
  // These three are empty or 0 if the report could not be read.
  std::string kernel;
  std::string verdict;
  int64_t observed_at = 0;
  std::vector<std::pair<const Cause*, const std::string*>> causes;  // Each with its evidence.
  size_t waived = 0;

  [[nodiscard]] bool fails() const { return !causes.empty(); }
};

// Causes that exactly the same hosts have.
struct CauseGroup {
  std::vector<const Cause*> causes;
  std::vector<std::string> hosts;
};

class Fleet {
 public:
  static constexpr size_t kHostsMax = 100'000;

  Fleet() = default;
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  void add(FleetHost host, std::span<const Finding* const> causes);
  // After the last add(): a name that several hosts share gets its source added.
  void tell_names_apart();

  [[nodiscard]] const std::vector<FleetHost>& hosts() const { return hosts_; }
  [[nodiscard]] size_t failing() const;
  // Such as "14 of 500 hosts fail".
  [[nodiscard]] std::string headline() const;
  // Those with the most hosts first.
  [[nodiscard]] std::vector<CauseGroup> groups() const;

  std::string version;
  int64_t judged_at = 0;
  std::vector<Row> summary;

 private:
  std::vector<FleetHost> hosts_;
  std::deque<Cause> causes_;
  std::map<std::pair<std::string, std::string>, Cause*> by_id_and_fix_;
  std::set<std::string> evidence_;
};

std::string hosts_text(size_t count);

std::string render_text(const Fleet& fleet, TextStyle style);
std::string render_markdown(const Fleet& fleet);
std::string render_html(const Fleet& fleet);
std::string render_junit(const Fleet& fleet);
std::string render_prometheus(const Fleet& fleet);
std::string render_github(const Fleet& fleet);
std::string render_sarif(const Fleet& fleet, const std::string& place);
std::string render_nfd(const Fleet& fleet);
// Adds "headline", "passed", "hostCount", "failingCount", "causes" and "hosts".
void add_fleet(Json& report, const Fleet& fleet);

}  // namespace ferrings::reports
