#pragma once

// Where a NIC sits in the machine. With the area's size, that decides its throughput.

#include <cstdint>
#include <optional>
#include <string>

namespace ferrings {

struct Locality {
  std::optional<uint32_t> numa_node;  // Absent if the firmware names none.
  // "none", or the kernel's word for the group: "DMA", "DMA-FQ", "identity".
  std::optional<std::string> iommu;
};

// `interface_folder` is in /sys/class/net. Both are absent for an interface without a device.
Locality read_locality(const std::string& interface_folder);

// The CPUs that take an interrupt, such as "2-3".
std::optional<std::string> read_irq_affinity(uint32_t irq);

}  // namespace ferrings
