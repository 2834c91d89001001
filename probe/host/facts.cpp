#include "ferrings/probe/host/facts.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <sstream>

#include "ferrings/probe/advisories/host.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/kernel/mapping.h"

namespace ferrings {
namespace {

template <typename T>
std::optional<T> number_in(std::string_view text, int base = 10) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  T value = 0;
  if (std::from_chars(text.begin(), text.end(), value, base).ec != std::errc()) return std::nullopt;
  return value;
}

// What follows "Key:" in /proc/self/status.
std::string_view status_value(std::string_view status, const std::string& key) {
  const size_t at = status.find("\n" + key + ":");
  return at == std::string_view::npos ? "" : status.substr(at + key.size() + 2);
}

bool in_initial_user_namespace(const std::string& root) {
  const auto map = read_setting(root + "/proc/self/uid_map");
  if (!map) return true;  // A kernel without user namespaces.
  uint64_t inside = 1;
  uint64_t outside = 1;
  uint64_t count = 0;
  std::istringstream(*map) >> inside >> outside >> count;
  return inside == 0 && outside == 0 && count == UINT32_MAX;
}

void read_identity(HostFacts& host, const std::string& root) {
  host.user = geteuid();
  host.groups.resize(static_cast<size_t>(std::max(getgroups(0, nullptr), 0)));
  const int count = getgroups(static_cast<int>(host.groups.size()), host.groups.data());
  host.groups.resize(static_cast<size_t>(std::max(count, 0)));
  host.groups.insert(host.groups.begin(), getegid());

  const std::string status = read_setting(root + "/proc/self/status").value_or("");
  if (const auto effective = number_in<uint64_t>(status_value(status, "CapEff"), 16)) {
    const uint64_t real = in_initial_user_namespace(root) ? *effective : 0;
    host.sys_admin = (real >> CAP_SYS_ADMIN & 1) != 0;
    host.ipc_lock = (real >> CAP_IPC_LOCK & 1) != 0;
  }
  // A kernel without seccomp has no such line.
  if (!status.empty()) {
    host.seccomp_filter = number_in<int>(status_value(status, "Seccomp")).value_or(0) != 0;
  }
}

// attr/current belongs to whichever module came first, so its shape has to tell which.
void read_security_modules(HostFacts& host, const std::string& root) {
  const std::string label = read_setting(root + "/proc/self/attr/current").value_or("");
  const bool is_apparmor = label == "unconfined" || label.ends_with(')');
  host.apparmor_profile =
      read_setting(root + "/proc/self/attr/apparmor/current").value_or(is_apparmor ? label : "");
  if (!is_apparmor && std::ranges::count(label, ':') >= 2) host.selinux_context = label;
  if (const auto enforce = read_number(root + "/sys/fs/selinux/enforce")) {
    host.selinux_enforcing = *enforce != 0;
  }
}

void read_limits(HostFacts& host) {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    host.memlock_bytes = limit.rlim_cur;
  }
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    host.descriptors_soft = limit.rlim_cur;
    host.descriptors_hard = limit.rlim_max;
  }
}

std::optional<bool> search_config(const std::string& path) {
  // zlib reads a file that is not compressed as it is.
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "re"), gzclose);
  if (!file) return std::nullopt;
  std::array<char, 256> buffer{};
  while (gzgets(file.get(), buffer.data(), buffer.size()) != nullptr) {
    const std::string_view line = buffer.data();
    if (line.starts_with("CONFIG_IO_URING=y")) return true;
    if (line.starts_with("# CONFIG_IO_URING is not set")) return false;
  }
  return std::nullopt;
}

}  // namespace

HostFacts read_host_facts(const std::string& root) {
  utsname names{};
  uname(&names);
  const std::string sysctls = root + "/proc/sys/";
  HostFacts host{.name = names.nodename,
                 .machine = names.machine,
                 .kernel = read_kernel_names(root),
                 .page_size = page_size(),
                 .sysctls_readable = read_setting(sysctls + "kernel/osrelease").has_value(),
                 .io_uring_disabled = read_number(sysctls + "kernel/io_uring_disabled"),
                 .io_uring_group = read_number(sysctls + "kernel/io_uring_group"),
                 .somaxconn = read_number(sysctls + "net/core/somaxconn")};
  const std::string gate = sysctls + "kernel/io_uring_disabled";
  if (!host.io_uring_disabled && access(gate.c_str(), F_OK) == 0) host.sysctls_readable = false;
  read_identity(host, root);
  read_security_modules(host, root);
  read_limits(host);
  return host;
}

std::optional<bool> read_io_uring_config(const std::string& release, const std::string& root) {
  for (const std::string& path : {std::string("/proc/config.gz"), "/boot/config-" + release,
                                  "/lib/modules/" + release + "/config"}) {
    if (const auto built = search_config(root + path)) return built;
  }
  return std::nullopt;
}

}  // namespace ferrings
