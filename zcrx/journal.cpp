#include "ferrings/zcrx/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <array>
#include <thread>

#include <sys/stat.h>
#include <algorithm>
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
  static void list(auto& field, auto& change) {
    field("name", change.offload);
    field("wasWanted", change.was_wanted);
  }
};

template <>
struct reports::JsonFields<ClearFlowTable> {
  static constexpr const char* kind = "flow-table";
  static void list(auto& field, auto& change) {
    field("queue", change.queue);
    field("oldEntries", change.old_entries);
  }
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
    field("wasUnreported", change.was_unreported);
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
// Longer than a revert waits for its queue. The wait for the carrier comes on top.
constexpr std::chrono::seconds kLockTimeout{10};

const char* advice_for(int code) {
  return code == EACCES || code == EROFS ? "; fix: run as root, or choose a place with --journal"
                                         : "";
}

Result<std::optional<Journal>> read_journal(const std::filesystem::path& path) {
  const auto text = read_file(path, reports::kFileBytesMax);
  if (!text && text.error().code == ENOENT) return std::nullopt;
  if (!text) return failure(kRead, text.error().code, path);
  auto journal = parse_journal(*text);
  if (!journal)
    return failure(kRead, 0, fmt::format("{}: {}", path.string(), journal.error().detail));
  return std::move(*journal);
}

// A journal without changes removes the file.
Result<> write_journal(const std::filesystem::path& path, const Journal& journal) {
  if (!journal.changes.empty()) return write_file_atomically(path, journal_text(journal));
  if (access(path.c_str(), F_OK) != 0 || unlink(path.c_str()) == 0) return {};
  return errno_failure("unlink");
}

std::filesystem::path lasting_path(const std::string& interface) {
  return "/var/lib/ferrings" / default_journal_path(interface).filename();
}

}  // namespace

Journal Journal::blank_for(const LinkFacts& link) {
  Journal journal{.interface = link.name,
                  .interface_index = link.index,
                  .boot_id = read_setting("/proc/sys/kernel/random/boot_id").value_or("")};
  struct stat network{};
  if (stat("/proc/thread-self/ns/net", &network) == 0) journal.network_namespace = network.st_ino;
  return journal;
}

bool Journal::is_foreign_to(const Journal& blank) const {
  return boot_id == blank.boot_id &&
         (network_namespace != blank.network_namespace ||
          (interface_index != blank.interface_index && interface != blank.interface));
}

RecordedSetup::Since Journal::reset_before(const Journal& blank) const {
  using enum RecordedSetup::Since;
  if (boot_id != blank.boot_id) return reboot;
  return interface_index != blank.interface_index ? driver_reload : nothing;
}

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

std::optional<Journal> read_lasting_copy(const Journal& blank) {
  auto copy = read_journal(lasting_path(blank.interface)).value_or(std::nullopt);
  return copy && !copy->is_foreign_to(blank) ? copy : std::nullopt;
}

Result<> write_lasting_copy(const Journal& journal) {
  const std::filesystem::path path = lasting_path(journal.interface);
  const auto old = read_journal(path);
  FERRINGS_TRY(old);
  if (*old && (*old)->is_foreign_to(journal)) {
    return failure(path, EEXIST, "it belongs to another network namespace");
  }
  std::error_code error;
  if (!journal.changes.empty()) std::filesystem::create_directories(path.parent_path(), error);
  if (error) return failure(path, error.value());
  const auto written = write_journal(path, journal);
  return written ? written : failure(path, written.error().code);
}

std::optional<RecordedSetup> recall_setup(const LinkFacts& link) {
  const Journal blank = Journal::blank_for(link);
  auto journal = read_journal(default_journal_path(link.name)).value_or(std::nullopt);
  if (!journal || journal->is_foreign_to(blank)) journal = read_lasting_copy(blank);
  if (!journal) return std::nullopt;
  RecordedSetup setup{journal->reset_before(blank)};
  for (const NicChange& change : journal->changes) {
    const auto* steered = std::get_if<SteeredPort>(&change);
    if (steered == nullptr) continue;
    // A port that was set up again, perhaps on another queue, counts as it was last.
    std::erase_if(setup.ports, [&](const SteeredPort& earlier) {
      return earlier.flow == steered->flow && earlier.port == steered->port;
    });
    setup.ports.push_back(*steered);
  }
  return setup.ports.empty() ? std::nullopt : std::optional(setup);
}

Result<JournalFile> JournalFile::lock(std::filesystem::path path,
                                      std::chrono::milliseconds carrier_timeout) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return failure(kWrite, error.value(), folder.string() + advice_for(error.value()));

  // The folder is locked, since the file is replaced and removed.
  JournalFile file(std::move(path), Fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
  if (!file.folder_) return file.failed(kLock);
  const auto deadline = std::chrono::steady_clock::now() + kLockTimeout + carrier_timeout;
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
  return read_journal(path_);
}

Result<> JournalFile::write(const Journal& journal) const {
  const auto written = write_journal(path_, journal);
  if (written) return {};
  const int code = written.error().code;
  return failure(kWrite, code, path_.string() + advice_for(code));
}

std::unexpected<Error> JournalFile::failed(const char* step) const {
  const int code = errno;
  return failure(step, code, path_);
}

}  // namespace ferrings
