#include "ferrings/doctor/seccomp_profile.h"

#include "ferrings/doctor/cli/common.h"

namespace ferrings::cli {
namespace {

Exit run_seccomp_profile(const Arguments& arguments) {
  emit(arguments, load(arguments.operands[0], [&](std::string_view bytes) {
         return doctor::allow_io_uring(bytes, arguments.flag("compact"));
       }));
  return Exit::success;
}

}  // namespace

Command seccomp_profile_command() {
  return {.name = "seccomp-profile",
          .summary = "Add the three io_uring calls to a Docker or OCI seccomp profile",
          .description =
              "Nothing else in the profile changes, but it protects less: a ring's operations are "
              "not system calls, so the filter does not see them, and io_uring has had many "
              "exploitable bugs. Use it only for code that you trust, on a patched kernel.",
          .operands = {"BASE.json", Value::file, 1, 1},
          .options = {compact_option(), output_option()},
          .examples = {"ferrings seccomp-profile default.json --output io-uring.json"},
          .run = run_seccomp_profile};
}

}  // namespace ferrings::cli
