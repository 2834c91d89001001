#pragma once

#include <string>
#include <string_view>

#include "ferrings/reports/json.h"

namespace ferrings::doctor {

// A Docker or OCI seccomp profile that allows the three io_uring calls and is otherwise the same.
reports::Parsed<std::string> allow_io_uring(std::string_view profile, bool compact);

}  // namespace ferrings::doctor
