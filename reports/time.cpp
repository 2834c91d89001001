#include "ferrings/reports/time.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <ctime>

namespace ferrings::reports {
namespace {

struct AgeUnit {
  char letter;
  const char* name;
  std::chrono::seconds length;
};

constexpr std::array kAgeUnits{AgeUnit{'d', "day", std::chrono::days(1)},
                               AgeUnit{'h', "hour", std::chrono::hours(1)},
                               AgeUnit{'m', "minute", std::chrono::minutes(1)}};

}  // namespace

std::string iso_time(int64_t seconds, int64_t milliseconds) {
  const time_t time = seconds;
  tm utc{};
  gmtime_r(&time, &utc);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", utc.tm_year + 1900,
                     utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                     milliseconds);
}

std::optional<int64_t> parse_iso_time(std::string_view text) {
  const std::string terminated(text);
  tm utc{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S.", &utc);
  if (rest == nullptr) return std::nullopt;
  uint16_t milliseconds = 0;
  std::from_chars(rest, terminated.data() + terminated.size(), milliseconds);
  const int64_t seconds = timegm(&utc);
  if (milliseconds > 999 || iso_time(seconds, milliseconds) != text) return std::nullopt;
  return seconds;
}

std::optional<std::chrono::seconds> parse_age(std::string_view text) {
  uint32_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || count == 0 || end + 1 != text.end()) return std::nullopt;
  for (const AgeUnit& unit : kAgeUnits) {
    if (unit.letter == *end) return count * unit.length;
  }
  return std::nullopt;
}

std::string age_text(std::chrono::seconds age) {
  for (const AgeUnit& unit : kAgeUnits) {
    // "36 hours" says more than "1 day".
    if (age != unit.length && age < 2 * unit.length) continue;
    return fmt::format("{} {}{}", age / unit.length, unit.name, age == unit.length ? "" : "s");
  }
  return "less than 2 minutes";
}

std::string age_problem(int64_t time, int64_t now, std::optional<std::chrono::seconds> age_max) {
  const std::chrono::seconds age(now - time);
  if (-age > kClockSkewMax) return fmt::format("is dated {} in the future", age_text(-age));
  if (!age_max || age <= *age_max) return {};
  return fmt::format("is {} old, and the limit is {}", age_text(age), age_text(*age_max));
}

}  // namespace ferrings::reports
