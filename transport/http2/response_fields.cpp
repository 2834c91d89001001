#include "ferrings/transport/http2/response_fields.h"

#include <algorithm>
#include <charconv>
#include <span>

#include "ferrings/transport/http/parser/scan.h"

namespace ferrings::http2 {
namespace {

constexpr std::string_view kVersion = "HTTP/1.1 ";
constexpr std::string_view kLineEnd = "\r\n";
constexpr size_t kStatusDigits = 3;

// RFC 9113 8.2.2.
bool is_connection_specific(std::string_view name) {
  return name == "connection" || name == "keep-alive" || name == "transfer-encoding" ||
         name == "upgrade" || name == "proxy-connection" || name == "te" ||
         name == "http2-settings";
}

// RFC 9113 8.2.1.
std::string_view without_blanks(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

template <typename Number>
bool read_number(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end();
}

}  // namespace

ResponseFields& ResponseFields::scratch() {
  thread_local ResponseFields fields;
  return fields;
}

void ResponseFields::begin(std::string_view text) {
  text_ = text;
  fields_.clear();
  content_length_.reset();
  status_ = 0;
}

bool ResponseFields::read_head(std::string_view text) {
  begin(text);
  if (!text.starts_with(kVersion) || !text.ends_with("\r\n\r\n")) return false;
  const auto digits = std::string_view(text_).substr(kVersion.size(), kStatusDigits);
  if (!read_number(digits, status_) || status_ < 100) return false;
  add(":status", digits);
  return read_lines(text.find(kLineEnd) + kLineEnd.size(), text.size() - kLineEnd.size());
}

bool ResponseFields::read_trailers(std::string_view text) {
  begin(text);
  return read_lines(0, text.size());
}

bool ResponseFields::read_lines(size_t from, size_t end) {
  const std::string_view text(text_.data(), end);
  while (from < end) {
    const size_t colon = http::skip_token(text, from);
    if (colon == from || !text.substr(colon).starts_with(':')) return false;
    const size_t line_end = http::skip_value(text, colon + 1);
    if (!text.substr(line_end).starts_with(kLineEnd)) return false;
    for (char& letter : std::span(text_).subspan(from, colon - from)) {
      if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter | 0x20);
    }
    const std::string_view value = text.substr(colon + 1, line_end - colon - 1);
    if (!take(text.substr(from, colon - from), without_blanks(value))) return false;
    from = line_end + kLineEnd.size();
  }
  return true;
}

bool ResponseFields::take(std::string_view name, std::string_view value) {
  if (is_connection_specific(name)) return true;
  if (name == "content-length") {
    // RFC 9110 8.6 and 6.5.1. Clients refuse it there, and refuse a second one.
    if (status_ < 200 || status_ == 204) return true;
    uint64_t length = 0;
    if (!read_number(value, length)) return false;
    if (content_length_) return length == *content_length_;
    content_length_ = length;
  }
  add(name, value);
  return true;
}

// nghttp2 copies both, and changes neither.
void ResponseFields::add(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  fields_.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
}

}  // namespace ferrings::http2
