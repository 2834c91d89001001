#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/probe/kernel/fd.h"
#include "ferrings/probe/nic/readiness.h"
#include "ferrings/zcrx/setup_plan.h"

namespace ferrings {

// The changes that set-up has made to one NIC, or was about to make, oldest first.
struct Journal {
  static constexpr uint32_t kVersion = 2;

  uint32_t version = kVersion;
  std::string interface;
  uint32_t interface_index = 0;
  std::string boot_id;
  uint64_t network_namespace = 0;  // Its inode.
  std::vector<NicChange> changes;

  // Without changes, for this interface in this boot.
  static Journal blank_for(const LinkFacts& link);
  // Whether it is about an interface in another network namespace, or of another name and index.
  [[nodiscard]] bool is_foreign_to(const Journal& blank) const;
  [[nodiscard]] RecordedSetup::Since reset_before(const Journal& blank) const;
};

std::string journal_text(const Journal& journal);
Result<Journal> parse_journal(std::string_view text);

// Under /run, since a NIC's settings do not outlive a reboot either.
std::filesystem::path default_journal_path(const std::string& interface);

// The journal in the default place has a copy in /var/lib/ferrings, which does outlive a reboot and
// so lets the doctor tell of it. Neither of these touches the copy of another interface.
std::optional<Journal> read_lasting_copy(const Journal& blank);
Result<> write_lasting_copy(const Journal& journal);

// From the journal in the default place, or else its copy. It needs no privilege.
std::optional<RecordedSetup> recall_setup(const LinkFacts& link);

// The place of a journal, locked against other set-ups for as long as this lives.
class JournalFile {
 public:
  // Creates the folder if it is missing.
  static Result<JournalFile> lock(std::filesystem::path path,
                                  std::chrono::milliseconds carrier_timeout = kCarrierTimeout);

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
