#include "ferrings/doctor/seccomp_profile.h"

#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/seccomp_resource.h"

namespace ferrings::cli {
namespace {

doctor::SeccompTarget chosen_seccomp_target(const Arguments& arguments) {
  doctor::SeccompTarget target;
  // Not this machine's: it is seldom one of the nodes.
  target.architecture = arguments.text("arch").value_or("amd64");
  for (const std::string& name : arguments.list("caps")) {
    auto capability = doctor::parse_linux_capability(name);
    if (!capability) usage_error("--caps: " + capability.error());
    target.capabilities.push_back(std::move(*capability));
  }
  if (const auto kernel = arguments.text("kernel")) {
    target.kernel = doctor::parse_kernel_series(*kernel);
    if (!target.kernel) usage_error("--kernel must be MAJOR.MINOR, such as 6.1");
  }
  return target;
}

void emit_seccomp_resource(const Arguments& arguments) {
  const std::string name = arguments.text("name").value_or("io-uring");
  if (!doctor::is_resource_name(name)) {
    usage_error(
        "--name must be a Kubernetes name: up to 253 lower-case letters and digits, with dashes "
        "or dots between them");
  }
  const doctor::SeccompTarget target = chosen_seccomp_target(arguments);
  const auto resource = load(arguments.operands[0], [&](std::string_view bytes) {
    return doctor::seccomp_resource(bytes, name, target, arguments.flag("compact"));
  });
  for (const std::string& note : resource.notes) tell(note);
  emit(arguments, resource.text);
}

Exit run_seccomp_profile(const Arguments& arguments) {
  if (arguments.text("format") == "spo") {
    emit_seccomp_resource(arguments);
    return Exit::success;
  }
  for (const std::string option : {"name", "arch", "caps", "kernel"}) {
    if (arguments.text(option)) usage_error("--" + option + " needs --format spo");
  }
  emit(arguments, load(arguments.operands[0], [&](std::string_view bytes) {
         return doctor::allow_io_uring(bytes, arguments.flag("compact"));
       }));
  return Exit::success;
}

}  // namespace

Command seccomp_profile_command() {
  return {
      .name = "seccomp-profile",
      .summary = "Add the three io_uring calls to a Docker or OCI seccomp profile",
      .description =
          "Nothing else in the profile changes, but it protects less: a ring's operations are "
          "not system calls, so the filter does not see them, and io_uring has had many "
          "exploitable bugs. Use it only for code that you trust, on a patched kernel.\n"
          "BASE.json is the profile that you use today. Docker's is seccomp/default.json in "
          "the repository moby/profiles, and Podman's is /usr/share/containers/seccomp.json. "
          "For containerd or CRI-O, take .info.runtimeSpec.linux.seccomp from the output of "
          "crictl inspect, for a container that has the default profile.\n"
          "--format spo writes a SeccompProfile for the Security Profiles Operator. That has "
          "no conditions, so each conditional rule is kept or left out as a runtime would for "
          "--arch, --caps and --kernel.",
      .operands = {"BASE.json", Value::file, 1, 1},
      .options = {{"format",
                   Value::choice,
                   "FORMAT",
                   "A profile, or the operator's resource",
                   {},
                   {"json", "spo"}},
                  {"name", Value::text, "NAME", "The resource's name (default: io-uring)"},
                  {"arch",
                   Value::choice,
                   "ARCH",
                   "The nodes' architecture (default: amd64)",
                   {},
                   doctor::seccomp_architectures()},
                  {"caps", Value::list, "A,B", "The container's capabilities (default: none)"},
                  {"kernel", Value::text, "MAJOR.MINOR",
                   "The nodes' kernel, if a rule depends on it"},
                  compact_option(),
                  output_option()},
      .examples = {"ferrings seccomp-profile default.json --output io-uring.json",
                   "ferrings seccomp-profile default.json --format spo --caps NET_ADMIN,IPC_LOCK"},
      .run = run_seccomp_profile};
}

}  // namespace ferrings::cli
