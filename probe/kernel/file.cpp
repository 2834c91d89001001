#include "ferrings/probe/kernel/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <set>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "ferrings/probe/kernel/fd.h"

namespace ferrings {
namespace {

// Whether to repeat a call that failed. An inherited descriptor may be non-blocking.
bool should_retry(int fd, short events) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd watched{.fd = fd, .events = events};
  poll(&watched, 1, -1);
  return true;
}

std::filesystem::path behind_links(std::filesystem::path path) {
  constexpr int kLinksMax = 40;
  std::error_code error;
  for (int depth = 0; depth < kLinksMax; ++depth) {
    const auto target = std::filesystem::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / target;
  }
  return path;
}

Result<> fill_and_rename(int fd, std::string_view bytes, const std::filesystem::path& temporary,
                         const std::filesystem::path& target) {
  FERRINGS_TRY(write_all(fd, bytes));
  if (fsync(fd) != 0) return errno_failure("fsync");
  if (rename(temporary.c_str(), target.c_str()) != 0) return errno_failure("rename");
  return {};
}

}  // namespace

Result<size_t> read_some(int fd, std::string& bytes) {
  std::array<char, 16384> chunk;
  while (true) {
    const ssize_t got = read(fd, chunk.data(), chunk.size());
    if (got < 0 && should_retry(fd, POLLIN)) continue;
    if (got < 0) return errno_failure("read");
    bytes.append(chunk.data(), static_cast<size_t>(got));
    return static_cast<size_t>(got);
  }
}

Result<std::string> read_all(int fd, size_t bytes_max) {
  for (std::string bytes; bytes.size() <= bytes_max;) {
    const auto count = read_some(fd, bytes);
    FERRINGS_TRY(count);
    if (*count == 0) return bytes;
  }
  return failure("read", EFBIG);
}

Result<std::string> read_file(const std::string& path, size_t bytes_max) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return errno_failure("open");
  return read_all(fd.get(), bytes_max);
}

std::optional<std::string> read_setting(const std::string& path) {
  constexpr size_t kSettingBytesMax = size_t{1} << 20;
  auto text = read_file(path, kSettingBytesMax);
  if (!text) return std::nullopt;
  while (text->ends_with('\n') || text->ends_with('\0')) text->pop_back();
  return std::move(*text);
}

std::optional<uint32_t> read_number(const std::string& path) {
  const std::string text = read_setting(path).value_or("");
  uint32_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
}

Result<FoundFiles> find_files(const std::string& folder,
                              const std::function<bool(std::string_view name)>& wanted) {
  namespace fs = std::filesystem;
  FoundFiles found;
  std::error_code error, ignored;
  std::set<fs::path> entered{fs::canonical(folder, ignored)};
  for (fs::recursive_directory_iterator
           at(folder, fs::directory_options::follow_directory_symlink, error),
       end;
       !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    const bool is_folder = at->is_directory(ignored);
    // Hidden are the copies behind a mounted ConfigMap, and what macOS adds to archives.
    if (name.starts_with('.') ||
        (is_folder && !entered.insert(fs::canonical(at->path(), ignored)).second)) {
      at.disable_recursion_pending();
    } else if (!is_folder) {
      if (wanted(name) && !at->is_other(ignored)) found.files.push_back(at->path());
    } else if (fs::is_empty(at->path(), ignored)) {
      found.empty_folders.push_back(at->path());
    }
  }
  if (error) return failure("list the folder", error.value());
  for (auto* paths : {&found.files, &found.empty_folders}) {
    std::ranges::sort(*paths, [](const std::string& left, const std::string& right) {
      return strverscmp(left.c_str(), right.c_str()) < 0;
    });
  }
  return found;
}

bool has_ending(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) {
    return name.size() >= ending.size() && strncasecmp(name.data() + name.size() - ending.size(),
                                                       ending.data(), ending.size()) == 0;
  });
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && should_retry(fd, POLLOUT)) continue;
    if (written < 0) return errno_failure("write");
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return {};
}

Result<> write_file_atomically(const std::string& path, std::string_view bytes) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return errno_failure("stat");
  if (exists && !S_ISREG(old.st_mode)) {
    const Fd fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return fd ? write_all(fd.get(), bytes) : errno_failure("open");
  }

  // The name ends in .tmp, so that a collector which watches *.prom or *.json ignores it.
  const std::filesystem::path target = behind_links(path);
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  const auto temporary = target.parent_path() / fmt::format(".ferrings-{}-{}.tmp", getpid(), now);
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  const Fd fd(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!fd) return errno_failure("open");
  if (exists) {
    // Only root can give a file away; anyone else becomes the owner, as with any editor.
    [[maybe_unused]] const int given = fchown(fd.get(), old.st_uid, old.st_gid);
    fchmod(fd.get(), mode);
  }
  auto written = fill_and_rename(fd.get(), bytes, temporary, target);
  if (!written) unlink(temporary.c_str());
  return written;
}

}  // namespace ferrings
