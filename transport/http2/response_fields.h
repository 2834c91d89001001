#pragma once

#include <nghttp2/nghttp2.h>

#include <optional>
#include <string>
#include <vector>

namespace ferrings::http2 {

// The fields of a response that is written as in HTTP/1.1, less those that HTTP/2 forbids.
class ResponseFields {
 public:
  // This thread's. Its contents last until it next reads.
  static ResponseFields& scratch();

  // A status line, field lines and an empty line. False unless it is exactly that.
  [[nodiscard]] bool read_head(std::string_view text);
  // Field lines alone.
  [[nodiscard]] bool read_trailers(std::string_view text);

  [[nodiscard]] const nghttp2_nv* data() const { return fields_.data(); }
  [[nodiscard]] size_t size() const { return fields_.size(); }
  [[nodiscard]] uint16_t status() const { return status_; }
  [[nodiscard]] std::optional<uint64_t> content_length() const { return content_length_; }

 private:
  void begin(std::string_view text);
  [[nodiscard]] bool read_lines(size_t from, size_t end);
  [[nodiscard]] bool take(std::string_view name, std::string_view value);
  void add(std::string_view name, std::string_view value);

  std::string text_;
  std::vector<nghttp2_nv> fields_;  // They point into text_.
  std::optional<uint64_t> content_length_;
  uint16_t status_ = 0;  // Zero for trailers.
};

}  // namespace ferrings::http2
