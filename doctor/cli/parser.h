#pragma once

#include <optional>
#include <span>
#include <string>

#include "ferrings/doctor/cli/command.h"

namespace ferrings::cli {

// The command that the first one or two words name. Those words are taken off.
const Command& take_command(std::span<const std::string>& words);

// Absent when the words ask for help. Anything wrong with them is a usage error.
std::optional<Arguments> parse_arguments(const Command& command,
                                         std::span<const std::string> words);

// "--interface" and its aliases, short ones first.
std::vector<std::string> spellings(const Option& option);

}  // namespace ferrings::cli
