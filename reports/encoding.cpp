// Bytes of any encoding on their way in, and text that is safe to print on its way out.

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <bit>
#include <iterator>

#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

using namespace std::string_view_literals;

std::unexpected<std::string> bad_encoding(std::string_view before, std::string_view cause) {
  return std::unexpected(fmt::format("line {}: {}", std::ranges::count(before, '\n') + 1, cause));
}

using Decoded = std::expected<std::string, std::string>;

Decoded from_utf8(std::string_view bytes) {
  const std::string_view valid(bytes.begin(), utf8::find_invalid(bytes.begin(), bytes.end()));
  if (valid.size() == bytes.size()) return std::string(bytes);
  return bad_encoding(valid, "this is not UTF-8; save the file as UTF-8");
}

// Not by iconv, whose modules a host may lack.
template <typename Unit>
Decoded from_units(std::string_view bytes, std::endian order) {
  std::basic_string<Unit> units(bytes.size() / sizeof(Unit), 0);
  bytes.copy(reinterpret_cast<char*>(units.data()), units.size() * sizeof(Unit));
  if (order != std::endian::native)
    std::ranges::transform(units, units.begin(), std::byteswap<Unit>);
  const std::string broken = fmt::format("broken UTF-{} text", sizeof(Unit) * 8);
  std::string text;
  try {
    if constexpr (sizeof(Unit) == 2) {
      utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
    } else {
      utf8::utf32to8(units.begin(), units.end(), std::back_inserter(text));
    }
  } catch (const utf8::exception&) {
    return bad_encoding(text, broken);
  }
  if (bytes.size() % sizeof(Unit) != 0) return bad_encoding(text, broken);
  return text;
}

// Without a mark, the zero bytes of the first character, which is ASCII, give the encoding away.
Decoded to_utf8(std::string_view bytes) {
  using enum std::endian;
  if (bytes.size() >= 4 && bytes.starts_with("\0\0"sv)) return from_units<char32_t>(bytes, big);
  if (bytes.size() >= 4 && bytes.substr(2, 2) == "\0\0"sv)
    return from_units<char32_t>(bytes, little);
  if (bytes.size() < 2) return from_utf8(bytes);
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return from_units<char16_t>(bytes, big);
  if (bytes.starts_with("\xff\xfe") || bytes[1] == 0) return from_units<char16_t>(bytes, little);
  return from_utf8(bytes);
}

bool is_invisible(char32_t code) {
  return (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

}  // namespace

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(utf8::starts_with_bom(text.begin(), text.end()) ? std::size(utf8::bom) : 0);
}

std::expected<std::string, std::string> decode_text(std::string_view bytes) {
  auto text = to_utf8(bytes);
  if (text) text->erase(0, text->size() - without_byte_order_mark(*text).size());
  return text;
}

std::string printable(std::string_view text) {
  std::string out;
  const auto spell_byte = [&](char byte) {
    out += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  };
  for (auto at = text.begin(); at != text.end();) {
    for (const auto valid_end = utf8::find_invalid(at, text.end()); at != valid_end;) {
      const auto start = at;
      const uint32_t code = utf8::unchecked::next(at);
      if (code < 0x20 || code == 0x7f) {
        spell_byte(*start);
      } else if (is_invisible(code)) {
        out += fmt::format("\\u{:04x}", code);
      } else {
        out.append(start, at);
      }
    }
    if (at != text.end()) spell_byte(*at++);
  }
  return out;
}

}  // namespace ferrings::reports
