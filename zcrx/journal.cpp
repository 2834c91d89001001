#include "ferrings/zcrx/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <array>
#include <thread>

#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/nic/json_fields.h"

namespace ferrings {

template <>
struct reports::JsonFields<OffloadKind> {
  static constexpr std::array names{"rx-ntuple-filter", "rx-gro-hw"};
};

template <>
struct reports::JsonFields<EnableOffload> {
  static constexpr const char* kind = "offload";
  static void list(auto& field, auto& change) { field("name", change.offload); }
};

template <>
struct reports::JsonFields<DivertRss> {
  static constexpr const char* kind = "rss";
  static void list(auto& field, auto& change) {
    field("queue", change.queue);
    field("before", change.before);
    field("after", change.after);
  }
};

template <>
struct reports::JsonFields<EnableHeaderSplit> {
  static constexpr const char* kind = "header-split";
  static void list(auto& field, auto& change) {
    field("queue", change.queue);
    field("wasOn", change.was_on);
    field("oldThreshold", change.old_threshold);
  }
};

template <>
struct reports::JsonFields<AddSteeringRule> {
  static constexpr const char* kind = "rule";
  static void list(auto& field, auto& change) {
    field("flow", change.flow);
    field("port", change.port);
    field("queue", change.queue);
  }
};

template <>
struct reports::JsonFields<Journal> {
  static void list(auto& field, auto& journal) {
    field("schemaVersion", journal.version);
    field("interface", journal.interface);
    field("interfaceIndex", journal.interface_index);
    field("bootId", journal.boot_id);
    field("networkNamespace", journal.network_namespace);
    field("changes", journal.changes);
  }
};

namespace {

constexpr const char* kRead = "read the journal";
constexpr const char* kWrite = "write the journal";
constexpr const char* kLock = "lock the journal";
// Longer than a revert waits for its queue.
constexpr std::chrono::seconds kLockTimeout{10};

const char* advice_for(int code) {
  return code == EACCES || code == EROFS ? "; fix: run as root, or choose a place with --journal"
                                         : "";
}

}  // namespace

std::string journal_text(const Journal& journal) {
  return reports::json_text(reports::write_value(journal), true);
}

Result<Journal> parse_journal(std::string_view text) {
  const auto journal = reports::read_json(text, [](const reports::Field& root) {
    root.require_schema_version(Journal::kVersion);
    return reports::read_value<Journal>(root);
  });
  if (!journal) return failure(kRead, 0, journal.error());
  return *journal;
}

std::filesystem::path default_journal_path(const std::string& interface) {
  return fmt::format("/run/ferrings/zcrx-setup-{}.json", interface);
}

Result<JournalFile> JournalFile::lock(std::filesystem::path path) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return failure(kWrite, error.value(), folder.string() + advice_for(error.value()));

  // The folder is locked, since the file is replaced and removed.
  JournalFile file(std::move(path), Fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  if (!file.folder_) return file.failed(kLock);
  const auto deadline = std::chrono::steady_clock::now() + kLockTimeout;
  while (flock(file.folder_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return file.failed(kLock);
    if (std::chrono::steady_clock::now() >= deadline) {
      return failure(kLock, EBUSY, "another set-up is still running");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return file;
}

Result<std::optional<Journal>> JournalFile::read() const {
  const auto text = read_file(path_, reports::kFileBytesMax);
  if (!text && text.error().code == ENOENT) return std::nullopt;
  if (!text) return failure(kRead, text.error().code, path_);
  auto journal = parse_journal(*text);
  if (!journal)
    return failure(kRead, 0, fmt::format("{}: {}", path_.string(), journal.error().detail));
  return std::move(*journal);
}

Result<> JournalFile::write(const Journal& journal) const {
  if (journal.changes.empty()) {
    if (unlink(path_.c_str()) != 0 && errno != ENOENT) return failed(kWrite);
    return {};
  }
  const auto written = write_file_atomically(path_, journal_text(journal));
  if (written) return {};
  const int code = written.error().code;
  return failure(kWrite, code, path_.string() + advice_for(code));
}

std::unexpected<Error> JournalFile::failed(const char* step) const {
  const int code = errno;
  return failure(step, code, path_);
}

}  // namespace ferrings
