#pragma once

// The layout of the maps that the BPF programs share with their loader. This is C as well as C++.

#include <linux/types.h>

struct copy_counter {
  // Set before attaching: a process, as its own PID namespace numbers it.
  __u64 namespace_device;
  __u64 namespace_inode;
  __u64 process;

  __u64 bytes;
};

struct queue_counter {
  __u64 packets;
  __u64 payload_bytes;
};
