#pragma once

#include "ferrings/reports/certificate.h"

namespace ferrings::certify {

// A pure function, so a stored certificate can be judged again. Whatever is missing from the
// evidence counts against it.
reports::Judgement judge(const reports::Evidence& evidence);

}  // namespace ferrings::certify
