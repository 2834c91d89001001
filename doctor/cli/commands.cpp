// The list of commands. Each is defined in a file of this folder.

#include "ferrings/doctor/cli/command.h"

namespace ferrings::cli {

Command doctor_command();
Command capabilities_command();
Command explain_command();
Command fleet_command();
Command compare_command();
Command advisories_command();
Command advisories_import_command();
Command seccomp_profile_command();
Command zcrx_probe_command();
Command certify_command();
Command peer_command();
Command zcrx_smoke_command();
Command completion_command();
Command completion_words_command();
Command help_command();
Command manual_command();
Command version_command();
Command zcrx_setup_command();

const std::vector<Command>& all_commands() {
  // clang-format off
  static const std::vector<Command> commands{
      doctor_command(),
      capabilities_command(),
      explain_command(),
      fleet_command(),
      compare_command(),
      advisories_command(),
      advisories_import_command(),
      seccomp_profile_command(),
      zcrx_probe_command(),
      zcrx_setup_command(),
      certify_command(),
      peer_command(),
      zcrx_smoke_command(),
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
