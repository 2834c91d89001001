#include "ferrings/doctor/observe.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>

#include "ferrings/doctor/observation_json.h"
#include "ferrings/probe/host/child.h"
#include "ferrings/probe/kernel/mapping.h"
#include "ferrings/probe/kernel/ring.h"
#include "ferrings/transport/round_trip.h"
#include "ferrings/zcrx/gather.h"

namespace ferrings::doctor {
namespace {

using Names = std::vector<std::string>;

// Far above the milliseconds that it takes, and above a few of the probe's own timeouts.
constexpr std::chrono::seconds kChildTimeout{10};

Result<std::string> attempt(Experiments& experiments, const std::function<std::string()>& work) {
  ChildOutcome outcome = run_in_child(work, kChildTimeout);
  if (outcome.signal != 0 && experiments.killing_signal.empty()) {
    experiments.killing_signal = signal_name(outcome.signal);
  }
  return std::move(outcome.output);
}

Result<Names> attempt_step(Experiments& experiments, const std::function<Result<Names>()>& step) {
  const auto text = attempt(experiments, [&] { return encode_step(step()); });
  FERRINGS_TRY(text);
  return decode_step(*text);
}

Capabilities probe(Experiments& experiments, const FeatureSet& disabled) {
  const auto text = attempt(
      experiments, [&] { return encode_capabilities(try_features(FeatureSet::all(), disabled)); });
  auto found = text ? decode_capabilities(*text) : std::unexpected(text.error());
  if (found) return std::move(*found);

  experiments.probe = std::unexpected(found.error());
  Capabilities nothing;
  for (FeatureResult& result : nothing.results) result.why.step = "needs io-uring";
  const bool killed = !experiments.killing_signal.empty();
  nothing[Feature::io_uring] = {killed ? Support::no : Support::not_tested, false, found.error()};
  return nothing;
}

// No such descriptor, no entries and no parameters: nothing is made, whoever answers.
BlankCall blank_call(const char* name, long number, long first_argument) {
  const ChildOutcome outcome = run_in_child(
      [&] {
        return syscall(number, first_argument, 0L, 0L, 0L, 0L, 0L) < 0 ? errno_name(errno)
                                                                       : "success";
      },
      kChildTimeout);
  return {name, outcome.signal != 0 ? signal_name(outcome.signal) : outcome.output.value_or("")};
}

Result<Names> round_trip(const Capabilities& capabilities) {
  const auto plan = loopback_round_trip(capabilities, BackendChoice::io_uring);
  FERRINGS_TRY(plan);
  Names used;
  const auto note = [&](bool in_use, Feature feature) {
    if (in_use) used.emplace_back(feature_name(feature));
  };
  note(plan->multishot_accept, Feature::multishot_accept);
  note(plan->multishot_recv, Feature::multishot_recv);
  note(true, plan->buffer_ring ? Feature::buffer_ring : Feature::provided_buffers);
  note(plan->task_work == TaskWork::cooperative, Feature::coop_taskrun);
  note(plan->socket_commands, Feature::socket_commands);
  return used;
}

Result<Names> epoll_round_trip() {
  FERRINGS_TRY(loopback_round_trip({}, BackendChoice::epoll));
  return {};
}

// The limit is shared by all of a user's processes, so only trying shows what is left of it.
Result<Names> lock_memory(size_t bytes) {
  const auto memory = Mapping::anonymous(bytes);
  FERRINGS_TRY(memory);
  const auto ring = Ring::create(TransportOptions().queue_depth);
  FERRINGS_TRY(ring);
  const iovec buffer{memory->data(), memory->size()};
  const int rc = ring->register_resource(IORING_REGISTER_BUFFERS, &buffer, 1);
  if (rc < 0) return failure("io_uring_register BUFFERS", -rc);
  // Closing the ring would give the memory back only later, and the next run may start sooner.
  ring->register_resource(IORING_UNREGISTER_BUFFERS, nullptr, 0);
  return {};
}

void experiment(Observation& seen) {
  Experiments& experiments = seen.experiments;
  const FeatureResult& io_uring = seen.capabilities[Feature::io_uring];
  const TransportOptions defaults;
  experiments.memlock_need_bytes = uint64_t{defaults.send_buffer_count} * defaults.send_buffer_size;

  const char* setting = std::getenv("FERRINGS_BACKEND");
  experiments.backend_setting = setting != nullptr ? setting : "";
  const auto on_epoll = attempt_step(experiments, epoll_round_trip);
  experiments.epoll_round_trip = on_epoll ? Result<>() : std::unexpected(on_epoll.error());

  if (io_uring.support == Support::yes) {
    experiments.round_trip =
        attempt_step(experiments, [&] { return round_trip(seen.capabilities); });
    const auto locked =
        attempt_step(experiments, [&] { return lock_memory(experiments.memlock_need_bytes); });
    experiments.memlock = locked ? Result<>() : std::unexpected(locked.error());
    return;
  }
  experiments.round_trip = std::unexpected(io_uring.why);
  if (io_uring.disabled) return;
  experiments.blank_calls = {blank_call("io_uring_setup", SYS_io_uring_setup, 0),
                             blank_call("io_uring_enter", SYS_io_uring_enter, INT32_MAX),
                             blank_call("io_uring_register", SYS_io_uring_register, INT32_MAX)};
  seen.host.io_uring_built = read_io_uring_config(seen.host.kernel.release);
}

}  // namespace

Capabilities probe_in_child(const FeatureSet& disabled) {
  Experiments unused;
  return probe(unused, disabled);
}

Observation observe(HostFacts host, const FeatureSet& disabled, const ZcrxRequest& request,
                    const ZcrxAdvisories& advisories) {
  Observation seen{.time = std::time(nullptr), .host = std::move(host)};
  seen.capabilities = probe(seen.experiments, disabled);
  experiment(seen);
  seen.zcrx = gather_zcrx_facts(request, seen.capabilities, advisories);
  return seen;
}

}  // namespace ferrings::doctor
