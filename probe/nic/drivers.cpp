#include "ferrings/probe/nic/drivers.h"

#include <algorithm>
#include <array>

namespace ferrings {
namespace {

// mlx5e_fix_features
constexpr std::array kMlx5GroNeeds{PrivateFlag{"rx_cqe_compress", false},
                                   PrivateFlag{"rx_striding_rq", true}};

// ci/guest/zcnic/drivers.c names the function behind each of these facts.
constexpr std::array kDrivers{
    DriverTraits{.name = "bnxt_en",
                 .zcrx_since = KernelVersion{6, 15},
                 .drops_unsplit = false,
                 .no_split_fix = "update the kernel and the NIC's firmware"},
    DriverTraits{.name = "fbnic",
                 .zcrx_since = KernelVersion{6, 18},
                 .has_arfs = false,
                 .drops_unsplit = false,
                 .no_split_fix = "use a kernel based on Linux 6.18 or later"},
    DriverTraits{
        .name = "gve",
        .zcrx_since = KernelVersion{6, 18},
        .has_arfs = false,
        .no_split_fix =
            "use a kernel based on Linux 6.18 or later, on a machine type whose gVNIC has header "
            "split and the DQO queue format: dmesg | grep 'queue format'"},
    DriverTraits{
        .name = "mlx5_core",
        .zcrx_since = KernelVersion{6, 17},
        .splits_by_hardware_gro = true,
        .hardware_gro_needs = kMlx5GroNeeds,
        .rules_need_ntuple = false,
        .no_split_fix =
            "use a kernel based on Linux 6.17 or later, and a card and firmware with hardware "
            "GRO: `ethtool -k` must not show rx-gro-hw as fixed"},
    DriverTraits{.name = "eea", .only_splits = true},
    DriverTraits{.name = "ice", .only_splits = true},
    DriverTraits{.name = "idpf", .only_splits = true},
};

}  // namespace

const DriverTraits& traits_of(const NicFacts& nic) {
  static constexpr DriverTraits kUnknown;
  if (!nic.driver) return kUnknown;
  const auto* found = std::ranges::find(kDrivers, nic.driver->name, &DriverTraits::name);
  return found != kDrivers.end() ? *found : kUnknown;
}

bool shows_header_split(const NicFacts& nic) {
  if (!nic.rings) return false;
  if (!traits_of(nic).splits_by_hardware_gro || !nic.offloads) {
    return nic.rings->header_split.has_value();
  }
  return nic.offloads->hardware_gro.active || nic.offloads->hardware_gro.changeable;
}

}  // namespace ferrings
