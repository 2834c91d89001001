#pragma once

// Runs one job against a receiver, and collects what every instrument saw of it.

#include "ferrings/certify/evidence/probes.h"
#include "ferrings/certify/peer/client.h"
#include "ferrings/certify/traffic/receiver.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/zcrx/source.h"

namespace ferrings::certify {

// The dialing side of a job.
struct Origin {
  SocketAddress address;
  std::function<Result<JobOutcome>(const Job&, const Watch&)> run;
};

Origin remote_origin(PeerClient& peer);
// Sends from this host to itself, so over loopback, where zero-copy receive has to copy.
Origin loopback_origin(const Plan& plan, const SocketAddress& address);

struct BoundQueues {
  Nic& nic;
  std::span<const ZcrxSource* const> sources;
  const CopyProbe* copies;  // Null if it could not be attached.
};

struct Instruments {
  PacketProbe* packets = nullptr;
  std::optional<BoundQueues> queues;  // Absent on the default path.
};

struct Measurement {
  reports::Traffic traffic;  // As far as it got.
  Result<> result;
};

// `on_progress` gets the part that is done, from 0 to 1, and ends the job by returning an error.
Measurement measure(const Job& job, Receiver& receiver, const Origin& origin,
                    const Instruments& instruments,
                    const std::function<Result<>(double)>& on_progress);

// The kernel copies a packet's pages and its linear part by two different ways, and loopback makes
// only the first kind. So this puts bytes into a socket at `host` as a linear part, by TCP_REPAIR,
// and has the receiver read them. No packet is sent to another host.
Measurement measure_linear_copy(const std::string& host, Receiver& receiver,
                                const BoundQueues& queues, std::chrono::milliseconds timeout);

}  // namespace ferrings::certify
