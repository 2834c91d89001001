#pragma once

#include <string>

#include "ferrings/doctor/cli/command.h"

namespace ferrings::cli {

std::string general_help();
std::string command_help(const Command& command);
// In roff, for section 1.
std::string manual_page();

}  // namespace ferrings::cli
