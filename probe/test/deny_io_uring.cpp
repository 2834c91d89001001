// Runs a command under a seccomp filter that refuses io_uring, as a container runtime does.

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "seccomp_filter.h"

namespace {

constexpr const char* kUsage =
    "usage: deny-io-uring CALL ACTION COMMAND [ARGUMENT...]\n"
    "  CALL    setup, enter, register, all, or register:N for one register opcode\n"
    "  ACTION  an errno name such as EPERM; kill (the process); kill-thread; or trap\n";
constexpr int kLastErrno = 133;

std::vector<uint32_t> calls_named(std::string_view name) {
  if (name == "setup") return {SYS_io_uring_setup};
  if (name == "enter") return {SYS_io_uring_enter};
  if (name == "register" || name.starts_with("register:")) return {SYS_io_uring_register};
  if (name == "all") return {SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register};
  return {};
}

std::optional<uint32_t> action_named(std::string_view name) {
  if (name == "kill") return SECCOMP_RET_KILL_PROCESS;
  if (name == "kill-thread") return SECCOMP_RET_KILL_THREAD;
  if (name == "trap") return SECCOMP_RET_TRAP;
  for (int code = 1; code <= kLastErrno; ++code) {
    const char* known = strerrorname_np(code);
    if (known != nullptr && name == known) return SECCOMP_RET_ERRNO | static_cast<uint32_t>(code);
  }
  return std::nullopt;
}

}  // namespace

int main(int argc, char** argv) {
  const auto calls = calls_named(argc > 3 ? argv[1] : "");
  const auto action = action_named(argc > 3 ? argv[2] : "");
  if (calls.empty() || !action) {
    std::fputs(kUsage, stderr);
    return 64;
  }
  std::optional<uint32_t> opcode;
  if (const char* colon = std::strchr(argv[1], ':')) opcode = std::strtoul(colon + 1, nullptr, 10);

  const rlimit no_core_dumps{};
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  for (const uint32_t call : calls) {
    if (!ferrings::test::filter_system_call(call, *action, opcode)) {
      std::perror("deny-io-uring: seccomp");
      return 125;
    }
  }
  execvp(argv[3], argv + 3);
  std::perror(argv[3]);
  return 127;
}
