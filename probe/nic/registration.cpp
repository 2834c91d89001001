#include "ferrings/probe/nic/registration.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>

namespace ferrings {
namespace {

// The driver takes a whole ring of chunks out of the area at once; the rest carries the data.
constexpr size_t kRingsPerArea = 4;
constexpr size_t kChunksMin = 16;
// The link's header, and what the kernel keeps before and after a frame.
constexpr size_t kFrameOverhead = 512;
constexpr int kHugePageShift = 21;

uint64_t address_of(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// All zero on a kernel that cannot be asked.
abi::QueryZcrx query_zcrx(const RegisterCall& call) {
  abi::QueryZcrx answer{};
  abi::QueryHeader header{
      .query_data = address_of(&answer), .query_op = abi::kQueryZcrx, .size = sizeof(answer)};
  const bool known = call(abi::kRegisterQuery, &header, 0) == 0;
  return known && header.result == 0 ? answer : abi::QueryZcrx{};
}

// A chunk above a page has to be physically contiguous, which takes huge pages.
Result<Mapping> map_area(size_t bytes, size_t chunk_bytes) {
  if (chunk_bytes <= page_size()) return Mapping::anonymous(bytes);
  constexpr size_t kHugePage = size_t{1} << kHugePageShift;
  const size_t rounded = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  auto area = Mapping::anonymous(rounded, MAP_HUGETLB | (kHugePageShift << MAP_HUGE_SHIFT));
  if (area) return area;
  area = Mapping::anonymous(rounded);
  if (area) madvise(area->data(), area->size(), MADV_HUGEPAGE);
  return area;
}

Result<ZcrxRegistration> register_with(const RegisterCall& call, const ZcrxBinding& binding,
                                       uint32_t rx_buf_len) {
  const size_t chunk_bytes = rx_buf_len != 0 ? rx_buf_len : page_size();
  const size_t area_bytes = binding.area_bytes_for(chunk_bytes);
  if (area_bytes > kZcrxAreaBytesMax) {
    return failure("IORING_REGISTER_ZCRX_IFQ", ERANGE,
                   fmt::format("an area of {} bytes is above the limit of 4 GiB", area_bytes));
  }
  auto area = map_area(area_bytes, chunk_bytes);
  if (!area) return std::unexpected(area.error());

  const auto entries = static_cast<uint32_t>(
      std::min<size_t>(std::bit_ceil(area->size() / chunk_bytes), abi::kZcrxRefillEntriesMax));
  // The kernel's header fits in a page; the statistics follow the last entry.
  const size_t stats_offset = page_size() + entries * sizeof(abi::ZcrxRqe);
  auto region = Mapping::anonymous(stats_offset + sizeof(abi::ZcrxStats));
  if (!region) return std::unexpected(region.error());

  const abi::QueryZcrx offered = query_zcrx(call);
  const bool has_statistics = (offered.features & abi::kZcrxFeatureEvent) != 0;
  abi::ZcrxEventDesc events{.flags = abi::kZcrxEventFlagStats, .stats_offset = stats_offset};
  abi::ZcrxAreaReg area_request{.addr = address_of(area->data()), .len = area->size()};
  abi::RegionDesc region_request{.user_addr = address_of(region->data()),
                                 .size = region->size(),
                                 .flags = abi::kRegionTypeUser};
  abi::ZcrxIfqReg request{
      .if_idx = binding.interface_index,
      .if_rxq = binding.rx_queue,
      .rq_entries = entries,
      .flags = binding.interface_index == 0 ? abi::kZcrxRegNodev : 0,
      .area_ptr = address_of(&area_request),
      .region_ptr = address_of(&region_request),
      .rx_buf_len = rx_buf_len,
      .event_desc = has_statistics ? address_of(&events) : 0,
  };
  if (const int rc = call(abi::kRegisterZcrxIfq, &request, 1); rc < 0) {
    return failure("IORING_REGISTER_ZCRX_IFQ", -rc,
                   rc == -ENOMEM ? fmt::format("{} KiB have to be locked in memory",
                                               (area->size() + region->size()) / 1024)
                                 : "");
  }

  std::byte* const base = region->data();
  return ZcrxRegistration{
      .area = std::move(*area),
      .refill_region = std::move(*region),
      .id = request.zcrx_id,
      .chunk_bytes = static_cast<uint32_t>(chunk_bytes),
      .area_token = area_request.rq_area_token,
      .refill_head = reinterpret_cast<uint32_t*>(base + request.head_offset),
      .refill_tail = reinterpret_cast<uint32_t*>(base + request.tail_offset),
      .refill_entries = {reinterpret_cast<abi::ZcrxRqe*>(base + request.rqes_offset),
                         request.rq_entries},
      .statistics =
          has_statistics ? reinterpret_cast<abi::ZcrxStats*>(base + stats_offset) : nullptr,
      .can_flush = offered.nr_ctrl_opcodes > abi::kZcrxCtrlFlushRq,
  };
}

}  // namespace

size_t ZcrxBinding::area_bytes_for(size_t chunk_bytes) const {
  // mlx5 gives each entry room for a whole frame, rounded up to a power of two.
  const size_t entry_bytes = std::max(chunk_bytes, std::bit_ceil(mtu + kFrameOverhead));
  const size_t ring_bytes = rx_ring_entries * entry_bytes;
  const size_t bytes = std::max(
      {area_bytes, kRingsPerArea * ring_bytes, ring_bytes + spare_bytes, kChunksMin * chunk_bytes});
  return bytes + lease_bytes;
}

Result<ZcrxRegistration> register_zcrx(const RegisterCall& call, const ZcrxBinding& binding) {
  if (binding.rx_buffer_size > page_size() && std::has_single_bit(binding.rx_buffer_size)) {
    if (auto large = register_with(call, binding, binding.rx_buffer_size)) return large;
  }
  return register_with(call, binding, 0);
}

}  // namespace ferrings
