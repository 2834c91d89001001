#pragma once

#include <cstdint>
#include <map>
#include <utility>

namespace ferrings {

// What one group of connections has done since it started.
struct Counters {
  uint64_t accepted_connections = 0;
  uint64_t closed_connections = 0;
  uint64_t rejected_connections = 0;  // Over the limit; counted nowhere else.
  uint64_t idle_timeouts = 0;
  uint64_t cut_off_connections = 0;  // Stalled while their group wound down.
  uint64_t bytes_received = 0;
  uint64_t bytes_sent = 0;

  uint64_t recv_bundle_completions = 0;
  uint64_t recv_bundle_buffers = 0;
  uint64_t recv_bundle_bytes = 0;
  uint64_t recv_buffer_starvations = 0;
  uint64_t recv_multishot_resubmits = 0;  // The kernel ended a multishot receive early.
  uint64_t recv_copy_events = 0;          // Received bytes were copied out of the source's memory.
  uint64_t recv_copy_bytes = 0;
  uint64_t zcrx_packets = 0;
  uint64_t zcrx_bytes = 0;

  uint64_t registered_send_requests = 0;
  uint64_t registered_send_errors = 0;
  uint64_t fixed_send_buffer_misses = 0;  // A send could not use the registered pool.
  uint64_t fixed_send_buffer_miss_bytes = 0;
  uint64_t zero_copy_send_requests = 0;
  uint64_t zero_copy_send_notifications = 0;
  uint64_t zero_copy_send_copied = 0;  // The kernel reported that it copied after all.
  uint64_t zero_copy_send_errors = 0;

  // Responses that the HTTP engine gave by itself. The second are by status.
  uint64_t fixed_responses = 0;
  std::map<uint16_t, uint64_t> refusals;

  [[nodiscard]] uint64_t active_connections() const {
    return accepted_connections - closed_connections;
  }
};

// As a server's info() names them.
inline constexpr std::pair<const char*, uint64_t Counters::*> kCounterNames[] = {
    {"acceptedConnections", &Counters::accepted_connections},
    {"closedConnections", &Counters::closed_connections},
    {"rejectedConnections", &Counters::rejected_connections},
    {"idleTimeouts", &Counters::idle_timeouts},
    {"cutOffConnections", &Counters::cut_off_connections},
    {"bytesReceived", &Counters::bytes_received},
    {"bytesSent", &Counters::bytes_sent},
    {"recvBundleCompletions", &Counters::recv_bundle_completions},
    {"recvBundleBuffers", &Counters::recv_bundle_buffers},
    {"recvBundleBytes", &Counters::recv_bundle_bytes},
    {"recvBufferStarvations", &Counters::recv_buffer_starvations},
    {"recvMultishotResubmits", &Counters::recv_multishot_resubmits},
    {"recvCopyEvents", &Counters::recv_copy_events},
    {"recvCopyBytes", &Counters::recv_copy_bytes},
    {"registeredSendRequests", &Counters::registered_send_requests},
    {"registeredSendErrors", &Counters::registered_send_errors},
    {"fixedSendBufferMisses", &Counters::fixed_send_buffer_misses},
    {"fixedSendBufferMissBytes", &Counters::fixed_send_buffer_miss_bytes},
    {"zeroCopySendRequests", &Counters::zero_copy_send_requests},
    {"zeroCopySendNotifications", &Counters::zero_copy_send_notifications},
    {"zeroCopySendCopied", &Counters::zero_copy_send_copied},
    {"zeroCopySendErrors", &Counters::zero_copy_send_errors},
    {"zcrxPackets", &Counters::zcrx_packets},
    {"zcrxBytes", &Counters::zcrx_bytes},
};

}  // namespace ferrings
