#pragma once

#include <string>

namespace ferrings {

// "EPERM" for 1; "errno 4095" for a value without a name.
std::string errno_name(int code);

// "SIGSYS" for 31; "signal 40" for a value without a name.
std::string signal_name(int signal);

}  // namespace ferrings
