#pragma once

#include <string>

#include "ferrings/probe/nic/nic.h"
#include "ferrings/zcrx/setup_plan.h"

namespace ferrings {

// Whether the driver takes the header split setting at all. It changes nothing.
Result<> try_header_split(Nic& nic, const NicFacts& facts);

// Makes the change and reads it back.
Result<> apply_change(Nic& nic, const NicChange& change);

// Takes the change back, if it was made and nobody has built on it since. Returns what was done,
// or why the setting was left; nothing if the change was not in effect.
Result<std::string> undo_change(Nic& nic, const NicChange& change);

}  // namespace ferrings
