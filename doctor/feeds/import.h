#pragma once

#include <span>
#include <string>

#include "ferrings/probe/advisories/import.h"

namespace ferrings::feeds {

// Brings `own` up to date from the kernel's and the vendors' records under `paths`. The result
// leaves out the built-in advisories that nothing changed, so that an upgrade still renews those.
reports::Parsed<Import> import_feeds(std::span<const std::string> paths, const AdvisoryFile& own,
                                     const std::string& today);

}  // namespace ferrings::feeds
