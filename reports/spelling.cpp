// Guesses at mistyped names.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

std::string simplified(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replace = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replace, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> known) {
  constexpr size_t kLongestName = 80;
  constexpr size_t kShortestPart = 4;
  name = name.substr(0, kLongestName);
  const std::string typed = simplified(name);
  const size_t tolerated = std::max<size_t>(2, typed.size() / 3);
  size_t best_distance = tolerated + 1;
  const std::string* best = nullptr;
  for (const std::string& candidate : known) {
    const std::string letters = simplified(candidate);
    size_t distance = edit_distance(typed, letters);
    if (typed.size() >= kShortestPart && letters.contains(typed)) {
      distance = std::min(distance, tolerated);
    }
    if (distance < best_distance) {
      best_distance = distance;
      best = &candidate;
    }
  }
  std::string message = fmt::format("unknown {} \"{}\"", kind, printable(name));
  if (best != nullptr) message += fmt::format("; did you mean \"{}\"?", *best);
  return message;
}

bool is_slip_for(std::string_view typed, std::string_view name) {
  // Among short names, two edits already make another word.
  constexpr size_t kShortName = 5;
  const size_t tolerated = name.size() <= kShortName ? 1 : 2;
  return typed.size() <= 2 * name.size() &&
         edit_distance(simplified(typed), simplified(name)) <= tolerated;
}

}  // namespace ferrings::reports
