#include <csignal>

#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/cli/help.h"
#include "ferrings/doctor/cli/parser.h"

namespace ferrings::cli {
namespace {

bool names_no_command(const std::vector<std::string>& words) {
  if (words.empty()) return true;
  const std::string& first = words.front();
  return first.starts_with('-') && first != "-h" && first != "--help" && first != "-v" &&
         first != "--version";
}

Exit run(std::vector<std::string> words) {
  if (names_no_command(words)) words.insert(words.begin(), "capabilities");
  std::span<const std::string> rest = words;
  const Command& command = take_command(rest);
  const auto arguments = parse_arguments(command, rest);
  if (arguments) return command.run(*arguments);
  emit({}, command_help(command));
  return Exit::success;
}

Exit report(Exit exit, std::string_view message) {
  tell(message);
  return exit;
}

}  // namespace
}  // namespace ferrings::cli

int main(int argc, char** argv) {
  using ferrings::cli::Exit;
  // A write that cannot succeed is reported, and its temporary file removed.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // If the parent ignores it, so would we, and the probe's child would leave no status.
  std::signal(SIGCHLD, SIG_DFL);
  try {
    return static_cast<int>(ferrings::cli::run({argv + std::min(argc, 1), argv + argc}));
  } catch (const ferrings::cli::CommandError& error) {
    return static_cast<int>(ferrings::cli::report(error.exit, error.what()));
  } catch (const std::exception& error) {
    return static_cast<int>(ferrings::cli::report(Exit::failure, error.what()));
  }
}
