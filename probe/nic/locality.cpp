#include "ferrings/probe/nic/locality.h"

#include <filesystem>

#include "ferrings/probe/kernel/file.h"

namespace ferrings {

Locality read_locality(const std::string& interface_folder) {
  std::error_code error;
  auto device = std::filesystem::canonical(interface_folder + "/device", error);
  if (error) return {};
  // A virtio or USB device has both from the PCI device above it.
  while (device.has_relative_path() && !std::filesystem::exists(device / "numa_node", error) &&
         !std::filesystem::exists(device / "iommu_group", error)) {
    device = device.parent_path();
  }
  Locality locality{.numa_node = read_number(device / "numa_node"), .iommu = "none"};
  if (std::filesystem::exists(device / "iommu_group", error)) {
    locality.iommu = read_setting(device / "iommu_group/type");
  }
  return locality;
}

std::optional<std::string> read_irq_affinity(uint32_t irq) {
  const std::string folder = "/proc/irq/" + std::to_string(irq);
  // The second is what was asked for, and the first what the interrupt controller made of it.
  auto cpus = read_setting(folder + "/effective_affinity_list");
  return cpus && !cpus->empty() ? cpus : read_setting(folder + "/smp_affinity_list");
}

}  // namespace ferrings
