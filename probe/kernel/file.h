#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/probe/kernel/result.h"

namespace ferrings {

// Appends what one read gives, and returns its size: 0 at the end.
Result<size_t> read_some(int fd, std::string& bytes);
// Everything up to the end, or EFBIG as soon as there is more than `bytes_max`.
Result<std::string> read_all(int fd, size_t bytes_max);
Result<std::string> read_file(const std::string& path, size_t bytes_max);
// A small file of /proc or /sys, without its line end. Absent if it cannot be read.
std::optional<std::string> read_setting(const std::string& path);
// The same for one that holds a number. Absent too if that is negative or too large.
std::optional<uint32_t> read_number(const std::string& path);

struct FoundFiles {
  std::vector<std::string> files;  // With web-2 before web-10.
  std::vector<std::string> empty_folders;
};

// At any depth and through links, without hidden files and folders.
Result<FoundFiles> find_files(const std::string& folder,
                              const std::function<bool(std::string_view name)>& wanted);
// In any case of letters.
bool has_ending(std::string_view name, std::initializer_list<std::string_view> endings);

Result<> write_all(int fd, std::string_view bytes);
// A reader sees the old content or the new, never a part. A file that is replaced keeps its mode,
// and a symbolic link its target. A device or a pipe is simply written to.
Result<> write_file_atomically(const std::string& path, std::string_view bytes);

}  // namespace ferrings
