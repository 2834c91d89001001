#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/cli/gate.h"
#include "ferrings/doctor/observation_json.h"
#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/reports/fleet/documents.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

constexpr std::chrono::days kUsualReportAgeMax{7};

std::vector<std::string> fleet_formats() {
  return {"text", "json", "junit", "markdown", "prometheus", "github", "sarif", "nfd", "html"};
}

// Judges one report at a time, and keeps only what the fleet's report needs of it.
class FleetReader {
 public:
  FleetReader(const doctor::Rules& rules, reports::Fleet& fleet) : rules_(rules), fleet_(fleet) {}

  void read(const std::string& path) {
    std::error_code error;
    if (path == "-") {
      read_stream(STDIN_FILENO, "standard input");
    } else if (!std::filesystem::is_directory(path, error)) {
      read_one_file(path);
    } else {
      read_folder(path);
    }
  }

 private:
  void read_folder(const std::string& path) {
    // A compressed report is taken too, so that its host fails and is not passed over.
    const auto found = find_files(path, [](std::string_view name) {
      return has_ending(name, {".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz"});
    });
    if (!found) return add_unreadable(path, found.error().message());
    if (found->files.empty())
      return add_unreadable(path, "there is no .json, .jsonl or .ndjson file in it");
    for (const std::string& file : found->files) read_one_file(file);
    // Tools that collect from many hosts leave one for a host that they could not reach.
    for (const std::string& folder : found->empty_folders)
      add_unreadable(folder, "the folder is empty");
  }

  void read_one_file(const std::string& path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return add_unreadable(path, errno_failure("open").error().message());
    read_stream(file.get(), path);
  }

  void read_stream(int fd, const std::string& source) {
    // Most files hold one report, in whatever layout and encoding.
    std::string head;
    const auto ended = fill(fd, head, kWholeFileBytes);
    if (!ended) return add_unreadable(source, ended.error().message());
    if (head.starts_with("\x1f\x8b"))
      return add_unreadable(source, "it is compressed; unpack it with gunzip");
    if (*ended) {
      if (const auto whole = doctor::parse_observation(head)) return add_host(source, *whole);
    }

    if (head.substr(0, 4).contains('\0')) {
      // UTF-16, as PowerShell writes it, is converted whole.
      const auto all = fill(fd, head, reports::kFileBytesMax);
      const auto text = reports::decode_text(head);
      if (!all.value_or(false) || !text) {
        return add_unreadable(source,
                              all == true ? text.error() : "larger than 16 MiB, and not UTF-8");
      }
      head = *text;
    }
    read_documents(fd, source, std::move(head));
  }

  void read_documents(int fd, const std::string& source, std::string head) {
    // Each waits for the next, since one that is the whole file goes by the file's name alone.
    std::string waiting;
    std::string waiting_place;
    size_t documents = 0;
    reports::DocumentSplitter splitter([&](std::string_view text, const std::string& place) {
      if (documents++ > 0) add_document(source + waiting_place, waiting);
      waiting = text;
      waiting_place = place;
    });
    for (bool more = true; more;) {
      splitter.feed(head);
      head.clear();
      const auto got = fill(fd, head, 1);
      if (!got) add_unreadable(source, got.error().message());
      more = got && !head.empty();
    }
    splitter.finish();
    if (documents == 0) return add_unreadable(source, "there is no report in it");
    add_document(documents == 1 && waiting_place == ":1" ? source : source + waiting_place,
                 waiting);
  }

  // Reads until `text` is longer than `size`. Returns whether the input ended before that.
  static Result<bool> fill(int fd, std::string& text, size_t size) {
    while (text.size() <= size) {
      const auto count = read_some(fd, text);
      FERRINGS_TRY(count);
      if (*count == 0) return true;
    }
    return false;
  }

  void add_document(const std::string& source, std::string_view text) {
    const auto seen = doctor::parse_observation(text);
    seen ? add_host(source, *seen) : add_unreadable(source, seen.error());
  }

  void add_host(const std::string& source, const doctor::Observation& seen) {
    const doctor::Diagnosis diagnosis = doctor::diagnose(seen, rules_);
    const auto is_waived = [](const reports::Finding& found) { return !found.waiver.empty(); };
    add({.name = seen.host.name.empty() ? source : seen.host.name,
         .source = source,
         .kernel = seen.host.kernel.release,
         .verdict = std::string(diagnosis.verdict()),
         .observed_at = seen.time,
         .waived = static_cast<size_t>(std::ranges::count_if(diagnosis.findings, is_waived))},
        doctor::causes_of(diagnosis));
  }

