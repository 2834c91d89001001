#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "ferrings/reports/json.h"

namespace ferrings::reports {

// Cuts JSON Lines, or indented documents that follow each other, into single documents. It goes by
// the braces in the first column and parses nothing, so a broken document spoils no other. Input
// that starts with a list, as from `jq --slurp`, is cut into the list's items.
class DocumentSplitter {
 public:
  // With its place, such as ":12" for a line or "[3]" for an item. One above kFileBytesMax is cut
  // off just beyond that size.
  using OnDocument = std::function<void(std::string_view text, const std::string& place)>;

  explicit DocumentSplitter(OnDocument on_document) : on_document_(std::move(on_document)) {}

  // UTF-8, in pieces of any size. The first holds the whole byte order mark, if there is one.
  void feed(std::string_view bytes);
  void finish();

 private:
  struct List {
    size_t depth = 1;
    size_t index = 0;
    bool in_string = false;
    bool escaped = false;
  };

  void feed_list(char byte);
  void end_item();
  void end_line();
  void end_document();

  OnDocument on_document_;
  std::string line_;
  std::string document_;
  bool has_begun_ = false;
  size_t line_number_ = 0;
  size_t first_line_ = 0;
  std::optional<List> list_;
};

}  // namespace ferrings::reports
