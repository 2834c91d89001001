#include "ferrings/transport/http2/request_text.h"

#include <algorithm>

#include "ferrings/transport/http/parser/scan.h"

namespace ferrings::http2 {
namespace {

void append_line(std::string& text, std::string_view name, std::string_view value) {
  text.append(name).append(": ").append(value).append("\r\n");
}

bool same_host(std::string_view one, std::string_view other) {
  const auto lower = [](char byte) { return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte; };
  return std::ranges::equal(one, other, {}, lower, lower);
}

}  // namespace

void RequestText::begin(const http::ParserLimits& limits) {
  limits_ = limits;
  for (std::string* part : {&method_, &path_, &authority_, &cookies_, &lines_, &text_}) {
    part->clear();
  }
  size_bytes_ = 0;
  has_length_ = malformed_ = false;
}

void RequestText::add(std::string_view name, std::string_view value) {
  // A crumb counts as it does once it is joined.
  const bool is_crumb = name == "cookie";
  size_bytes_ += value.size() + (is_crumb ? 2 : name.size() + 4);
  if (size_bytes_ > limits_.head_bytes) return;
  malformed_ |= http::skip_value(value, 0) != value.size();

  if (name.starts_with(':')) {
    if (name == ":method") method_ = value;
    if (name == ":path") path_ = value;
    if (name == ":authority") authority_ = value;
  } else if (is_crumb) {
    // RFC 9113 8.2.3.
    cookies_.append(cookies_.empty() ? "" : "; ").append(value);
  } else if (name != "host" || authority_.empty() || !same_host(value, authority_)) {
    // A Host that differs from :authority makes two, which the parser refuses (RFC 9113 8.3.1).
    has_length_ |= name == "content-length";
    append_line(lines_, name, value);
  }
}

void RequestText::add_malformed(size_t bytes) {
  size_bytes_ += bytes + 4;
  malformed_ = true;
}

RequestText::Parsed RequestText::finish_head(bool has_body) {
  const bool tunnel = method_ == "CONNECT";
  text_.append(method_).append(" ").append(tunnel ? authority_ : path_).append(" HTTP/1.1\r\n");
  if (!authority_.empty()) append_line(text_, "host", authority_);
  if (has_body && !has_length_ && !tunnel) append_line(lines_, "transfer-encoding", "chunked");
  return parse(http::HeadParser::Section::head);
}

RequestText::Parsed RequestText::finish_trailers() {
  return parse(http::HeadParser::Section::trailers);
}

RequestText::Parsed RequestText::parse(http::HeadParser::Section section) {
  if (size_bytes_ > limits_.head_bytes) return std::unexpected(http::Fault::head_too_large);
  if (malformed_) return std::unexpected(http::Fault::field_value);
  text_ += lines_;
  if (!cookies_.empty()) append_line(text_, "cookie", cookies_);
  text_ += "\r\n";
  http::HeadParser parser(section);
  if (parser.parse(text_, limits_) == http::Progress::complete) return parser.head();
  return std::unexpected(parser.fault());
}

}  // namespace ferrings::http2
