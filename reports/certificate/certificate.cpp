#include "ferrings/reports/certificate.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ferrings::reports {
namespace {

double ratio(uint64_t above, uint64_t below) {
  return below == 0 ? 0 : static_cast<double>(above) / static_cast<double>(below);
}

// At least three significant digits, in the largest unit that keeps the number at 1 or more.
template <size_t Count>
std::string scaled(double value, double step, const std::array<const char*, Count>& units) {
  size_t unit = 0;
  for (; value >= step && unit + 1 < Count; ++unit) value /= step;
  const int decimals = unit == 0 || value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

}  // namespace

double Traffic::gigabits_per_second() const {
  return 8 * ratio(bytes(), elapsed_ns);
}

double Traffic::requests_per_second() const {
  return 1e9 * ratio(requests, elapsed_ns);
}

double Traffic::seconds_per_gigabyte(uint64_t cpu_ns) const {
  return ratio(cpu_ns, bytes());
}

double Traffic::seconds_per_gibibyte(uint64_t cpu_ns) const {
  return seconds_per_gigabyte(cpu_ns) * (1 << 30) / 1e9;
}

const Stage* Evidence::stage(std::string_view name) const {
  const auto found = std::ranges::find(stages, name, &Stage::name);
  return found == stages.end() ? nullptr : &*found;
}

std::vector<uint32_t> Evidence::rx_queues() const {
  std::vector<uint32_t> queues;
  for (const Lane& lane : lanes) {
    if (lane.rx_queue) queues.push_back(*lane.rx_queue);
  }
  return queues;
}

std::vector<uint16_t> Evidence::ports() const {
  std::vector<uint16_t> all(lanes.size());
  std::ranges::transform(lanes, all.begin(), &Lane::port);
  return all;
}

bool Evidence::binds(std::optional<uint32_t> queue) const {
  return queue && std::ranges::count(lanes, queue, &Lane::rx_queue) != 0;
}

std::vector<PathCosts> path_costs(const Evidence& evidence) {
  const auto finished = [&](const std::string& name) -> const Traffic* {
    const Stage* stage = evidence.stage(name);
    return stage != nullptr && stage->traffic && stage->traffic->exact() ? &*stage->traffic
                                                                         : nullptr;
  };
  std::vector<PathCosts> all;
  for (const std::string workload : {"bulk", "flows", "requests", "churn"}) {
    PathCosts costs{workload, finished("zcrx-" + workload), finished("default-" + workload)};
    if (costs.zero_copy != nullptr && costs.copying != nullptr) all.push_back(std::move(costs));
  }
  return all;
}

std::string cost_text(const PathCosts& costs) {
  const Traffic& ours = *costs.zero_copy;
  const Traffic& theirs = *costs.copying;
  return fmt::format("{:.2f} s of thread CPU per GiB, against {:.2f} s with copying ({:.0f}%)",
                     ours.seconds_per_gibibyte(ours.thread_cpu_ns),
                     theirs.seconds_per_gibibyte(theirs.thread_cpu_ns),
                     100 * ratio(ours.thread_cpu_ns, theirs.thread_cpu_ns));
}

std::string numbered(std::string_view noun, const std::vector<uint32_t>& numbers) {
  return fmt::format("{}{} {}", noun, numbers.size() == 1 ? "" : "s", fmt::join(numbers, ", "));
}

std::string ports_text(const Evidence& evidence) {
  const std::vector<uint16_t> ports = evidence.ports();
  return numbered("port", {ports.begin(), ports.end()});
}

std::string bytes_text(uint64_t bytes) {
  return scaled(static_cast<double>(bytes), 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string duration_text(uint64_t nanoseconds) {
  return scaled(static_cast<double>(nanoseconds), 1000, std::array{"ns", "µs", "ms", "s"});
}

std::string throughput_text(const Traffic& traffic) {
  return scaled(traffic.gigabits_per_second() * 1e9, 1000,
                std::array{"bit/s", "kbit/s", "Mbit/s", "Gbit/s"});
}

}  // namespace ferrings::reports
