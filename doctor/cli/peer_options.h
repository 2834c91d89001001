#pragma once

// What the commands that talk to a peer share.

#include "ferrings/certify/peer/client.h"
#include "ferrings/doctor/cli/command.h"

namespace ferrings::cli {

Option token_file_option();
Option peer_option();

// Each ends the command with a usage error if the option is missing or malformed.
std::string required_text(const Arguments& arguments, const std::string& name);
certify::HostAndPort host_and_port(const Arguments& arguments, const std::string& name);

// From now on the signals that end a process only set a flag.
void catch_stop_signals();
bool stop_requested();

}  // namespace ferrings::cli
