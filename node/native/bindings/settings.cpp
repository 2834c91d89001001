#include "ferrings/node/native/bindings/settings.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace ferrings::addon {
namespace {

// Whether another try would fail in the same way: a policy refused, or the kernel lacks it. Running
// out of descriptors, memory or time passes.
bool lasts(const FeatureResult& result) {
  switch (result.why.code) {
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS:
    case EAGAIN:
    case ETIMEDOUT:
      return false;
    default:
      // One that was not tested without an errno needs another, which speaks for both.
      return result.support != Support::not_tested || result.why.code == 0;
  }
}

// Keeps only probes whose results last. Trying again takes a few milliseconds.
Capabilities probe_once(const FeatureSet& wanted, const FeatureSet& disabled) {
  struct Cache {
    std::mutex mutex;
    std::map<std::string, Capabilities> known;
  };
  static auto& cache = *new Cache;  // Never freed: workers may use it while the process exits.

  std::string key;
  for (size_t index = 0; index < kFeatureCount; ++index) {
    const auto feature = static_cast<Feature>(index);
    key += disabled.contains(feature) ? 'd' : (wanted.contains(feature) ? 'w' : '-');
  }
  const std::scoped_lock lock(cache.mutex);
  if (const auto found = cache.known.find(key); found != cache.known.end()) return found->second;

  Capabilities host = probe_capabilities(wanted, disabled);
  if (host.advisories_read && std::ranges::all_of(host.results, lasts)) cache.known[key] = host;
  return host;
}

}  // namespace

Result<Plan> plan_for(const Settings& settings) {
  const auto disabled = parse_feature_list(settings.disabled_features);
  if (!disabled) return failure("FERRINGS_DISABLE", 0, disabled.error().message());
  const FeatureSet wanted = features_wanted(settings.transport, settings.driver);
  auto plan = make_plan(probe_once(wanted, *disabled), settings.transport, settings.driver);
  if (plan && settings.sqpoll) {
    FERRINGS_TRY(require_features(settings, {Feature::sqpoll}));
    plan->task_work = TaskWork::kernel_thread;
  }
  return plan;
}

Result<> require_features(const Settings& settings, std::initializer_list<Feature> features) {
  const auto disabled = parse_feature_list(settings.disabled_features);
  FERRINGS_TRY(disabled);
  return require(probe_once(features, *disabled), features);
}

}  // namespace ferrings::addon
