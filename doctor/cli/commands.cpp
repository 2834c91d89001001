// The list of commands. Each is defined in a file of this folder.

#include "ferrings/doctor/cli/command.h"

namespace ferrings::cli {

Command completion_command();
Command completion_words_command();
Command help_command();
Command manual_command();
Command version_command();

const std::vector<Command>& all_commands() {
  // clang-format off
  static const std::vector<Command> commands{
      completion_command(),
      completion_words_command(),
      manual_command(),
      version_command(),
      help_command(),
  };
  // clang-format on
  return commands;
}

}  // namespace ferrings::cli
