#pragma once

// A seccomp profile as the Security Profiles Operator's SeccompProfile. That resource has no
// conditions, so they are settled here for one kind of container, as a runtime settles them.

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferrings/reports/json.h"

namespace ferrings::doctor {

using KernelSeries = std::array<unsigned, 2>;  // 6.1 is {6, 1}.

struct SeccompTarget {
  std::string architecture;               // One of seccomp_architectures().
  std::vector<std::string> capabilities;  // Such as "CAP_NET_ADMIN".
  std::optional<KernelSeries> kernel;     // Absent: any kernel that has io_uring.
};

struct SeccompResource {
  std::string text;
  std::vector<std::string> notes;  // Where it does not act as the profile does.
};

// As Kubernetes and Docker name them.
std::vector<std::string> seccomp_architectures();
// Takes "NET_ADMIN", as a pod has it, or "CAP_NET_ADMIN", and returns the latter.
reports::Parsed<std::string> parse_linux_capability(std::string_view name);
// Exactly MAJOR.MINOR.
std::optional<KernelSeries> parse_kernel_series(std::string_view text);
// Whether Kubernetes takes this as a resource's name.
bool is_resource_name(std::string_view name);

// The profile, with the three io_uring calls allowed. What the resource cannot hold is refused.
reports::Parsed<SeccompResource> seccomp_resource(std::string_view profile, const std::string& name,
                                                  const SeccompTarget& target, bool compact);

}  // namespace ferrings::doctor
