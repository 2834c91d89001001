// A libFuzzer target for every file that we read: policies, reports, certificates, advisory files,
// CVE records and set-up journals. What is accepted goes on to be judged, rendered and stored.

#include <algorithm>

#include "ferrings/certify/verdict.h"
#include "ferrings/doctor/catalogue.h"
#include "ferrings/doctor/observation_json.h"
#include "ferrings/doctor/report_json.h"
#include "ferrings/probe/advisories/import.h"
#include "ferrings/reports/fleet/documents.h"
#include "ferrings/reports/test/fuzzing.h"
#include "ferrings/reports/text.h"
#include "ferrings/zcrx/journal.h"

namespace ferrings::doctor {
namespace {

using fuzzing::require;
using namespace reports;

const std::string kToday = "2026-06-01";
const Subject kSubject{"web-1", "7.3.8", "debian", kToday};
constexpr int64_t kNow = 1'780'272'000;

template <typename T>
bool accepted(const Parsed<T>& parsed) {
  if (parsed) return true;
  const std::string& error = parsed.error();
  require(error.starts_with("line ") && error == printable(error) && error.size() < 4096,
          "a refusal is one short, printable line that says where", error);
  return false;
}

void check_plain(const std::string& text) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' && byte != '\n'; };
  require(std::ranges::none_of(text, is_control) && decode_text(text) == text,
          "output is UTF-8 without control characters", text);
}

void check_markup(const std::string& text) {
  check_plain(text);
  require(!text.contains("<fuzz>"), "a file's text never becomes markup", text);
}

void check_encodings(std::string_view bytes) {
  const auto is_ascii = [](char byte) { return byte > 0 && byte <= '~'; };
  if (!std::ranges::all_of(bytes, is_ascii)) return;
  std::string wide = "\xfe\xff";
  for (const char letter : bytes) wide.append({'\0', letter});
  require(decode_text(wide) == bytes, "UTF-16 reads as UTF-8 does");
}

void check_policy(std::string_view bytes) {
  static const Vocabulary names = vocabulary(built_in_advisories());
  check_encodings(bytes);
  const auto policy = parse_policy(bytes, names);
  if (!accepted(policy)) return;
  std::vector<Finding> findings;
  for (const auto& [name, id] : names.ids) {
    if (name == id) findings.push_back({.id = id, .status = Status::pass});
  }
  require(apply_policy(*policy, findings, kSubject).empty(), "a flawless host meets every policy");
  for (Finding& finding : findings) finding.status = Status::fail;
  const std::vector<Violation> violations = apply_policy(*policy, findings, kSubject);
  const auto breaks = [&](const std::string& id) {
    return std::ranges::count(violations, id, &Violation::finding) == 1;
  };
  require(std::ranges::all_of(policy->required, breaks), "nothing waives what is required");
  for (const std::string& id : policy->forbidden) {
    const auto excuses = [&](const Waiver& waiver) {
      return waiver.expires >= kToday && waiver.covers(kSubject) &&
             std::ranges::count(waiver.findings, id) != 0;
    };
    require(breaks(id) || std::ranges::any_of(policy->waivers, excuses),
            "only a waiver in force excuses what is forbidden");
  }
}

void check_comparison(std::string_view bytes) {
  const auto host = parse_host_summary(bytes, "file");
  if (!accepted(host)) return;
  const Comparison comparison = compare_hosts({*host, *host});
  require(std::ranges::none_of(comparison.features, &ComparedRow::differs) &&
              std::ranges::none_of(comparison.others, &ComparedRow::differs),
          "a host does not differ from itself");
  const Comparison with_blank = compare_hosts({*host, {.name = "blank"}});
  check_plain(render_text(with_blank));
  check_markup(render_markdown(with_blank));
}

void check_splitting(std::string_view bytes) {
  const auto split = [&](size_t piece_bytes) {
    std::vector<std::string> documents;
    DocumentSplitter splitter(
        [&](std::string_view text, const std::string&) { documents.emplace_back(text); });
    for (size_t at = 0; at < bytes.size(); at += piece_bytes)
      splitter.feed(bytes.substr(at, piece_bytes));
    splitter.finish();
    return documents;
  };
  require(split(bytes.size()) == split(61), "a stream has the same documents however it is read");
}

void check_report(std::string_view bytes) {
  check_splitting(bytes);
  check_comparison(bytes);
  const auto seen = parse_observation(bytes);
  if (!accepted(seen)) return;
  const Rules rules{built_in_advisories(), {}, Policy{.fail_on = Status::warn}, kNow};
  const Diagnosis diagnosis = diagnose(*seen, rules);
  const std::string stored = doctor_json(diagnosis, {.compact = true});
  const auto again = parse_observation(stored);
  require(again && doctor_json(diagnose(*again, rules), {.compact = true}) == stored,
          "a report that is judged again gives the same report", again ? "" : again.error());

  const Report report = to_report(diagnosis);
  check_plain(render_text(report, {.verbose = true}));
  check_markup(render_markdown(report));
  check_markup(render_junit(report));
  for (const std::string& lines : {render_prometheus(report), render_github(report)}) {
    check_plain(lines);
    require(!lines.contains("\n::fuzz"), "a file's text never starts a line", lines);
  }
  require(causes_of(diagnosis).empty() == diagnosis.violations.empty(),
          "a failing host has a cause");
  Fleet fleet;
  fleet.add({.name = report.host, .kernel = report.kernel}, causes_of(diagnosis));
  check_plain(render_text(fleet, {}) + render_nfd(report) + render_sarif(report, report.host));
  check_markup(render_html(fleet) + render_markdown(fleet) + render_junit(fleet));
}

bool is_refused_for_a_blank_host(const Certificate& certificate) {
  Certificates certificates;
  certificates.add(certify::claim_of(certificate));
  return certificates.check({}, {}, kNow).status != Status::pass;
}

void check_stored_certificate(std::string_view bytes) {
  auto certificate = parse_certificate(bytes);
  if (!accepted(certificate)) return;
  const std::string stored = certificate_json(*certificate);
  const auto again = parse_certificate(stored);
  require(again && certificate_json(*again) == stored, "a certificate reads back");

  certificate->judgement = certify::judge(certificate->evidence);
  const auto has_failed = [](const Stage& stage) { return stage.status == StepStatus::failed; };
  const Evidence& evidence = certificate->evidence;
  require(certificate->judgement.verdict != Verdict::certified ||
              (evidence.finished && std::ranges::none_of(evidence.stages, has_failed)),
          "only a finished run without a failed stage is certified");
  require(is_refused_for_a_blank_host(*certificate),
          "a certificate does not hold for a host of which nothing is known");
  check_markup(certificate_html(*certificate));
  check_markup(certificate_junit(*certificate));
  check_markup(certificate_markdown(*certificate));
}

void check_advisory_file(const AdvisoryFile& file) {
  const std::string stored = advisory_file_text(file);
  const auto again = parse_advisory_file(stored);
  require(again && advisory_file_text(*again) == stored, "an advisory file reads back",
          again ? "" : again.error());
  for (const Advisory& advisory : file.advisories) {
    for (const VersionRange& range : advisory.ranges) {
      if (range.introduced.is_candidate()) continue;
      const AdvisoryFile alone{.advisories = {advisory}};
      const KernelBase first{KernelBase::Certainty::exact, range.introduced};
      require(assess_advisories(alone, first)[0].exposure == Exposure::affected,
              "the first release of a range is affected");
    }
  }
}

void check_advisories_text(std::string_view bytes) {
  const auto file = parse_advisory_file(bytes);
  if (accepted(file)) check_advisory_file(*file);
}

void check_cve_record(std::string_view bytes) {
  const auto record = parse_cve_record(bytes);
  if (!accepted(record)) return;
  const AdvisoryFile once = import_advisories({}, {*record}, kToday).file;
  check_advisory_file(once);
  const AdvisoryFile twice = import_advisories(once, {*record}, kToday).file;
  require(std::ranges::equal(once.advisories, twice.advisories, {}, &Advisory::ranges,
                             &Advisory::ranges),
          "importing a record again changes no range",
          advisory_file_text(once) + advisory_file_text(twice));
}

void check_journal(std::string_view bytes) {
  const auto journal = parse_journal(bytes);
  if (!journal) return;
  const auto again = parse_journal(journal_text(*journal));
  require(again && journal_text(*again) == journal_text(*journal), "a journal reads back");
}

// Each reader gets the files that look like its own, so the samples serve as seeds unchanged.
void check(std::string_view bytes) {
  if (bytes.contains("\"certify\"")) return check_stored_certificate(bytes);
  if (bytes.contains("\"mode\"")) return check_report(bytes);
  if (bytes.contains("\"cveMetadata\"")) return check_cve_record(bytes);
  if (bytes.contains("\"advisories\"")) return check_advisories_text(bytes);
  if (bytes.contains("\"changes\"")) return check_journal(bytes);
  check_policy(bytes);
}

}  // namespace
}  // namespace ferrings::doctor

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ferrings::doctor::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
