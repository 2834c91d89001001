// Bytes of any encoding on their way in, and text that is safe to print on its way out.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "ferrings/reports/text.h"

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

}  // namespace ferrings::reports
