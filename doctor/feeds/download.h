#pragma once

// The documents in a file or a folder, however they are compressed or archived. Nothing is unpacked
// to disk.

#include <functional>
#include <stdexcept>
#include <streambuf>
#include <string>
#include <string_view>

struct archive;

namespace ferrings::feeds {

inline constexpr size_t kDocumentBytesMax = size_t{512} << 20;
inline constexpr size_t kTokenBytesMax = size_t{16} << 20;

// What is wrong with an input. It ends the import.
struct FeedError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One document's bytes, read a block at a time.
class Document : public std::streambuf {
 public:
  Document(archive* source, std::string name);

  // The path, or the archive's with the member's after it.
  [[nodiscard]] const std::string& name() const { return name_; }
  // The current block, which at first is the start. Only the last block is short.
  [[nodiscard]] std::string_view block() const { return block_; }
  // False at the end.
  bool read_block();
  // A parser calls this for each value or tag, so that one endless token cannot fill the memory.
  void note_token() { token_bytes_ = 0; }

 private:
  int_type underflow() override;

  archive* source_;
  std::string name_;
  std::string block_;
  size_t bytes_ = 0;
  size_t token_bytes_ = 0;
};

// In a folder or an archive, takes only names that look like JSON or XML. An error that leaves this
// starts with the name of the file at fault.
void for_each_document(const std::string& path, const std::function<void(Document&)>& read);

}  // namespace ferrings::feeds
