#include "ferrings/reports/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <chrono>
#include <numeric>
#include <optional>
#include <ranges>
#include <vector>

namespace ferrings::reports {
namespace {

using namespace std::string_view_literals;

constexpr char32_t kLastCodePoint = 0x10ffff;

bool is_surrogate(char32_t code) {
  return code >= 0xd800 && code <= 0xdfff;
}

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> kLeads{0, 0xc0, 0xe0, 0xf0};
  const size_t following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLeads[following] | code >> (6 * following));
  for (size_t left = following; left > 0; --left) {
    text += static_cast<char>(0x80 | (code >> (6 * (left - 1)) & 0x3f));
  }
}

struct Character {
  char32_t code;
  size_t size;
};

std::optional<Character> first_character(std::string_view text) {
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return Character{lead, 1};
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return std::nullopt;
  char32_t code = lead & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (next & 0x3f);
  }
  if (code < kSmallest[size] || code > kLastCodePoint || is_surrogate(code)) return std::nullopt;
  return Character{code, size};
}

std::unexpected<std::string> bad_encoding(std::string_view before, std::string_view cause) {
  return std::unexpected(fmt::format("line {}: {}", std::ranges::count(before, '\n') + 1, cause));
}

std::expected<std::string, std::string> from_utf8(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size();) {
    if (static_cast<unsigned char>(bytes[at]) < 0x80) {
      ++at;
      continue;
    }
    const auto character = first_character(bytes.substr(at));
    if (!character) {
      return bad_encoding(bytes.substr(0, at), "this is not UTF-8; save the file as UTF-8");
    }
    at += character->size;
  }
  return std::string(bytes);
}

std::expected<std::string, std::string> from_units(std::string_view bytes, size_t unit_size,
                                                   bool big_endian) {
  const auto take_unit = [&] {
    char32_t unit = 0;
    for (size_t index = 0; index < unit_size; ++index) {
      const size_t at = big_endian ? index : unit_size - 1 - index;
      unit = unit << 8 | static_cast<unsigned char>(bytes[at]);
    }
    bytes.remove_prefix(unit_size);
    return unit;
  };
  const std::string broken = fmt::format("broken UTF-{} text", unit_size * 8);
  std::string text;
  while (bytes.size() >= unit_size) {
    char32_t code = take_unit();
    if (unit_size == 2 && code >= 0xd800 && code < 0xdc00 && bytes.size() >= unit_size) {
      const char32_t low = take_unit();
      if (low >= 0xdc00 && low <= 0xdfff) code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    if (is_surrogate(code) || code > kLastCodePoint) return bad_encoding(text, broken);
    append_utf8(text, code);
  }
  if (!bytes.empty()) return bad_encoding(text, broken);
  return text;
}

// Without a mark, the zero bytes of the first character, which is ASCII, give the encoding away.
std::expected<std::string, std::string> to_utf8(std::string_view bytes) {
  if (bytes.size() >= 4 && bytes.starts_with("\0\0"sv)) return from_units(bytes, 4, true);
  if (bytes.size() >= 4 && bytes.substr(2, 2) == "\0\0"sv) return from_units(bytes, 4, false);
  if (bytes.size() < 2) return from_utf8(bytes);
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return from_units(bytes, 2, true);
  if (bytes.starts_with("\xff\xfe") || bytes[1] == 0) return from_units(bytes, 2, false);
  return from_utf8(bytes);
}

bool is_invisible(char32_t code) {
  return (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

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

std::expected<std::string, std::string> decode_text(std::string_view bytes) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  auto text = to_utf8(bytes);
  if (text && text->starts_with(kMark)) text->erase(0, kMark.size());
  return text;
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto character = first_character(text);
    if (!character || character->code < 0x20 || character->code == 0x7f) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (is_invisible(character->code)) {
      out += fmt::format("\\u{:04x}", static_cast<uint32_t>(character->code));
    } else {
      out += text.substr(0, character->size);
    }
    text.remove_prefix(character ? character->size : 1);
  }
  return out;
}

std::string escape_xml(std::string_view text) {
  std::string out;
  for (const char letter : printable(text)) {
    if ("<>&\"'"sv.contains(letter)) {
      out += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      out += letter;
    }
  }
  return out;
}

std::string escape_markdown(std::string_view text) {
  std::string out;
  for (const char letter : printable(text)) {
    if (letter == '<' || letter == '>' || letter == '&') {
      out += letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : "&amp;";
      continue;
    }
    if ("\\`*_[]|~#!$@"sv.contains(letter)) out += '\\';
    out += letter;
  }
  return out;
}

std::string markdown_code(std::string_view text) {
  const std::string line = printable(text);
  // Inside a span these cannot be escaped reliably.
  if (line.empty() || line.find_first_of("`|<") != std::string::npos) return escape_markdown(text);
  return "`" + line + "`";
}

size_t text_width(std::string_view text) {
  return static_cast<size_t>(
      std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

std::string padded(std::string_view text, size_t width) {
  return std::string(text) + std::string(width - std::min(width, text_width(text)), ' ');
}

std::string wrapped(std::string_view text, size_t indent, size_t width) {
  std::string out;
  size_t column = indent;
  for (const auto part : std::views::split(text, ' ')) {
    const std::string_view word(part.begin(), part.end());
    if (column > indent && column + 1 + text_width(word) > width) {
      out += "\n" + std::string(indent, ' ');
      column = indent;
    } else if (column > indent) {
      out += ' ';
      ++column;
    }
    out += word;
    column += text_width(word);
  }
  return out;
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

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

std::string shell_word(std::string_view name) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,/:@+";
  if (!name.empty() && name.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(name);
  }
  std::string quoted = "'";
  for (const char character : name) {
    quoted += character == '\'' ? std::string("'\\''") : std::string(1, character);
  }
  return quoted + "'";
}

bool is_date(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00";
  const auto fits = [](char letter, char shape) {
    return shape == '-' ? letter == '-' : letter >= '0' && letter <= '9';
  };
  if (!std::ranges::equal(text, kShape, fits)) return false;
  const auto number = [text](size_t at, size_t digits) {
    unsigned value = 0;
    std::from_chars(&text[at], &text[at] + digits, value);
    return value;
  };
  return std::chrono::year_month_day(std::chrono::year(static_cast<int>(number(0, 4))),
                                     std::chrono::month(number(5, 2)),
                                     std::chrono::day(number(8, 2)))
      .ok();
}

}  // namespace ferrings::reports
