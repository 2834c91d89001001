#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/zcrx/setup_plan.h"

namespace ferrings {

// The changes that set-up has made to one NIC, or was about to make, oldest first.
struct Journal {
  static constexpr uint32_t kVersion = 1;

  uint32_t version = kVersion;
  std::string interface;
  uint32_t interface_index = 0;
  std::string boot_id;
  uint64_t network_namespace = 0;  // Its inode.
  std::vector<NicChange> changes;
};

std::string journal_text(const Journal& journal);
Result<Journal> parse_journal(std::string_view text);

// Under /run, since a NIC's settings do not outlive a reboot either.
std::filesystem::path default_journal_path(const std::string& interface);

// The place of a journal, locked against other set-ups for as long as this lives.
class JournalFile {
 public:
  // Creates the folder if it is missing.
  static Result<JournalFile> lock(std::filesystem::path path);

  // Absent if there is no such file.
  [[nodiscard]] Result<std::optional<Journal>> read() const;
  // All or nothing. A journal without changes removes the file.
  [[nodiscard]] Result<> write(const Journal& journal) const;

 private:
  JournalFile(std::filesystem::path path, Fd folder)
      : path_(std::move(path)), folder_(std::move(folder)) {}

  [[nodiscard]] std::unexpected<Error> failed(const char* step) const;

  std::filesystem::path path_;
  Fd folder_;  // Holds the lock.
};

}  // namespace ferrings
