#include "ferrings/probe/advisories/package_version.h"

#include <algorithm>
#include <utility>

namespace ferrings {
namespace {

using Order = std::strong_ordering;

bool is_numeral(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

std::string_view take_while(std::string_view& text, bool (*wanted)(char)) {
  const std::string_view run(text.begin(), std::ranges::find_if_not(text, wanted));
  text.remove_prefix(run.size());
  return run;
}

// As text, because a run of digits may not fit any integer.
Order take_and_compare_numbers(std::string_view& left, std::string_view& right) {
  const auto take_digits = [](std::string_view& text) {
    take_while(text, [](char letter) { return letter == '0'; });
    const std::string_view digits = take_while(text, is_numeral);
    return std::pair(digits.size(), digits);
  };
  return take_digits(left) <=> take_digits(right);
}

// deb-version(7): a tilde, then the end of the text, then letters, then the rest.
int take_dpkg_weight(std::string_view& text) {
  if (text.empty() || is_numeral(text.front())) return 0;
  const char letter = text.front();
  text.remove_prefix(1);
  if (letter == '~') return -1;
  return static_cast<unsigned char>(letter) + (is_letter(letter) ? 0 : 256);
}

Order compare_dpkg_part(std::string_view left, std::string_view right) {
  while (!left.empty() || !right.empty()) {
    const int weight = take_dpkg_weight(left);
    Order order = weight <=> take_dpkg_weight(right);
    if (order == 0 && weight == 0) order = take_and_compare_numbers(left, right);
    if (order != 0) return order;
  }
  return Order::equal;
}

// In the order of rpm-version(7).
enum class RpmSegment : unsigned char { tilde, end, caret, letters, number };

RpmSegment next_rpm_segment(std::string_view& text) {
  take_while(text, [](char letter) {
    return !is_numeral(letter) && !is_letter(letter) && letter != '~' && letter != '^';
  });
  if (text.empty()) return RpmSegment::end;
  if (is_numeral(text.front())) return RpmSegment::number;
  if (is_letter(text.front())) return RpmSegment::letters;
  const bool tilde = text.front() == '~';
  text.remove_prefix(1);
  return tilde ? RpmSegment::tilde : RpmSegment::caret;
}

Order compare_rpm_part(std::string_view left, std::string_view right) {
  while (true) {
    const RpmSegment segment = next_rpm_segment(left);
    Order order = segment <=> next_rpm_segment(right);
    if (order != 0 || segment == RpmSegment::end) return order;
    if (segment == RpmSegment::number) order = take_and_compare_numbers(left, right);
    if (segment == RpmSegment::letters) {
      order = take_while(left, is_letter) <=> take_while(right, is_letter);
    }
    if (order != 0) return order;
  }
}

Order compare_by_parts(std::string_view left, std::string_view right,
                       Order (*compare)(std::string_view, std::string_view)) {
  const auto take_release = [](std::string_view& text) {
    const size_t dash = text.rfind('-');
    if (dash == std::string_view::npos) return std::string_view();
    return std::exchange(text, text.substr(0, dash)).substr(dash + 1);
  };
  const std::string_view left_release = take_release(left);
  const std::string_view right_release = take_release(right);
  const Order order = compare(left, right);
  return order != 0 ? order : compare(left_release, right_release);
}

}  // namespace

std::strong_ordering compare_as_dpkg(std::string_view left, std::string_view right) {
  return compare_by_parts(left, right, compare_dpkg_part);
}

std::strong_ordering compare_as_rpm(std::string_view left, std::string_view right) {
  return compare_by_parts(left, right, compare_rpm_part);
}

}  // namespace ferrings
