#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ferrings/reports/json.h"

namespace ferrings::reports {

// Cuts JSON Lines, or indented documents that follow each other, into single documents. It goes by
// the braces in the first column and parses nothing, so a broken document spoils no other.
class DocumentSplitter {
 public:
  // With the line that it starts on. One above kFileBytesMax is cut off just beyond that size.
  using OnDocument = std::function<void(std::string_view text, size_t line)>;

  explicit DocumentSplitter(OnDocument on_document) : on_document_(std::move(on_document)) {}

  // UTF-8, in pieces of any size.
  void feed(std::string_view bytes);
  void finish();

 private:
  void end_line();
  void end_document();

  OnDocument on_document_;
  std::string line_;
  std::string document_;
  size_t line_number_ = 0;
  size_t first_line_ = 0;
};

}  // namespace ferrings::reports
