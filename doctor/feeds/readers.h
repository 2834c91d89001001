#pragma once

// One reader for each vendor's format. Each returns false if the document is not in its format.

#include <string_view>

#include "ferrings/doctor/feeds/download.h"
#include "ferrings/doctor/feeds/harvest.h"
#include "ferrings/reports/json.h"

namespace ferrings::feeds {

bool read_ubuntu_osv(const reports::Json& record, Harvest& harvest);
// Red Hat's and SUSE's, both VEX and advisories.
bool read_csaf(const reports::Json& record, Harvest& harvest);
// The tracker's one large file.
bool read_debian_tracker(const reports::Json& tracker, Harvest& harvest);
// One CVE, DSA or DLA of the tracker's lists.
bool read_debian_entry(const reports::Json& entry, Harvest& harvest);
bool read_amazon_updateinfo(Document& document, Harvest& harvest);

// Whether a source package is "linux", or a backport such as "linux-6.12".
bool is_debian_kernel(std::string_view package);
// Whether a CSAF product id may be of a package that holds a kernel.
bool names_kernel_package(std::string_view product_id);

}  // namespace ferrings::feeds
