#pragma once

// What the host and this process's confinement say about themselves. Absent means "could not be
// read", unless a field says otherwise.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ferrings/probe/advisories/kernel_version.h"

namespace ferrings {

struct HostFacts {
  std::string name;
  std::string machine;
  KernelNames kernel;
  uint64_t page_size = 0;

  uint32_t user = 0;
  std::vector<uint32_t> groups;  // The effective one first.
  // In the initial user namespace, which is where the kernel looks for them.
  std::optional<bool> sys_admin;
  std::optional<bool> ipc_lock;
  std::optional<bool> seccomp_filter;

  bool sysctls_readable = false;  // If so, an absent sysctl does not exist.
  std::optional<uint32_t> io_uring_disabled;
  std::optional<uint32_t> io_uring_group;  // Absent for -1, which is no group.
  std::optional<uint32_t> somaxconn;

  std::string selinux_context;  // Empty without SELinux.
  std::optional<bool> selinux_enforcing;
  std::string apparmor_profile;  // Such as "docker-default (enforce)". Empty without AppArmor.
  std::optional<bool> io_uring_built;  // CONFIG_IO_URING; see read_io_uring_config().

  std::optional<uint64_t> memlock_bytes;  // Absent for no limit.
  uint64_t descriptors_soft = 0;
  uint64_t descriptors_hard = 0;

  // Absent if no limit applies.
  [[nodiscard]] std::optional<uint64_t> lockable_bytes() const {
    return ipc_lock == true ? std::nullopt : memlock_bytes;
  }
};

// Changes nothing. `root` is put before every path, so that a test can supply its own /proc.
HostFacts read_host_facts(const std::string& root = "");

// From /proc/config.gz or the running release's file in /boot. Apart from the rest, because it is
// slow and matters only once io_uring has failed.
std::optional<bool> read_io_uring_config(const std::string& release, const std::string& root = "");

}  // namespace ferrings
