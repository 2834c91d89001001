#pragma once

#include <expected>
#include <string>

#include "ferrings/transport/http/parser/head_parser.h"

namespace ferrings::http2 {

// Writes one header block as HTTP/1.1 would have it, and has that version's parser judge it. So
// both versions take the same requests, and an application reads them in the same way.
class RequestText {
 public:
  using Parsed = std::expected<http::RequestHead, http::Fault>;

  void begin(const http::ParserLimits& limits);
  // nghttp2 has checked the field's name, and that pseudo-headers come first and once.
  void add(std::string_view name, std::string_view value);
  // For a field that HTTP/2 forbids.
  void add_malformed(size_t bytes);
  [[nodiscard]] bool is_malformed() const { return malformed_; }
  // Of all fields so far, also those that were past the limit and dropped.
  [[nodiscard]] size_t size_bytes() const { return size_bytes_; }

  // Their text is valid until the next begin(). A body of unknown length is called chunked, since
  // programs go by the fields to tell whether there is one.
  Parsed finish_head(bool has_body);
  Parsed finish_trailers();

 private:
  Parsed parse(http::HeadParser::Section section);

  http::ParserLimits limits_;
  std::string method_;
  std::string path_;
  std::string authority_;
  std::string cookies_;
  std::string lines_;
  std::string text_;
  size_t size_bytes_ = 0;
  bool has_length_ = false;
  bool malformed_ = false;
};

}  // namespace ferrings::http2
