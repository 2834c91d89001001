#include "ferrings/probe/capabilities.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/host/child.h"
#include "ferrings/probe/trials/trials.h"
#include "ferrings/reports/text.h"

namespace ferrings {
namespace {

struct Recipe {
  Feature feature;
  std::string_view name;
  Result<> (*trial)(const trials::Trial&);
  std::array<Feature, 2> needs{Feature::io_uring, Feature::io_uring};
  unsigned setup_flags = 0;  // Non-zero: the trial gets a ring of its own, made with these.
};

constexpr unsigned kInlineRing =
    IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL;
constexpr unsigned kDeferredRing = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;

// In the order of trying: a feature comes after those it needs.
constexpr std::array<Recipe, kFeatureCount> kRecipes{{
    {Feature::io_uring, "io-uring", nullptr},
    {Feature::accept, "accept", trials::accept},
    {Feature::recv, "recv", trials::recv},
    {Feature::send, "send", trials::send},
    {Feature::provided_buffers, "provided-buffers", trials::provided_buffers, {Feature::recv}},
    {Feature::buffer_ring, "buffer-ring", trials::buffer_ring, {Feature::recv}},
    {Feature::multishot_accept, "multishot-accept", trials::multishot_accept, {Feature::accept}},
    // Its buffers may also come from a buffer ring: see stand_in().
    {Feature::multishot_recv,
     "multishot-recv",
     trials::multishot_recv,
     {Feature::recv, Feature::provided_buffers}},
    {Feature::incremental_buffers,
     "incremental-buffers",
     trials::incremental_buffers,
     {Feature::buffer_ring}},
    {Feature::recv_bundle,
     "recv-bundle",
     trials::recv_bundle,
     {Feature::buffer_ring, Feature::multishot_recv}},
    {Feature::send_zc, "send-zc", trials::send_zc, {Feature::send}},
    {Feature::send_zc_report, "send-zc-report", trials::send_zc_report, {Feature::send_zc}},
    {Feature::registered_send, "registered-send", trials::registered_send, {Feature::send_zc}},
    {Feature::registered_files, "registered-files", trials::registered_files},
    {Feature::linked_operations, "linked-operations", trials::linked_operations},
    {Feature::socket_commands, "socket-commands", trials::socket_commands},
    {Feature::fast_poll, "fast-poll", trials::fast_poll},
    {Feature::napi_busy_poll, "napi-busy-poll", trials::napi_busy_poll},
    {Feature::coop_taskrun, "coop-taskrun", trials::round_trip, {}, kInlineRing},
    {Feature::defer_taskrun, "defer-taskrun", trials::defer_taskrun, {}, kDeferredRing},
    {Feature::cqe32, "cqe32", trials::round_trip, {}, IORING_SETUP_CQE32},
    {Feature::zcrx,
     "zcrx",
     trials::zcrx_present,
     {Feature::cqe32, Feature::defer_taskrun},
     kDeferredRing | IORING_SETUP_CQE32},
    {Feature::sqpoll, "sqpoll", trials::round_trip, {}, IORING_SETUP_SQPOLL},
}};

constexpr const char* kSwitchedOff = "switched off by FERRINGS_DISABLE";

// A feature that serves as well as `needed` does.
Feature stand_in(Feature needed) {
  return needed == Feature::provided_buffers ? Feature::buffer_ring : needed;
}

FeatureSet with_needs(FeatureSet features) {
  for (const Recipe& recipe : kRecipes | std::views::reverse) {
    if (!features.contains(recipe.feature)) continue;
    for (const Feature needed : recipe.needs) {
      features.add(needed);
      features.add(stand_in(needed));
    }
  }
  return features;
}

FeatureResult not_tested(Error why, bool disabled = false) {
  return {Support::not_tested, disabled, std::move(why)};
}

FeatureResult outcome(const Result<>& tried) {
  if (tried) return {.support = Support::yes};
  const Error& why = tried.error();
  // Running out of descriptors says nothing about the feature.
  if (why.code == EMFILE || why.code == ENFILE) return not_tested(why);
  return {.support = Support::no, .why = why};
}

std::optional<FeatureResult> unmet_need(const Recipe& recipe, const Capabilities& found) {
  for (const Feature needed : recipe.needs) {
    if (found.has(needed) || found.has(stand_in(needed))) continue;
    return not_tested({.step = fmt::format("needs {}", feature_name(needed))},
                      found[needed].disabled);
  }
  return std::nullopt;
}

// Trials share one plain ring: some kernels charge rings to RLIMIT_MEMLOCK and give the memory back
// only a while after the close, so a ring for each would use up a small limit.
class Prober {
 public:
  FeatureResult try_io_uring() {
    auto made = trials::Rig::create(0);
    if (!made) return outcome(std::unexpected(made.error()));
    shared_.emplace(std::move(*made));
    return outcome(trials::ring_works(*shared_));
  }

