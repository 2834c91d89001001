#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/probe/kernel/result.h"

namespace ferrings {

// What the probe can prove by using it.
enum class Feature : uint8_t {
  io_uring,  // All three system calls answer. Without it nothing else is tested.
  accept,
  recv,
  send,
  provided_buffers,
  multishot_accept,
  multishot_recv,
  buffer_ring,
  incremental_buffers,
  recv_bundle,
  send_zc,
  send_zc_report,
  registered_send,  // SEND_ZC from a buffer in a sparse registered table.
  registered_files,
  linked_operations,
  socket_commands,  // getsockopt(SO_PEERNAME) as a ring operation.
  cqe32,
  coop_taskrun,
  defer_taskrun,
  sqpoll,
  napi_busy_poll,
  fast_poll,
  zcrx,
};
inline constexpr size_t kFeatureCount = static_cast<size_t>(Feature::zcrx) + 1;

class FeatureSet {
 public:
  FeatureSet() = default;
  FeatureSet(std::initializer_list<Feature> features) {
    for (const Feature feature : features) add(feature);
  }
  static FeatureSet all() {
    FeatureSet set;
    set.bits_.set();
    return set;
  }

  void add(Feature feature) { bits_.set(static_cast<size_t>(feature)); }
  [[nodiscard]] bool empty() const { return bits_.none(); }
  [[nodiscard]] bool contains(Feature feature) const { return bits_[static_cast<size_t>(feature)]; }

 private:
  std::bitset<kFeatureCount> bits_;
};

// The name that users type and reports carry, such as "multishot-recv".
std::string_view feature_name(Feature feature);
std::optional<Feature> feature_named(std::string_view name);
std::vector<std::string> feature_names();

// Reads a comma-separated list, as in FERRINGS_DISABLE. An unknown name is an error.
Result<FeatureSet> parse_feature_list(std::string_view list);

// The features that FERRINGS_DISABLE names; none when it is unset.
Result<FeatureSet> features_disabled_by_environment();

enum class Support : uint8_t { not_tested, no, yes };

// "not-tested", "no" or "yes".
std::string_view support_name(Support support);

struct FeatureResult {
  Support support = Support::not_tested;
  bool disabled = false;  // Switched off by the operator, and so not tested.
  Error why;              // Unless `yes`: the step that failed, or why nothing was tried.
  std::string advisory;   // Those that name it and affect this kernel. A plan then leaves it out.
};

struct Capabilities {
  std::array<FeatureResult, kFeatureCount> results;
  Result<> advisories_read;  // An error if the host's advisory file is broken.

  FeatureResult& operator[](Feature feature) { return results[static_cast<size_t>(feature)]; }
  const FeatureResult& operator[](Feature feature) const {
    return results[static_cast<size_t>(feature)];
  }
  [[nodiscard]] bool has(Feature feature) const { return (*this)[feature].support == Support::yes; }
};

// Tries each wanted feature, and what it builds on, over loopback in this process. Bounded in time
// and safe to call from any thread. A seccomp filter may kill the process for it.
Capabilities try_features(const FeatureSet& wanted, const FeatureSet& disabled);

// The same for a program that has to survive: under a filter, a child process goes first. It also
// notes the host's advisories. If nothing is wanted, it makes no io_uring call.
Capabilities probe_capabilities(const FeatureSet& wanted, const FeatureSet& disabled);

// As if FERRINGS_DISABLE had named it too: the features that need it go with it.
void switch_off(Capabilities& capabilities, Feature feature);

}  // namespace ferrings
