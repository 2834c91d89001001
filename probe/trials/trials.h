#pragma once

// One function per feature. Each uses the feature and checks what came of it. One that succeeds
// leaves the ring as it found it; after a failure the ring is thrown away.

#include "ferrings/probe/capabilities.h"
#include "ferrings/probe/trials/rig.h"

namespace ferrings::trials {

struct Trial {
  Rig& rig;
  const Loopback& loopback;
  const Connection& connection;
  const Capabilities& so_far;
};

// Marks the request that a trial will cancel.
inline constexpr uint64_t kArmedTag = 1;

// ring_trials.cpp
Result<> ring_works(Rig& rig);
Result<> round_trip(const Trial& trial);
Result<> defer_taskrun(const Trial& trial);
Result<> fast_poll(const Trial& trial);
Result<> napi_busy_poll(const Trial& trial);
Result<> registered_files(const Trial& trial);
Result<> linked_operations(const Trial& trial);
Result<> zcrx_present(const Trial& trial);

// socket_trials.cpp
Result<> accept(const Trial& trial);
Result<> multishot_accept(const Trial& trial);
Result<> recv(const Trial& trial);
Result<> send(const Trial& trial);
Result<> send_zc(const Trial& trial);
Result<> send_zc_report(const Trial& trial);
Result<> registered_send(const Trial& trial);
Result<> socket_commands(const Trial& trial);

// buffer_trials.cpp
Result<> provided_buffers(const Trial& trial);
Result<> buffer_ring(const Trial& trial);
Result<> multishot_recv(const Trial& trial);
Result<> incremental_buffers(const Trial& trial);
Result<> recv_bundle(const Trial& trial);

// For the result of a liburing register call.
inline Result<> registered(int rc, const char* what) {
  if (rc < 0) return failure(std::string("io_uring_register ") + what, -rc);
  return {};
}

// The first `size` bytes of the rig's scratch memory.
inline std::string_view scratch_text(const Rig& rig, int size) {
  return {rig.scratch().data(), std::min(static_cast<size_t>(size), rig.scratch().size())};
}

}  // namespace ferrings::trials
