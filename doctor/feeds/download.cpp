#include "ferrings/doctor/feeds/download.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/kernel/file.h"

namespace ferrings::feeds {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBlockBytes = size_t{64} << 10;

[[noreturn]] void reject_archive(archive* source) {
  const char* cause = archive_error_string(source);
  throw FeedError(
      fmt::format("cannot be unpacked: {}", cause != nullptr ? cause : "it is damaged"));
}

[[noreturn]] void reject_size() {
  throw FeedError(fmt::format("larger than {} MiB when unpacked", kDocumentBytesMax >> 20));
}

bool names_document(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  // Debian's tracker serves its file as "json".
  return !name.starts_with('.') &&
         (name.ends_with(".json") || name.ends_with(".xml") || name == "json");
}

bool names_download(std::string_view name) {
  for (const std::string_view ending : {".gz", ".bz2", ".xz", ".zst"}) {
    if (name.ends_with(ending)) name.remove_suffix(ending.size());
  }
  return names_document(name) || name.ends_with(".tar") || name.ends_with(".tgz") ||
         name.ends_with(".zip");
}

std::vector<std::string> downloads_in(const std::string& folder) {
  auto paths = find_files(folder, names_download);
  if (!paths) throw FeedError(fmt::format("{}: {}", folder, paths.error().message()));
  return std::move(paths->files);
}

using Archive = std::unique_ptr<archive, decltype(&archive_read_free)>;

Archive open_archive(const Fd& file) {
  Archive source(archive_read_new(), archive_read_free);
  if (!source) throw std::bad_alloc();
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd,
                             archive_read_support_format_tar, archive_read_support_format_zip,
                             archive_read_support_format_empty, archive_read_support_format_raw}) {
    support(source.get());
  }
  if (archive_read_open_fd(source.get(), file.get(), kBlockBytes) != ARCHIVE_OK) {
    reject_archive(source.get());
  }
  return source;
}

// What is known before reading. A compressed file is hardly larger than what it holds.
int64_t least_size(archive* source, archive_entry* entry, const Fd& file) {
  if (archive_format(source) != ARCHIVE_FORMAT_RAW) return archive_entry_size(entry);
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? status.st_size : 0;
}

void read_download(const std::string& path, const std::function<void(Document&)>& read) {
  std::string name = path;
  try {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw FeedError(std::generic_category().message(errno));
    const Archive source = open_archive(file);
    while (true) {
      name = path;
      archive_entry* entry = nullptr;
      const int status = archive_read_next_header(source.get(), &entry);
      if (status == ARCHIVE_EOF) break;
      // A warning is about a name that the locale cannot spell.
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) reject_archive(source.get());
      if (archive_format(source.get()) != ARCHIVE_FORMAT_RAW) {
        const char* member = archive_entry_pathname(entry);
        if (member == nullptr || archive_entry_filetype(entry) != AE_IFREG ||
            archive_entry_hardlink(entry) != nullptr || !names_document(member)) {
          continue;
        }
        name = fmt::format("{}/{}", path, member);
      }
      if (std::cmp_greater(least_size(source.get(), entry, file), kDocumentBytesMax)) reject_size();
      Document document(source.get(), name);
      read(document);
    }
    if (archive_format(source.get()) == ARCHIVE_FORMAT_EMPTY) throw FeedError("the file is empty");
  } catch (const FeedError& error) {
    throw FeedError(fmt::format("{}: {}", name, error.what()));
  }
}

}  // namespace

Document::Document(archive* source, std::string name) : source_(source), name_(std::move(name)) {
  read_block();
}

bool Document::read_block() {
  block_.resize(kBlockBytes);
  size_t filled = 0;
  while (filled < block_.size()) {
    const auto count = archive_read_data(source_, block_.data() + filled, block_.size() - filled);
    if (count < 0) reject_archive(source_);
    if (count == 0) break;
    filled += static_cast<size_t>(count);
  }
  block_.resize(filled);
  setg(block_.data(), block_.data(), block_.data() + filled);
  bytes_ += filled;
  token_bytes_ += filled;
  if (bytes_ > kDocumentBytesMax) reject_size();
  if (token_bytes_ > kTokenBytesMax) {
    throw FeedError(fmt::format("one value is larger than {} MiB", kTokenBytesMax >> 20));
  }
  return filled != 0;
}

Document::int_type Document::underflow() {
  return read_block() ? traits_type::to_int_type(block_.front()) : traits_type::eof();
}

void for_each_document(const std::string& path, const std::function<void(Document&)>& read) {
  std::error_code unreadable;  // Opening it as a file then gives the cause.
  if (!fs::is_directory(path, unreadable)) return read_download(path, read);
  for (const std::string& file : downloads_in(path)) read_download(file, read);
}

}  // namespace ferrings::feeds
