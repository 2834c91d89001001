#pragma once

// A command describes itself once. Parsing, help, completion and the manual page follow from that.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ferrings::cli {

enum class Exit : uint8_t {
  success = 0,
  failure = 1,  // A failed run, or an unexpected error.
  unmet = 2,    // A gate is not met; the report is still printed.
  usage = 64,   // A bad argument or input file.
};

// Ends the command: main() prints the message to stderr and exits with `exit`.
struct CommandError : std::runtime_error {
  CommandError(Exit code, const std::string& message) : std::runtime_error(message), exit(code) {}
  Exit exit;
};

[[noreturn]] inline void usage_error(const std::string& message) {
  throw CommandError(Exit::usage, message);
}

[[noreturn]] inline void run_error(const std::string& message) {
  throw CommandError(Exit::failure, message);
}

// What a value is, which decides how it is checked and completed. No value may start with "-",
// except that "-" alone names standard input or output as a file.
enum class Value : uint8_t {
  none,       // A switch: --x, --x=true, --x=false, --x=1 or --x=0.
  text,       // Not blank. If it is repeated, the last one counts.
  number,     // Decimal digits, from `min` to `max`.
  numbers,    // A list of those.
  choice,     // One of `choices`.
  list,       // Separated by commas, and may be repeated. `choices` are only completed.
  interface,  // Text that completes to the host's interfaces.
  file,       // May not be repeated.
  folder,
};

struct Option {
  std::string name;  // Without dashes, such as "rx-queue".
  Value value = Value::none;
  std::string placeholder;           // Such as "N".
  std::string help;                  // One line, without a full stop.
  std::vector<std::string> aliases;  // With dashes, such as "-i".
  std::vector<std::string> choices;
  uint64_t min = 0;
  uint64_t max = UINT32_MAX;
  std::string variable;  // Of the environment. Unless it is empty, it stands in for the option.
};

struct Operands {
  std::string placeholder;  // Such as "REPORT.json".
  Value value = Value::none;
  size_t min = 0;
  size_t max = 0;
  std::vector<std::string> choices;  // Only completed.
};

// A command line that has passed the checks of its Options.
class Arguments {
 public:
  // Whether a switch is on.
  [[nodiscard]] bool flag(const std::string& name) const { return text(name) == "true"; }
  [[nodiscard]] std::optional<std::string> text(const std::string& name) const {
    const auto found = values.find(name);
    if (found == values.end()) return std::nullopt;
    return found->second.back();
  }
  // The option's `max` must fit T.
  template <typename T = uint32_t>
  [[nodiscard]] std::optional<T> number(const std::string& name) const {
    const auto digits = text(name);
    if (!digits) return std::nullopt;
    return static_cast<T>(std::stoull(*digits));
  }
  [[nodiscard]] std::vector<std::string> list(const std::string& name) const {
    const auto found = values.find(name);
    return found == values.end() ? std::vector<std::string>() : found->second;
  }

  template <typename T>
  [[nodiscard]] std::vector<T> numbers(const std::string& name) const {
    std::vector<T> all;
    for (const std::string& digits : list(name)) all.push_back(static_cast<T>(std::stoull(digits)));
    return all;
  }

  std::map<std::string, std::vector<std::string>> values;
  std::set<std::string> from_environment;
  std::vector<std::string> operands;
};

struct Command {
  std::string name;  // One word, or two as in "advisories import".
  std::vector<std::string> aliases;
  std::string summary;      // One line, without a full stop.
  std::string description;  // Paragraphs, with a newline between them.
  Operands operands;
  std::vector<Option> options;
  std::vector<std::string> examples;  // Whole command lines.
  bool hidden = false;                // For scripts: left out of help and completion.
  Exit (*run)(const Arguments&) = nullptr;
};

// Every command, in the order of the help.
const std::vector<Command>& all_commands();

}  // namespace ferrings::cli
