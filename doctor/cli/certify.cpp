#include <fmt/core.h>

#include <filesystem>

#include <set>
#include "ferrings/certify/run.h"
#include "ferrings/certify/signature.h"
#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/cli/peer_options.h"
#include "ferrings/doctor/observe.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

using reports::Certificate;
using reports::printable;

template <typename T>
std::vector<T> distinct_numbers(const Arguments& arguments, const std::string& name) {
  auto numbers = arguments.numbers<T>(name);
  if (numbers.size() > certify::Job::kPortsMax) {
    usage_error(fmt::format("--{} takes at most {} numbers", name, certify::Job::kPortsMax));
  }
  if (std::set(numbers.begin(), numbers.end()).size() != numbers.size()) {
    usage_error(fmt::format("--{} names one number twice", name));
  }
  return numbers;
}

// A bond, a bridge or a VLAN has no queues to bind. The device under it has.
std::string receiving_device(const std::string& interface) {
  const NicFacts nic = read_nic_facts(interface);
  if (!nic.link || !nic.link->is_virtual() || !nic.devices_below ||
      nic.devices_below->size() != 1) {
    return interface;
  }
  tell(fmt::format("certifying {}, which {} stands on", nic.devices_below->front(), interface));
  return nic.devices_below->front();
}

certify::Request request_of(const Arguments& arguments) {
  const bool standard = arguments.text("profile") == "default";
  certify::Request request{.profile = standard ? reports::Path::standard : reports::Path::zcrx,
                           .interface = required_text(arguments, "interface"),
                           .peer = host_and_port(arguments, "peer"),
                           .token = certify::Token::load(arguments.text("token-file")),
                           .rx_queues = distinct_numbers<uint32_t>(arguments, "rx-queue"),
                           .rx_buffer_size = arguments.number("rx-buffer-size").value_or(0),
                           .ports = distinct_numbers<uint16_t>(arguments, "port"),
                           .setup = arguments.flag("setup"),
                           .allow_virtual = arguments.flag("allow-virtual"),
                           .seed = arguments.number("seed").value_or(certify::random_seed()),
                           .disabled = disabled_features()};
  if (const auto mebibytes = arguments.number("mib")) request.mebibytes = *mebibytes;
  if (const auto timeout = arguments.number("timeout-ms")) {
    request.timeout = std::chrono::milliseconds(*timeout);
  }
  if (const auto wait = arguments.number("wait-seconds")) {
    request.turn_patience = std::chrono::seconds(*wait);
  }
  if (standard && (request.setup || !request.rx_queues.empty() || request.rx_buffer_size != 0)) {
    usage_error("--setup, --rx-queue and --rx-buffer-size are for --profile zcrx");
  }
  if (!request.ports.empty() &&
      request.ports.size() != std::max<size_t>(request.rx_queues.size(), 1)) {
    usage_error("--port takes one port for each queue of --rx-queue");
  }
  if (!standard) request.interface = receiving_device(request.interface);
  return request;
}

// The JSON comes last: whoever waits for it finds the others complete.
Result<> write_reports(const std::filesystem::path& folder, Certificate& certificate,
                       const std::optional<certify::SigningKey>& key) {
  certificate.version = FERRINGS_VERSION;
  certificate.generated_at = iso_time_now();
  const std::string json = certificate_json(certificate);
  const std::string signature_name = std::string("certificate.json") + certify::kSignatureEnding;
  std::vector<std::pair<std::string, std::string>> files{
      {"junit.xml", certificate_junit(certificate)},
      {"certificate.md", certificate_markdown(certificate)},
      {"certificate.html", certificate_html(certificate)}};
  if (key) {
    files.emplace_back(signature_name, key->sign(json));
  } else {
    unlink((folder / signature_name).c_str());  // That of an earlier run.
  }
  files.emplace_back("certificate.json", json);
  Result<> all;
  for (const auto& [name, text] : files) {
    const auto written = write_with_folders(folder / name, text);
    if (all) all = written;
  }
  return all;
}

// One line for each stage, on standard error. A terminal also sees how far the current one is.
class Progress {
 public:
  void advance(std::string_view stage, double done) const {
    if (live_) print(fmt::format("{}  {:<17} {:3.0f}%", kClearLine, stage, done * 100));
  }
  void finish(const reports::Stage& stage) const {
    line(fmt::format("  {:<17} {:<8} {}", stage.name, name_of(stage.status), stage.detail));
  }
  void line(const std::string& text) const {
    print(fmt::format("{}{}\n", live_ ? kClearLine : "", printable(text)));
  }

 private:
  static constexpr const char* kClearLine = "\r\x1b[K";

  static bool is_live() {
    const char* terminal = std::getenv("TERM");
    return isatty(STDERR_FILENO) != 0 && terminal != nullptr &&
           std::string_view(terminal) != "dumb";
  }
  static void print(const std::string& text) {
    // With the terminal gone, the run must still clean up and write its reports.
    [[maybe_unused]] const auto written = write_all(STDERR_FILENO, text);
  }

