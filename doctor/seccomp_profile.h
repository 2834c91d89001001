#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ferrings/reports/json.h"

namespace ferrings::doctor {

// A Docker or OCI seccomp profile that allows the three io_uring calls and is otherwise the same.
reports::Parsed<std::string> allow_io_uring(std::string_view profile, bool compact);

// The same for a profile that is being read.
reports::Json with_io_uring(const reports::Field& root);

// The system calls that one of a profile's rules is about.
std::vector<std::string> calls_of_rule(const reports::Field& rule);

}  // namespace ferrings::doctor
