#include "ferrings/doctor/cli/gate.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "ferrings/certify/signature.h"
#include "ferrings/doctor/catalogue.h"
#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

// Absent when nothing asks for a gate.
std::optional<reports::Policy> chosen_gate(const Arguments& arguments,
                                           const reports::Vocabulary& vocabulary) {
  std::vector<std::string> names = arguments.list("require");
  if (arguments.flag("require-ready")) names.emplace_back(doctor::kRoundTripId);
  if (arguments.flag("require-zcrx")) names.emplace_back(doctor::kZcrxReadyId);
  if (arguments.text("certificate")) names.emplace_back(doctor::kCertificateId);
  const auto file = arguments.text("policy");
  const std::vector<std::string> levels = arguments.list("fail-on");
  if (names.empty() && !file && levels.empty()) return std::nullopt;

  reports::Policy policy;
  if (file) {
    policy = load(*file,
                  [&](std::string_view bytes) { return reports::parse_policy(bytes, vocabulary); });
  }
  for (const std::string& name : names) {
    const auto ids = reports::resolve_name(vocabulary, name);
    if (!ids) usage_error("--require: " + ids.error());
    policy.required.insert(policy.required.end(), ids->begin(), ids->end());
  }
  // The strictest holds: a flag cannot weaken a policy, or an earlier flag.
  for (const std::string& level : levels) {
    if (level == "warn") policy.fail_on = reports::Status::warn;
    if (!policy.fail_on) policy.fail_on = reports::Status::fail;
  }
  if (policy.asks_for_nothing()) {
    reject_file(
        *file,
        R"(this policy requires nothing, so every host would meet it; add "require": ["ready"])");
  }
  return policy;
}

certify::Claim load_claim(const std::string& file,
                          const std::optional<std::vector<certify::PublicKey>>& trusted) {
  const std::string bytes = read_input(file);
  const auto certificate = reports::parse_certificate(bytes);
  if (!certificate) reject_file(file, certificate.error());
  certify::Claim claim = certify::claim_of(*certificate);
  if (!trusted) return claim;

  constexpr size_t kSignatureBytesMax = 4096;
  const std::string beside = file + certify::kSignatureEnding;
  const auto signature = read_file(beside, kSignatureBytesMax);
  const std::string problem =
      signature ? certify::signature_problem(bytes, *signature, *trusted)
                : fmt::format("it is not signed: {}: {}", beside, signature.error().message());
  claim.is_signed = problem.empty();
  if (!claim.is_signed) claim.objection = fmt::format("{} is refused: {}", file, problem);
  return claim;
}

doctor::Certificates chosen_certificates(const Arguments& arguments) {
  const auto path = arguments.text("certificate");
  std::optional<std::vector<certify::PublicKey>> trusted;
  if (const auto keys = arguments.text("trust")) {
    if (!path) usage_error("--trust is for a --certificate");
    trusted = load(*keys, certify::parse_public_keys);
  }
  doctor::Certificates certificates;
  if (!path) return certificates;
  std::error_code error;
  const auto found =
      std::filesystem::is_directory(*path, error)
          ? find_files(*path, [](std::string_view name) { return has_ending(name, {".json"}); })
          : FoundFiles{{*path}};
  if (!found) reject_file(*path, found.error().message());
  for (const std::string& file : found->files) {
    certificates.add(load_claim(file, trusted));
  }
  if (certificates.all().empty()) reject_file(*path, "there is no certificate in it");
  return certificates;
}

}  // namespace

std::vector<Option> gate_options() {
  return {{.name = "require-ready", .help = "Require that the transport works"},
          {.name = "require-zcrx", .help = "Require that zero-copy receive is ready too"},
          {.name = "require",
           .value = Value::list,
           .placeholder = "A,B",
           .help = "Require that these features or findings pass",
           .choices = feature_names()},
          {.name = "fail-on",
           .value = Value::choice,
           .placeholder = "LEVEL",
           .help = "Fail on any finding this bad that is not optional",
           .choices = {"warn", "fail"}},
          {"policy", Value::file, "FILE", "Apply the rules and waivers in FILE"},
          {"certificate", Value::file, "PATH",
           "Require that this file, or one in this folder, is a pass for the host"},
          {"trust", Value::file, "KEYS",
           "Take only certificates that one of these public keys has signed"},
          advisories_option()};
}

doctor::Rules chosen_rules(const Arguments& arguments, const AdvisoryFile& advisories) {
  return {advisories, zcrx_risk_accepted(), chosen_gate(arguments, doctor::vocabulary(advisories)),
          std::time(nullptr), chosen_certificates(arguments)};
}

std::vector<Option> report_options(const std::vector<std::string>& formats) {
  return {format_option(formats),
          json_option(),
          compact_option(),
          {.name = "verbose", .help = "In text, also list what passed or was skipped"},
          output_option(),
          {"write", Value::text, "FORMAT=FILE", "Also write that format to FILE; may be repeated"}};
}

ReportTargets::ReportTargets(const Arguments& arguments, const std::vector<std::string>& formats)
    : targets_{{chosen_format(arguments), arguments.text("output"), wants_colour(arguments)}} {
  for (const std::string& choice : arguments.list("write")) {
    const size_t equals = choice.find('=');
    if (equals == std::string::npos || equals + 1 == choice.size()) {
      usage_error(fmt::format(R"(--write takes FORMAT=FILE, such as junit=ferrings.xml, not "{}")",
                              choice));
    }
    Target target{choice.substr(0, equals), choice.substr(equals + 1)};
    if (std::ranges::count(formats, target.format) == 0) {
      usage_error("--write: " + reports::unknown_name("format", target.format, formats));
    }
    if (std::ranges::count(targets_, target.file, &Target::file) != 0) {
      usage_error(fmt::format("--write: {} is named twice", *target.file));
    }
    targets_.push_back(std::move(target));
  }
}

void ReportTargets::write(
    const std::function<std::string(const std::string& format, bool colour)>& render) const {
  std::vector<std::string> failures;
  for (const Target& target : targets_) {
    try {
      emit_to(target.file, render(target.format, target.colour));
    } catch (const CommandError& error) {
      failures.emplace_back(error.what());
    }
  }
  if (!failures.empty()) run_error(reports::joined(failures, "; "));
}

}  // namespace ferrings::cli
