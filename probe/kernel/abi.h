#pragma once

// Kernel ABI that is newer than Debian 12's headers. The names are our own, so that newer headers
// cannot collide with them.

#include <cstdint>

namespace ferrings::abi {

// ---- io_uring: receiving, waiting and socket commands ----

inline constexpr uint16_t kSendZcReportUsage = 1U << 3;  // In ioprio.
inline constexpr uint16_t kRecvSendBundle = 1U << 4;     // In ioprio.
inline constexpr uint32_t kNotifUsageZcCopied = 1U << 31;
inline constexpr uint32_t kFeatureNoIowait = 1U << 17;
inline constexpr uint32_t kEnterNoIowait = 1U << 7;

// IORING_OP_URING_CMD on a socket. The level and the option name are the two halves of `addr`,
// the value's address is in `addr3` and its length in `file_index`.
inline constexpr uint32_t kSocketCommandGetsockopt = 2;

}  // namespace ferrings::abi
