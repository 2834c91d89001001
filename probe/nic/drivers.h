#pragma once

// All that is known of particular drivers, as read from Linux 7.3.

#include <optional>
#include <span>
#include <string_view>

#include "ferrings/probe/advisories/kernel_version.h"
#include "ferrings/probe/nic/facts.h"

namespace ferrings {

// A flag of `ethtool --set-priv-flags`, with the value that it must have.
struct PrivateFlag {
  std::string_view name;
  bool on = false;
};

// The defaults are the cautious guesses for a driver that is not in the table.
struct DriverTraits {
  std::string_view name;
  std::optional<KernelVersion> zcrx_since;
  bool only_splits = false;  // It cannot restart one queue on other memory.
  // It splits only as part of hardware GRO, and reports no split until one is set.
  bool splits_by_hardware_gro = false;
  std::span<const PrivateFlag> hardware_gro_needs;
  bool rules_need_ntuple = true;
  bool has_arfs = true;           // ntuple also switches accelerated RFS on.
  bool drops_unsplit = true;      // On a bound queue.
  std::string_view no_split_fix;  // For a NIC of this driver that offers no header split.
};

inline constexpr KernelVersion kDriversReadFrom{7, 3};

inline constexpr const char* kUseCapableNic =
    "use a NIC whose driver is bnxt_en, mlx5_core, gve or fbnic, and name it with --interface";

const DriverTraits& traits_of(const NicFacts& nic);

// Whether the NIC shows that it has header split, on or off.
bool shows_header_split(const NicFacts& nic);

}  // namespace ferrings