  bool live_ = is_live();
};

std::string conclusion(const Certificate& certificate, const std::string& folder) {
  const reports::Judgement& judgement = certificate.judgement;
  std::string text = printable(judgement.headline) + "\n";
  for (const std::string& reason : judgement.reasons) text += "  " + printable(reason) + "\n";
  for (const reports::PathCosts& costs : path_costs(certificate.evidence)) {
    // The others cost what their requests and connections do, not their bytes.
    if (costs.workload != "bulk" && costs.workload != "flows") continue;
    text += fmt::format("  {}: {}\n", costs.workload, cost_text(costs));
  }
  for (const reports::FeatureVerdict& feature : judgement.features) {
    text +=
        fmt::format("  {:<17} {:<10} {}\n", feature.name, name_of(feature.proof), feature.detail);
  }
  return text + fmt::format("The reports are in {}\n", printable(folder));
}

Exit run_certify(const Arguments& arguments) {
  const certify::Request request = request_of(arguments);
  const std::string folder = required_text(arguments, "report-dir");
  const auto cannot_write = [&](const Error& error) {
    return fmt::format("cannot write the reports to {}: {}", folder, error.message());
  };

  std::optional<certify::SigningKey> key;
  if (const auto file = arguments.text("sign")) key = load(*file, certify::SigningKey::parse);

  catch_stop_signals();
  // Should this process be killed, the pass of an earlier run must not stand for this one.
  Certificate certificate = certify::unfinished_certificate(request);
  if (const auto written = write_reports(folder, certificate, key); !written) {
    throw CommandError(Exit::unmet, cannot_write(written.error()));
  }

  const Progress progress;
  certificate = certify::run_certification(
      request, doctor::probe_in_child(request.disabled),
      {.on_progress = [&](std::string_view stage, double done) { progress.advance(stage, done); },
       .on_stage = [&](const reports::Stage& stage) { progress.finish(stage); },
       .on_notice = [&](const std::string& notice) { progress.line("  note: " + notice); },
       .interrupted = stop_requested});

  if (const auto written = write_reports(folder, certificate, key); !written) {
    throw CommandError(Exit::unmet, cannot_write(written.error()));
  }
  // The reports hold all of this, so a closed output does not change the exit code.
  [[maybe_unused]] const auto printed =
      write_all(STDOUT_FILENO, arguments.flag("json") ? certificate_json(certificate)
                                                      : conclusion(certificate, folder));
  return certificate.judgement.verdict == reports::Verdict::certified ? Exit::success : Exit::unmet;
}

}  // namespace

Command certify_command() {
  Option interface = interface_option();
  interface.help = "The interface to certify; required";
  return {
      .name = "certify",
      .summary = "Prove zero-copy receive, or the default path, with traffic from a peer",
      .description =
          "Checks the host and the route, then receives verified traffic from `ferrings peer` on a "
          "second machine while the kernel counts the bytes that it copies. The verdict is "
          "certified, copied, inconclusive, blocked or failed, and only the first exits 0; the "
          "others exit 2.\n"
          "DIR gets certificate.json, certificate.html, certificate.md and junit.xml, whatever the "
          "verdict.",
      .options = {interface,
                  peer_option(),
                  {"report-dir", Value::folder, "DIR", "Where the reports go; required"},
                  token_file_option(),
                  {"sign", Value::file, "KEY",
                   "Sign certificate.json with this Ed25519 key, in PEM"},
                  {"profile",
                   Value::choice,
                   "NAME",
                   "zcrx, or default for a NIC without it",
                   {},
                   {"zcrx", "default"}},
                  {.name = "setup", .help = "Set the NIC up for the run, and revert it afterwards"},
                  {.name = "allow-virtual", .help = "Accept a device that is not physical"},
                  {"rx-queue", Value::numbers, "N,...",
                   "The queues to bind, with a thread each (default: the one that is set up, or "
                   "the last)"},
                  rx_buffer_size_option(),
                  ports_option("A port for each queue (default: that of its rule, or 9471 and up)"),
                  number_option("mib", "The MiB that each large stage moves (default: 1024)", 1,
                                1U << 20),
                  number_option("seed", "The seed of the traffic (default: random)", 0, UINT32_MAX),
                  number_option("timeout-ms", "The longest wait without progress (default: 20000)",
                                1, INT32_MAX),
                  number_option("wait-seconds", "The longest wait for a busy peer (default: 1800)",
                                0, INT32_MAX),
                  {.name = "json", .help = "Print the certificate in place of its summary"}},
      .examples = {"ferrings certify -i eth1 --peer 192.0.2.2:9470 --setup --report-dir out",
                   "ferrings certify -i eth0 --peer 192.0.2.2:9470 --profile default "
                   "--report-dir out"},
      .run = run_certify};
}

}  // namespace ferrings::cli