  FeatureResult try_feature(const Recipe& recipe, const Capabilities& so_far) {
    if (auto connected = connect(); !connected) return not_tested(connected.error());
    std::optional<trials::Rig> own;
    std::optional<trials::Rig>& rig = recipe.setup_flags != 0 ? own : shared_;
    if (!rig) {
      auto made = trials::Rig::create(recipe.setup_flags);
      if (!made && (recipe.setup_flags == 0 || made.error().code == ENOMEM)) {
        return not_tested(made.error());
      }
      if (!made) return outcome(std::unexpected(made.error()));
      rig.emplace(std::move(*made));
    }
    const Result<> tried = recipe.trial({*rig, *loopback_, *connection_, so_far});
    if (!tried) {
      abandon_sockets();
      rig.reset();
    }
    return outcome(tried);
  }

 private:
  Result<> connect() {
    if (connection_) return {};
    if (unreachable_) return std::unexpected(*unreachable_);
    auto listening = trials::Loopback::listen();
    auto connected = listening ? listening->connect() : std::unexpected(listening.error());
    if (!connected) {
      // Remembered, so that a firewall which drops loopback costs one timeout and not twenty.
      unreachable_ = connected.error();
      return std::unexpected(connected.error());
    }
    loopback_ = std::move(*listening);
    connection_ = std::move(*connected);
    return {};
  }

  // A failed trial may have left requests armed, which closing a socket would not end.
  void abandon_sockets() {
    shutdown(loopback_->listener(), SHUT_RDWR);
    shutdown(connection_->near.get(), SHUT_RDWR);
    connection_.reset();
    loopback_.reset();
  }

  std::optional<trials::Rig> shared_;
  std::optional<trials::Loopback> loopback_;
  std::optional<trials::Connection> connection_;
  std::optional<Error> unreachable_;
};

}  // namespace

std::string_view feature_name(Feature feature) {
  return std::ranges::find(kRecipes, feature, &Recipe::feature)->name;
}

std::optional<Feature> feature_named(std::string_view name) {
  const auto* found = std::ranges::find(kRecipes, name, &Recipe::name);
  if (found == kRecipes.end()) return std::nullopt;
  return found->feature;
}

std::vector<std::string> feature_names() {
  std::vector<std::string> names;
  names.reserve(kRecipes.size());
  for (const Recipe& recipe : kRecipes) names.emplace_back(recipe.name);
  return names;
}

std::string_view support_name(Support support) {
  return support == Support::yes ? "yes" : support == Support::no ? "no" : "not-tested";
}

Result<FeatureSet> parse_feature_list(std::string_view list) {
  FeatureSet features;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view name = reports::trimmed({part.begin(), part.end()});
    if (name.empty()) continue;
    const auto feature = feature_named(name);
    if (!feature) return failure(reports::unknown_name("feature", name, feature_names()), 0);
    features.add(*feature);
  }
  return features;
}

Result<FeatureSet> features_disabled_by_environment() {
  const char* list = std::getenv("FERRINGS_DISABLE");
  auto features = parse_feature_list(list != nullptr ? list : "");
  if (!features) features.error().step.insert(0, "FERRINGS_DISABLE: ");
  return features;
}

Capabilities try_features(const FeatureSet& wanted, const FeatureSet& disabled) {
  const FeatureSet to_try = with_needs(wanted);
  Capabilities found;
  Prober prober;
  found[Feature::io_uring] =
      disabled.contains(Feature::io_uring)
          ? FeatureResult{Support::no, true, {ENOSYS, "io_uring_setup", kSwitchedOff}}
          : prober.try_io_uring();
  for (const Recipe& recipe : kRecipes | std::views::drop(1)) {
    FeatureResult& result = found[recipe.feature];
    if (disabled.contains(recipe.feature)) {
      result = not_tested({.step = kSwitchedOff}, true);
    } else if (!to_try.contains(recipe.feature)) {
      result = not_tested({.step = "not asked for"});
    } else if (auto unmet = unmet_need(recipe, found)) {
      result = std::move(*unmet);
    } else {
      result = prober.try_feature(recipe, found);
    }
  }
  return found;
}

Capabilities probe_capabilities(const FeatureSet& wanted, const FeatureSet& disabled) {
  Result<> safe = failure("not asked for", 0);
  if (!wanted.empty())
    safe = disabled.contains(Feature::io_uring) ? Result<>() : survive_io_uring();
  if (safe) {
    Capabilities found = try_features(wanted, disabled);
    note_host_advisories(found);
    return found;
  }
  Capabilities nothing;
  for (FeatureResult& result : nothing.results) result.why.step = "needs io-uring";
  nothing[Feature::io_uring] = {safe.error().code == EPERM ? Support::no : Support::not_tested,
                                false, safe.error()};
  return nothing;
}

void switch_off(Capabilities& capabilities, Feature feature) {
  capabilities[feature] = not_tested({.step = kSwitchedOff}, true);
  for (const Recipe& recipe : kRecipes | std::views::drop(1)) {
    auto unmet = unmet_need(recipe, capabilities);
    if (unmet && unmet->disabled) capabilities[recipe.feature] = std::move(*unmet);
  }
}

}  // namespace ferrings