  void add_unreadable(const std::string& source, const std::string& problem) {
    const reports::Finding found =
        doctor::finding(doctor::kReportReadableId, reports::Status::fail, problem);
    add({.name = source, .source = source}, {&found});
  }

  void add(reports::FleetHost host, const std::vector<const reports::Finding*>& causes) {
    if (fleet_.hosts().size() == reports::Fleet::kHostsMax) {
      usage_error(
          fmt::format("more than {} reports; judge them in parts", reports::Fleet::kHostsMax));
    }
    fleet_.add(std::move(host), causes);
  }

  static constexpr size_t kWholeFileBytes = size_t{1} << 20;

  const doctor::Rules& rules_;
  reports::Fleet& fleet_;
};

std::vector<reports::Row> fleet_summary(const reports::Fleet& fleet, const doctor::Rules& rules) {
  std::vector<reports::Row> rows{
      {"Advisories",
       fmt::format("{} as of {}", rules.advisories.advisories.size(), rules.advisories.compiled)}};
  const auto waived =
      std::ranges::count_if(fleet.hosts(), [](const auto& host) { return host.waived > 0; });
  if (waived > 0)
    rows.push_back({"Waivers", "in force on " + reports::hosts_text(static_cast<size_t>(waived))});
  const auto blocked = std::ranges::count_if(fleet.hosts(), [](const reports::FleetHost& host) {
    return !host.fails() && host.verdict == "transport-blocked";
  });
  if (blocked > 0) {
    rows.push_back(
        {"Note",
         fmt::format(
             "the transport is blocked on {}, which this gate allows; --require-ready would not",
             reports::hosts_text(static_cast<size_t>(blocked)))});
  }
  for (const std::string& note : rules.gate->notes) rows.push_back({"Note", note});
  return rows;
}

Exit run_fleet(const Arguments& arguments) {
  const ReportTargets targets(arguments, fleet_formats());
  const AdvisoryFile advisories = chosen_advisories(arguments);
  doctor::Rules rules = chosen_rules(arguments, advisories);
  if (!rules.gate) rules.gate = reports::Policy{.required = {doctor::kRoundTripId}};
  if (!rules.gate->report_age_max) rules.gate->report_age_max = kUsualReportAgeMax;

  reports::Fleet fleet;
  FleetReader reader(rules, fleet);
  for (const std::string& path : arguments.operands) reader.read(path);
  fleet.tell_names_apart();
  fleet.version = FERRINGS_VERSION;
  fleet.judged_at = rules.now;
  fleet.summary = fleet_summary(fleet, rules);

  targets.write([&](const std::string& format, bool colour) {
    if (format == "json")
      return doctor::fleet_json(fleet, {iso_time_now(), arguments.flag("compact")});
    if (format == "junit") return render_junit(fleet);
    if (format == "markdown") return render_markdown(fleet);
    if (format == "prometheus") return render_prometheus(fleet);
    if (format == "github") return render_github(fleet);
    if (format == "nfd") return render_nfd(fleet);
    if (format == "html") return render_html(fleet);
    if (format == "sarif")
      return render_sarif(fleet, arguments.text("policy").value_or(arguments.operands.front()));
    return render_text(fleet, {colour, arguments.flag("verbose")});
  });
  if (fleet.failing() == 0) return Exit::success;
  if (arguments.text("output")) tell(fleet.headline());
  return Exit::unmet;
}

}  // namespace

Command fleet_command() {
  std::vector<Option> options = gate_options();
  std::ranges::move(report_options(fleet_formats()), std::back_inserter(options));
  return {.name = "fleet",
          .summary = "Judge the saved reports of many hosts, and say which fail and why",
          .description =
              "Each PATH is a report of `ferrings doctor --json`, a file with one on each line, a "
              "folder of such files, or - for standard input. Without a gate, the transport must "
              "work. A report that cannot be read, or is older than the policy's maxReportAge or "
              "else 7 days, is a failing host. If any host fails, the exit code is 2.",
          .operands = {"PATH", Value::file, 1, reports::Fleet::kHostsMax},
          .options = std::move(options),
          .examples = {"ferrings fleet reports --policy policy.json",
                       "ferrings fleet reports --policy policy.json --write html=fleet.html"},
          .run = run_fleet};
}

}  // namespace ferrings::cli
