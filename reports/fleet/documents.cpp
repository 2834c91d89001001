#include "ferrings/reports/fleet/documents.h"

#include <algorithm>

#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

void append_within_limit(std::string& text, std::string_view more) {
  text += more.substr(0, kFileBytesMax + 1 - text.size());
}

}  // namespace

void DocumentSplitter::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    append_within_limit(line_, bytes.substr(0, size));
    if (bytes[size - 1] == '\n') end_line();
    bytes.remove_prefix(size);
  }
}

void DocumentSplitter::finish() {
  end_line();
  end_document();
}

void DocumentSplitter::end_line() {
  // Each of several files that were joined may have had one.
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string_view line = line_;
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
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
  if (!document_.empty()) on_document_(document_, first_line_);
  document_.clear();
}

}  // namespace ferrings::reports
