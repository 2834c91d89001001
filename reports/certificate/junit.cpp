#include <fmt/core.h>

#include "ferrings/reports/certificate.h"
#include "ferrings/reports/escapes.h"
#include "ferrings/reports/text.h"
#include "ferrings/reports/time.h"

namespace ferrings::reports {
namespace {

struct Suite {
  std::string cases;
  size_t tests = 0;
  size_t failures = 0;
  size_t skipped = 0;

  void add(std::string_view group, std::string_view name, StepStatus status,
           std::string_view detail, uint64_t elapsed_ns = 0) {
    const std::string text = escape_xml(detail);
    std::string body = fmt::format("<system-out>{}</system-out>", text);
    if (status == StepStatus::failed) {
      ++failures;
      body = fmt::format("<failure message=\"{0}\">{0}</failure>", text);
    } else if (status == StepStatus::skipped) {
      ++skipped;
      body = fmt::format("<skipped message=\"{}\"/>", text);
    }
    ++tests;
    cases += fmt::format(
        "    <testcase classname=\"certify.{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n", group,
        escape_xml(name), static_cast<double>(elapsed_ns) / 1e9, body);
  }
};

StepStatus status_of(FeatureProof proof) {
  if (proof == FeatureProof::unproved) return StepStatus::failed;
  return proof == FeatureProof::excluded ? StepStatus::skipped : StepStatus::passed;
}

}  // namespace

std::string certificate_junit(const Certificate& certificate) {
  const Judgement& judgement = certificate.judgement;
  Suite suite;
  // Every stage can pass in a run that is not certified, so the verdict is a case of its own.
  suite.add("verdict", "certified",
            judgement.verdict == Verdict::certified ? StepStatus::passed : StepStatus::failed,
            fmt::format("{}: {}", judgement.headline, joined(judgement.reasons, "; ")));
  for (const Stage& stage : certificate.evidence.stages) {
    suite.add("stage", stage.name, stage.status, stage.detail, stage.elapsed_ns);
  }
  for (const FeatureVerdict& feature : judgement.features) {
    suite.add("feature", feature.name, status_of(feature.proof), feature.detail);
  }
  for (const PreflightCheck& check : certificate.evidence.checks) {
    suite.add("preflight", check.id, check.status, check.detail);
  }
  std::string properties;
  for (const HostSetting& setting : certificate.fingerprint) {
    properties += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n",
                              escape_xml(setting.name), escape_xml(setting.value));
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>"
      "<testsuites name=\"{0}\" tests=\"{1}\" failures=\"{2}\" errors=\"0\">\n"
      "  <testsuite name=\"{0}\" tests=\"{1}\" failures=\"{2}\" errors=\"0\" skipped=\"{3}\" "
      "timestamp=\"{6}\">\n"
      "    <properties>\n{4}    </properties>\n{5}  </testsuite>\n</testsuites>\n",
      escape_xml(judgement.headline), suite.tests, suite.failures, suite.skipped, properties,
      suite.cases, junit_time(parse_iso_time(certificate.generated_at).value_or(0)));
}

}  // namespace ferrings::reports
