#include "ferrings/transport/plan.h"

#include <fmt/core.h>
#include <liburing.h>

#include <bit>

namespace ferrings {
namespace {

constexpr std::initializer_list<Feature> kEssential = {Feature::io_uring, Feature::accept,
                                                       Feature::recv, Feature::send};
constexpr std::initializer_list<Feature> kEssentialForZcrx = {Feature::defer_taskrun,
                                                              Feature::cqe32};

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
  return {};
}

unsigned ring_flags(const Capabilities& capabilities, const TransportOptions& options,
                    DriverKind driver) {
  // A DEFER_TASKRUN ring wakes only a thread that waits inside it: polled from outside, its
  // completions come late or never.
  if (driver == DriverKind::threaded && capabilities.has(Feature::defer_taskrun)) {
    return IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG |
           IORING_SETUP_SUBMIT_ALL | (options.zero_copy_receive ? IORING_SETUP_CQE32 : 0);
  }
  if (!capabilities.has(Feature::coop_taskrun)) return 0;
  return IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL;
}

bool wants_registered_pool(const TransportOptions& options) {
  return options.registered_send || options.zero_copy_send == ZeroCopySend::always;
}

}  // namespace

Result<> require(const Capabilities& capabilities, std::initializer_list<Feature> features) {
  for (const Feature feature : features) {
    if (capabilities.has(feature)) continue;
    Error why = capabilities[feature].why;
    if (why.detail.empty()) why.detail = fmt::format("{} is not usable", feature_name(feature));
    return std::unexpected(std::move(why));
  }
  return {};
}

FeatureSet features_wanted(const TransportOptions& options, DriverKind driver) {
  FeatureSet wanted{Feature::multishot_accept, Feature::multishot_recv,  Feature::buffer_ring,
                    Feature::provided_buffers, Feature::socket_commands, Feature::coop_taskrun};
  for (const Feature feature : kEssential) wanted.add(feature);
  if (driver == DriverKind::threaded) wanted.add(Feature::defer_taskrun);
  if (options.zero_copy_receive) wanted.add(Feature::cqe32);
  if (options.recv_bundle) wanted.add(Feature::recv_bundle);
  if (wants_registered_pool(options)) wanted.add(Feature::registered_send);
  if (options.zero_copy_send != ZeroCopySend::off) {
    wanted.add(Feature::send_zc);
    wanted.add(Feature::send_zc_report);
  }
  return wanted;
}

Result<Plan> make_plan(const Capabilities& capabilities, const TransportOptions& options,
                       DriverKind driver) {
  FERRINGS_TRY(validate(options, driver));
  FERRINGS_TRY(require(capabilities, kEssential));
  if (options.zero_copy_receive) {
    FERRINGS_TRY(require(capabilities, kEssentialForZcrx));
  } else if (!capabilities.has(Feature::buffer_ring)) {
    FERRINGS_TRY(require(capabilities, {Feature::provided_buffers}));
  }

  Plan plan{.options = options, .ring_flags = ring_flags(capabilities, options, driver)};
  plan.multishot_accept = capabilities.has(Feature::multishot_accept);
  plan.multishot_recv = capabilities.has(Feature::multishot_recv);
  plan.buffer_ring = capabilities.has(Feature::buffer_ring) && !options.zero_copy_receive;
  plan.classic_buffers = capabilities.has(Feature::provided_buffers);
  plan.recv_bundle =
      options.recv_bundle && plan.buffer_ring && capabilities.has(Feature::recv_bundle);
  plan.registered_send =
      wants_registered_pool(options) && capabilities.has(Feature::registered_send);
  if (capabilities.has(Feature::send_zc)) plan.zero_copy_send = options.zero_copy_send;
  plan.zero_copy_report =
      plan.zero_copy_send != ZeroCopySend::off && capabilities.has(Feature::send_zc_report);
  plan.socket_commands = capabilities.has(Feature::socket_commands);
  return plan;
}

}  // namespace ferrings
