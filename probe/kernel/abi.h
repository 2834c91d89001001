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

inline constexpr uint16_t kBufferRingIncremental = 2;
inline constexpr uint32_t kCompletionBufferMore = 1U << 4;

// io_uring_buf_reg, whose flags were still padding in Linux 6.1.
struct BufferRingRegistration {
  uint64_t address;
  uint32_t entries;
  uint16_t group;
  uint16_t flags;
  uint64_t reserved[3];
};
static_assert(sizeof(BufferRingRegistration) == 40);

inline constexpr unsigned kRegisterNapi = 27;
inline constexpr unsigned kUnregisterNapi = 28;

struct NapiSettings {
  uint32_t busy_poll_microseconds;
  uint8_t prefer_busy_poll;
  uint8_t reserved[11];
};
static_assert(sizeof(NapiSettings) == 16);

// IORING_OP_URING_CMD on a socket. The level and the option name are the two halves of `addr`,
// the value's address is in `addr3` and its length in `file_index`.
inline constexpr uint32_t kSocketCommandGetsockopt = 2;

// ---- Files ----

inline constexpr uint32_t kStatxDirectAlignment = 0x2000;

// The fields of statx that older C libraries still have as padding.
struct StatxAlignment {
  uint32_t mask;
  uint32_t before[37];
  uint32_t memory_alignment;
  uint32_t offset_alignment;
  uint64_t after[12];
};
static_assert(sizeof(StatxAlignment) == 256);

// ---- io_uring: zero-copy receive ----

inline constexpr uint8_t kOpRecvZc = 58;
inline constexpr unsigned kRegisterZcrxIfq = 32;
inline constexpr unsigned kRegisterQuery = 35;
inline constexpr unsigned kRegisterZcrxCtrl = 36;

inline constexpr uint32_t kZcrxRegNodev = 1U << 1;
inline constexpr uint32_t kRegionTypeUser = 1U << 0;
inline constexpr uint32_t kZcrxFeatureEvent = 1U << 1;
inline constexpr uint32_t kZcrxEventFlagStats = 1U << 0;
inline constexpr uint32_t kZcrxCtrlFlushRq = 0;
inline constexpr uint32_t kQueryZcrx = 1;
inline constexpr uint32_t kZcrxRefillEntriesMax = 32768;
// A completion's `off` holds the area's id above the byte offset.
inline constexpr uint64_t kZcrxOffsetMask = (uint64_t{1} << 48) - 1;

struct ZcrxIfqReg {
  uint32_t if_idx, if_rxq, rq_entries, flags;
  uint64_t area_ptr, region_ptr;
  uint32_t head_offset, tail_offset, rqes_offset, reserved[5];
  uint32_t zcrx_id, rx_buf_len;
  uint64_t event_desc, reserved2[2];
};
static_assert(sizeof(ZcrxIfqReg) == 96);

struct ZcrxAreaReg {
  uint64_t addr, len, rq_area_token;
  uint32_t flags, dmabuf_fd;
  uint64_t reserved[2];
};
static_assert(sizeof(ZcrxAreaReg) == 48);

struct RegionDesc {
  uint64_t user_addr, size;
  uint32_t flags, id;
  uint64_t mmap_offset, reserved[4];
};
static_assert(sizeof(RegionDesc) == 64);

struct ZcrxRqe {
  uint64_t off;
  uint32_t len, reserved;
};
static_assert(sizeof(ZcrxRqe) == 16);

struct ZcrxEventDesc {
  uint64_t user_data;
  uint32_t type_mask, flags;
  uint64_t stats_offset, reserved[9];
};
static_assert(sizeof(ZcrxEventDesc) == 96);

struct ZcrxStats {
  uint64_t copy_count, copy_bytes;
};
static_assert(sizeof(ZcrxStats) == 16);

struct ZcrxCtrl {
  uint32_t zcrx_id, op;
  uint64_t reserved[8];
};
static_assert(sizeof(ZcrxCtrl) == 72);

struct QueryHeader {
  uint64_t next_entry, query_data;
  uint32_t query_op, size;
  int32_t result;
  uint32_t reserved[3];
};
static_assert(sizeof(QueryHeader) == 40);

struct QueryZcrx {
  uint64_t register_flags, area_flags;
  uint32_t nr_ctrl_opcodes, features, rq_hdr_size, rq_hdr_alignment;
  uint64_t reserved;
};
static_assert(sizeof(QueryZcrx) == 40);

// ---- TCP ----

inline constexpr int kSocketBufferLock = 72;        // SO_BUF_LOCK, which musl lacks.
inline constexpr int kSocketReceiveBufferLock = 2;  // In SO_BUF_LOCK.

// The fields of tcp_info that we read. The window is there from Linux 6.2.
struct TcpInfo {
  uint32_t before[21];
  uint32_t advmss;
  uint32_t between[36];
  uint32_t rcv_wnd;
};
static_assert(sizeof(TcpInfo) == 236);

// ---- Generic netlink: the ethtool and netdev families ----

inline constexpr int kEthtoolHeader = 1;  // The first attribute of every message.
inline constexpr int kEthtoolRingsHdsThresh = 17;
inline constexpr uint8_t kEthtoolRssGet = 38;
inline constexpr uint8_t kEthtoolRssSet = 48;
inline constexpr int kEthtoolRssContext = 2;
inline constexpr int kEthtoolRssIndir = 4;

inline constexpr uint8_t kNetdevQueueGet = 10;
inline constexpr int kNetdevQueueId = 1;
inline constexpr int kNetdevQueueIfindex = 2;
inline constexpr int kNetdevQueueType = 3;
inline constexpr int kNetdevQueueNapiId = 4;
inline constexpr int kNetdevQueueDmabuf = 5;
inline constexpr int kNetdevQueueIoUring = 6;
inline constexpr int kNetdevQueueXsk = 7;
inline constexpr int kNetdevQueueLease = 8;
inline constexpr uint32_t kNetdevQueueTypeRx = 0;

inline constexpr uint8_t kNetdevNapiGet = 11;
inline constexpr int kNetdevNapiId = 2;
inline constexpr int kNetdevNapiIrq = 3;

inline constexpr uint8_t kNetdevQstatsGet = 12;
inline constexpr int kNetdevQstatsIfindex = 1;
inline constexpr int kNetdevQstatsQueueType = 2;
inline constexpr int kNetdevQstatsQueueId = 3;
inline constexpr int kNetdevQstatsScope = 4;
inline constexpr int kNetdevQstatsRxPackets = 8;
inline constexpr int kNetdevQstatsRxBytes = 9;
inline constexpr int kNetdevQstatsRxAllocFail = 12;
inline constexpr int kNetdevQstatsRxHwDrops = 13;
inline constexpr uint32_t kNetdevQstatsScopeQueue = 1;

}  // namespace ferrings::abi
