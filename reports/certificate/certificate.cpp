#include "ferrings/reports/certificate.h"

#include <fmt/core.h>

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

const Stage* Evidence::stage(std::string_view name) const {
  const auto found = std::ranges::find(stages, name, &Stage::name);
  return found == stages.end() ? nullptr : &*found;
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
