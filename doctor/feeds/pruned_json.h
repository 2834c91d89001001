#pragma once

// Reads a JSON document that is too large to hold, keeping only what the vendors' readers use.

#include <string>
#include <string_view>

#include "ferrings/doctor/feeds/download.h"
#include "ferrings/doctor/feeds/harvest.h"
#include "ferrings/reports/json.h"

namespace ferrings::feeds {

reports::Json read_pruned_json(Document& document, const Harvest& harvest);

// Each gives an empty value for a missing key, and throws a FeedError for one of another type.
std::string text_in(const reports::Json& object, const char* key);
const reports::Json& list_in(const reports::Json& object, const char* key);
const reports::Json& object_in(const reports::Json& object, const char* key);

}  // namespace ferrings::feeds
