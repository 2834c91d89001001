#include "ferrings/reports/fleet/documents.h"

#include <fmt/core.h>

#include <algorithm>

#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

void append_within_limit(std::string& text, std::string_view more) {
  text += more.substr(0, kFileBytesMax + 1 - text.size());
}

}  // namespace

void DocumentSplitter::feed(std::string_view bytes) {
  const std::string_view start = has_begun_ ? "" : trimmed(without_byte_order_mark(bytes));
  if (start.starts_with('[')) {
    list_ = List{};
    document_.clear();
    line_.clear();
    bytes.remove_prefix(bytes.find('[') + 1);
  }
  has_begun_ |= !start.empty();
  for (; list_ && !bytes.empty(); bytes.remove_prefix(1)) feed_list(bytes.front());
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    append_within_limit(line_, bytes.substr(0, size));
    if (bytes[size - 1] == '\n') end_line();
    bytes.remove_prefix(size);
  }
}

void DocumentSplitter::feed_list(char byte) {
  List& list = *list_;
  if (list.in_string) {
    list.in_string = list.escaped || byte != '"';
    list.escaped = !list.escaped && byte == '\\';
  } else if (list.depth == 1 && (byte == ',' || byte == ']')) {
    end_item();
    if (byte == ']') list_.reset();
    return;
  } else if (byte == '"') {
    list.in_string = true;
  } else if (byte == '{' || byte == '[') {
    ++list.depth;
  } else if ((byte == '}' || byte == ']') && list.depth > 1) {
    --list.depth;
  }
  append_within_limit(document_, {&byte, 1});
}

void DocumentSplitter::end_item() {
  if (!trimmed(document_).empty()) on_document_(document_, fmt::format("[{}]", list_->index++));
  document_.clear();
}

void DocumentSplitter::finish() {
  // A list that was cut between two items has lost reports too.
  if (list_ && list_->depth == 1) {
    end_item();
    document_ = "[";
  }
  if (list_) end_item();
  end_line();
  end_document();
}

void DocumentSplitter::end_line() {
  // Each of several files that were joined may have had one.
  const std::string_view line = without_byte_order_mark(line_);
  ++line_number_;
  const std::string_view content = trimmed(line);
  const bool between_documents =
      document_.empty() && (content.empty() || content.starts_with("//"));
  if (!between_documents) {
    if (line.starts_with('{')) end_document();
    if (document_.empty()) first_line_ = line_number_;
    append_within_limit(document_, line);
    if ((line.starts_with('{') || line.starts_with('}')) && content.ends_with('}')) end_document();
  }
  line_.clear();
}

void DocumentSplitter::end_document() {
  if (!document_.empty()) on_document_(document_, fmt::format(":{}", first_line_));
  document_.clear();
}

}  // namespace ferrings::reports
