#pragma once

// Times are seconds since 1970, and are written in UTC.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ferrings::reports {

// Clocks of different hosts may disagree by this much before a time counts as in the future.
inline constexpr std::chrono::hours kClockSkewMax{24};

// Such as 2026-12-25T06:00:00.000Z.
std::string iso_time(int64_t seconds, int64_t milliseconds = 0);
// Only what iso_time() writes.
std::optional<int64_t> parse_iso_time(std::string_view text);

// A number with "m", "h" or "d", such as "36h".
std::optional<std::chrono::seconds> parse_age(std::string_view text);
// In its largest whole unit, such as "12 days".
std::string age_text(std::chrono::seconds age);

// Why something of that time is too old, or from the future; empty if it is neither.
std::string age_problem(int64_t time, int64_t now, std::optional<std::chrono::seconds> age_max);

}  // namespace ferrings::reports
