#include "ferrings/transport/plan.h"

#include <fmt/core.h>

#include <bit>
#include <cstdlib>

namespace ferrings {
namespace {

constexpr std::initializer_list<Feature> kEssential = {Feature::io_uring, Feature::accept,
                                                       Feature::recv, Feature::send};

Result<> validate(const TransportOptions& options, DriverKind driver) {
  const auto bad = [](const char* rule) { return failure("options", EINVAL, rule); };
  if (options.queue_depth == 0) return bad("queue_depth must be at least 1");
  if (!std::has_single_bit(options.buffer_count) || options.buffer_count > 32768) {
    return bad("buffer_count must be a power of two from 1 to 32768");
  }
  if (options.buffer_size == 0) return bad("buffer_size must be at least 1");
  if (options.send_buffer_count == 0) return bad("send_buffer_count must be at least 1");
  if (options.send_buffer_size == 0) return bad("send_buffer_size must be at least 1");
  if (options.zero_copy_receive && options.recv_bundle) {
    return bad("recv_bundle and zero_copy_receive exclude each other");
  }
  if (options.zero_copy_receive && driver != DriverKind::threaded) {
    return bad("zero_copy_receive needs the threaded driver");
  }
  if (options.zero_copy_receive && options.backend == BackendChoice::epoll) {
    return bad("zero_copy_receive needs io_uring, and the chosen backend is epoll");
  }
  return {};
}

Result<BackendChoice> chosen_backend(const TransportOptions& options) {
  if (options.backend) return *options.backend;
  const char* name = std::getenv("FERRINGS_BACKEND");
  return parse_backend_choice(name != nullptr ? name : "");
}

Result<> check_proved(const Capabilities& capabilities, Feature feature) {
  if (capabilities.has(feature)) return {};
  Error why = capabilities[feature].why;
  if (why.detail.empty()) why.detail = fmt::format("{} is not usable", feature_name(feature));
  return std::unexpected(std::move(why));
}

Result<> check_receiving(const Capabilities& capabilities, const TransportOptions& options) {
  if (options.zero_copy_receive) {
    // Its own gate judges the advisories. It cannot do without these two.
    FERRINGS_TRY(check_proved(capabilities, Feature::defer_taskrun));
    return check_proved(capabilities, Feature::cqe32);
  }
  const Result<> ring = require(capabilities, {Feature::buffer_ring});
  return ring ? ring : require(capabilities, {Feature::provided_buffers});
}

bool wants_registered_pool(const TransportOptions& options) {
  return options.registered_send || options.zero_copy_send == ZeroCopySend::always;
}

Result<Plan> ring_plan(const Capabilities& capabilities, const TransportOptions& options,
                       DriverKind driver) {
  FERRINGS_TRY(require(capabilities, kEssential));
  FERRINGS_TRY(check_receiving(capabilities, options));

  Plan plan{.options = options};
  const FeatureSet wanted = features_wanted(options, driver);
  const auto take = [&](Feature feature) {
    if (!wanted.contains(feature)) return false;
    const Result<> usable = require(capabilities, {feature});
    if (!usable) plan.left_out.push_back({feature, usable.error().message()});
    return usable.has_value();
  };
  // A DEFER_TASKRUN ring wakes only a thread that waits inside it, so only that driver wants it.
  if (options.zero_copy_receive || take(Feature::defer_taskrun)) {
    plan.task_work = TaskWork::deferred;
  } else if (take(Feature::coop_taskrun)) {
    plan.task_work = TaskWork::cooperative;
  }
  plan.multishot_accept = take(Feature::multishot_accept);
  plan.multishot_recv = take(Feature::multishot_recv);
  plan.buffer_ring = !options.zero_copy_receive && take(Feature::buffer_ring);
  plan.classic_buffers = !options.zero_copy_receive && take(Feature::provided_buffers);
  plan.recv_bundle = take(Feature::recv_bundle) && plan.buffer_ring;
  // A registered send is a zero-copy send too.
  const bool send_zc = take(Feature::send_zc);
  plan.registered_send = take(Feature::registered_send) && send_zc;
  if (send_zc) plan.zero_copy_send = options.zero_copy_send;
  plan.zero_copy_report = plan.zero_copy_send != ZeroCopySend::off && take(Feature::send_zc_report);
  plan.socket_commands = take(Feature::socket_commands);
  return plan;
}

}  // namespace

Result<> require(const Capabilities& capabilities, std::initializer_list<Feature> features) {
  FERRINGS_TRY(capabilities.advisories_read);
  for (const Feature feature : features) {
    FERRINGS_TRY(check_proved(capabilities, feature));
    if (const std::string& advisory = capabilities[feature].advisory; !advisory.empty()) {
      return failure(
          fmt::format("this kernel's {} is affected by {}", feature_name(feature), advisory), 0);
    }
  }
  return {};
}

FeatureSet features_wanted(const TransportOptions& options, DriverKind driver) {
  if (chosen_backend(options).value_or(BackendChoice::epoll) == BackendChoice::epoll) return {};
  FeatureSet wanted{Feature::multishot_accept, Feature::multishot_recv,  Feature::buffer_ring,
                    Feature::provided_buffers, Feature::socket_commands, Feature::coop_taskrun};
  for (const Feature feature : kEssential) wanted.add(feature);
  if (driver == DriverKind::threaded) wanted.add(Feature::defer_taskrun);
  if (options.zero_copy_receive) wanted.add(Feature::cqe32);
  if (options.recv_bundle) wanted.add(Feature::recv_bundle);
  if (wants_registered_pool(options)) {
    wanted.add(Feature::send_zc);
    wanted.add(Feature::registered_send);
  }
  if (options.zero_copy_send != ZeroCopySend::off) {
    wanted.add(Feature::send_zc);
    wanted.add(Feature::send_zc_report);
  }
  return wanted;
}

Result<Plan> make_plan(const Capabilities& capabilities, const TransportOptions& options,
                       DriverKind driver) {
  const auto choice = chosen_backend(options);
  FERRINGS_TRY(choice);
  TransportOptions settled = options;
  settled.backend = *choice;
  FERRINGS_TRY(validate(settled, driver));
  if (*choice == BackendChoice::epoll) return epoll_plan(settled, {.step = "epoll was chosen"});
  FERRINGS_TRY(capabilities.advisories_read);

  if (options.zero_copy_receive) settled.backend = BackendChoice::io_uring;
  auto plan = ring_plan(capabilities, settled, driver);
  if (plan || settled.backend == BackendChoice::io_uring) return plan;
  return epoll_plan(settled, plan.error());
}

Plan epoll_plan(const TransportOptions& options, Error why_not_ring) {
  return {
      .options = options, .backend = BackendKind::epoll, .why_not_ring = std::move(why_not_ring)};
}

Result<BackendChoice> parse_backend_choice(std::string_view name) {
  if (name.empty() || name == "auto") return BackendChoice::automatic;
  if (name == "io_uring") return BackendChoice::io_uring;
  if (name == "epoll" || name == "node") return BackendChoice::epoll;
  return failure(
      fmt::format("FERRINGS_BACKEND must be auto, io_uring, epoll or node, not \"{}\"", name), 0);
}

std::vector<std::pair<const char*, bool>> modes_of(const Plan& plan) {
  return {{"multishotAccept", plan.multishot_accept},
          {"multishotRecv", plan.multishot_recv},
          {"providedBufferRing", plan.buffer_ring},
          {"recvBundle", plan.recv_bundle},
          {"registeredSendBuffer", plan.registered_send},
          {"zeroCopySend", plan.zero_copy_send != ZeroCopySend::off},
          {"zeroCopyReceive", plan.options.zero_copy_receive},
          {"zcrxReady", plan.options.zero_copy_receive}};
}

}  // namespace ferrings
