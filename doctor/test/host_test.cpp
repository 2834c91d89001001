// What the command line's tests cannot set up: fixture trees, a hung child, and shared limits.

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <zlib.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "ferrings/doctor/checks/checks.h"
#include "ferrings/doctor/observe.h"
#include "ferrings/probe/host/child.h"
#include "ferrings/probe/kernel/mapping.h"
#include "ferrings/probe/kernel/ring.h"

namespace ferrings {
namespace {

using namespace std::chrono_literals;

class Tree : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void put(const std::string& path, const std::string& content) {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << content;
  }

  std::string root_ = testing::TempDir() + "ferrings-tree-XXXXXX";
};

TEST_F(Tree, NothingIsAssumedWithoutProc) {
  const HostFacts host = read_host_facts(root_);
  EXPECT_FALSE(host.sysctls_readable);
  EXPECT_FALSE(host.seccomp_filter || host.sys_admin || host.io_uring_disabled || host.somaxconn);
  EXPECT_FALSE(read_io_uring_config("6.1.0", root_));
}

TEST_F(Tree, ContainerOptimizedOsIsToldByItsCompiler) {
  put("/proc/sys/kernel/osrelease", "6.6.113+\n");
  put("/proc/sys/kernel/version", "#1 SMP\n");
  put("/proc/version", "Linux version 6.6.113+ (builder@host) (gcc 12.2.0) #1 SMP\n");
  EXPECT_EQ(kernel_vendor(read_host_facts(root_).kernel), "upstream");
  put("/proc/version", "Linux version 6.6.113+ (builder@host) (Chromium OS 17.0 clang) #1 SMP\n");
  EXPECT_EQ(kernel_vendor(read_host_facts(root_).kernel), "google");
}

TEST_F(Tree, AnUbuntuContainerIsRead) {
  put("/proc/sys/kernel/osrelease", "6.8.0-51-generic\n");
  put("/proc/version_signature", "Ubuntu 6.8.0-51.52-generic 6.8.12\n");
  put("/etc/os-release", "ID=debian\n");
  put("/proc/sys/kernel/io_uring_disabled", "1\n");
  put("/proc/sys/kernel/io_uring_group", "77\n");
  put("/proc/sys/net/core/somaxconn", "128\n");
  put("/proc/self/status", "Name:\tx\nCapEff:\t0000000000200000\nSeccomp:\t2\n");
  put("/proc/self/attr/current", "docker-default (enforce)\n");
  const HostFacts host = read_host_facts(root_);
  EXPECT_EQ(identify_kernel(host.kernel).version.to_string(), "6.8.12");
  EXPECT_EQ(host.io_uring_disabled, 1U);
  EXPECT_EQ(host.io_uring_group, 77U);
  EXPECT_EQ(host.somaxconn, 128U);
  EXPECT_EQ(host.seccomp_filter, true);
  EXPECT_EQ(host.sys_admin, true);
  EXPECT_EQ(host.ipc_lock, false);
  EXPECT_EQ(host.apparmor_profile, "docker-default (enforce)");
  EXPECT_EQ(host.selinux_context, "");
}

TEST_F(Tree, RootInAUserNamespaceHasNoCapabilityThatCounts) {
  put("/proc/self/status", "Name:\tx\nCapEff:\t000001ffffffffff\nSeccomp:\t0\n");
  put("/proc/self/uid_map", "         0       1000          1\n");
  put("/proc/sys/kernel/io_uring_group", "-1\n");
  put("/proc/self/attr/current", std::string("system_u:system_r:container_t:s0") + '\0');
  put("/sys/fs/selinux/enforce", "1");
  const HostFacts host = read_host_facts(root_);
  EXPECT_EQ(host.sys_admin, false);
  EXPECT_EQ(host.seccomp_filter, false);
  EXPECT_FALSE(host.io_uring_group);
  EXPECT_EQ(host.selinux_context, "system_u:system_r:container_t:s0");
  EXPECT_EQ(host.selinux_enforcing, true);
}

TEST_F(Tree, TheConfigurationIsReadPlainOrCompressed) {
  put("/boot/config-6.1.0", "CONFIG_IO_URING_ZCRX=y\n# CONFIG_IO_URING is not set\n");
  EXPECT_EQ(read_io_uring_config("6.1.0", root_), false);
  EXPECT_FALSE(read_io_uring_config("6.2.0", root_));
  put("/proc/config.gz", "");
  gzFile file = gzopen((root_ + "/proc/config.gz").c_str(), "w");
  gzputs(file, "CONFIG_AIO=y\nCONFIG_IO_URING=y\n");
  gzclose(file);
  EXPECT_EQ(read_io_uring_config("6.1.0", root_), true);
}

TEST(Child, OutputLargerThanAPipeArrivesWhole) {
  const auto outcome = run_in_child([] { return std::string(200000, 'x'); }, 60s);
  EXPECT_EQ(outcome.output.value_or("").size(), 200000U);
}

TEST(Child, AHangIsATimeoutAndACrashIsItsSignal) {
  const auto hung = run_in_child([] { return std::to_string(pause()); }, 20ms);
  EXPECT_EQ(hung.output.error().code, ETIMEDOUT);
  EXPECT_EQ(hung.signal, 0);
  const auto crashed = run_in_child([] { return std::to_string(raise(SIGUSR1)); }, 60s);
  EXPECT_EQ(crashed.signal, SIGUSR1);
  EXPECT_EQ(crashed.output.error().detail, "killed by SIGUSR1");
}

// Holds most of a 1 MiB limit, as another server of the same user would, and asks the doctor.
std::string diagnose_beside_a_holder() {
  constexpr uid_t kUserOfItsOwn = 64322;
  const rlimit memlock{1 << 20, 1 << 20};
  setrlimit(RLIMIT_MEMLOCK, &memlock);
  if (getuid() == 0 && setuid(kUserOfItsOwn) != 0) return "setuid failed";
  const auto memory = Mapping::anonymous(640 << 10);
  const auto ring = Ring::create(2);
  if (!memory || !ring) return "no ring";
  const iovec held{memory->data(), memory->size()};
  if (ring->register_resource(IORING_REGISTER_BUFFERS, &held, 1) < 0) return "nothing held";
  const auto seen = doctor::observe(read_host_facts(), {}, {.interface = "lo"}, {});
  ring->register_resource(IORING_UNREGISTER_BUFFERS, nullptr, 0);
  return doctor::check_limits(seen).front().evidence;
}

TEST(Memlock, UsedUpByAnotherProcessIsToldFromTooLow) {
  const std::string evidence = run_in_child(diagnose_beside_a_holder, 60s).output.value_or("");
  EXPECT_TRUE(evidence.contains("limit is 1 MiB") && evidence.contains("other processes"))
      << evidence;
}

}  // namespace
}  // namespace ferrings
