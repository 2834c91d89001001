#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ferrings::reports {

// From the least to the most pressing.
enum class Status : uint8_t { pass, skipped, unknown, warn, fail };

// "pass", "skipped", "unknown", "warn" or "fail".
std::string_view status_name(Status status);

// A command or a setting. The last three say where to put it, when that depends on the platform.
struct Fix {
  std::string text;
  std::string docker;
  std::string kubernetes;
  std::string systemd;
};

// A way to live with a problem. It leaves the finding a warning, which may not meet a gate.
struct Workaround {
  std::string text;  // Such as "set FERRINGS_DISABLE=send-zc".
  bool makes_optional = false;
};

struct Finding {
  std::string id;  // Stable, such as "host.seccomp".
  Status status = Status::unknown;
  std::string evidence;
  Fix fix;
  // About something that a default server does not use and that nobody required. It counts only
  // for a gate that names it.
  bool optional = false;
  std::string waiver;  // The reason and the last day of the waiver that excuses it.
  // The diagnosis adds it to the fix, and says whether it meets the gate.
  std::optional<Workaround> workaround;
  std::optional<double> cvss;  // Of an advisory.

  [[nodiscard]] bool is_problem() const { return status > Status::skipped; }
  // The evidence, the fix and the id, on one line.
  [[nodiscard]] std::string message() const;
};

}  // namespace ferrings::reports
