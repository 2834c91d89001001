// Trials of the ring itself: its modes, its tables and its ordering.

#include <array>

#include "ferrings/probe/kernel/abi.h"
#include "ferrings/probe/trials/trials.h"

namespace ferrings::trials {
namespace {

io_uring_sqe* queue_recv(Rig& rig, int fd) {
  io_uring_sqe* entry = rig.queue();
  io_uring_prep_recv(entry, fd, rig.scratch().data(), rig.scratch().size(), 0);
  return entry;
}

Result<> expect_received(Rig& rig, std::string_view expected, const char* step) {
  const auto done = rig.next_success(step);
  FERRINGS_TRY(done);
  return expect_bytes(scratch_text(rig, done->result), expected, step);
}

}  // namespace

Result<> ring_works(Rig& rig) {
  constexpr uint64_t kTag = 0x0123456789abcdef;
  io_uring_sqe* entry = rig.queue();
  io_uring_prep_nop(entry);
  entry->user_data = kTag;
  const auto done = rig.next_success("NOP");
  FERRINGS_TRY(done);
  if (done->tag != kTag) return failure("NOP", EBADMSG, "the completion is not the request's");

  // Every kernel that can receive through a ring has this call, so a failure is a refusal.
  const int rc = rig.ring().register_resource(IORING_REGISTER_PROBE, rig.scratch().data(), 1);
  if (rc < 0) return failure("io_uring_register", -rc);
  return {};
}

// Twice in each direction, so that completions are also read beyond the first slot.
Result<> round_trip(const Trial& trial) {
  for (int round = 0; round < 2; ++round) {
    FERRINGS_TRY(recv(trial));
    FERRINGS_TRY(send(trial));
  }
  return {};
}

Result<> defer_taskrun(const Trial& trial) {
  const std::string text = pattern(48, 20);
  queue_recv(trial.rig, trial.connection.near.get());
  FERRINGS_TRY(trial.rig.submit());
  FERRINGS_TRY(send_plain(trial.connection.far.get(), text));
  if (io_uring_cq_ready(trial.rig.ring().get()) != 0) {
    return failure("RECV", EPROTO, "it completed before the ring was entered");
  }
  FERRINGS_TRY(expect_received(trial.rig, text, "RECV"));
  return round_trip(trial);
}

// A receive that waits on poll is cancelled outright; one in a worker thread is interrupted.
Result<> fast_poll(const Trial& trial) {
  if ((trial.rig.ring().get()->features & IORING_FEAT_FAST_POLL) == 0) {
    return failure("io_uring_setup", EOPNOTSUPP, "IORING_FEAT_FAST_POLL is not offered");
  }
  queue_recv(trial.rig, trial.connection.near.get())->user_data = kArmedTag;
  FERRINGS_TRY(trial.rig.submit());
  const auto result = trial.rig.cancel(kArmedTag);
  FERRINGS_TRY(result);
  if (*result != -ECANCELED) return failure("RECV", EPROTO, "it did not wait on poll");
  return recv(trial);
}

Result<> napi_busy_poll(const Trial& trial) {
  constexpr uint32_t kBusyPollMicroseconds = 10;
  abi::NapiSettings wanted{.busy_poll_microseconds = kBusyPollMicroseconds};
  const Ring& ring = trial.rig.ring();
  FERRINGS_TRY(registered(ring.register_resource(abi::kRegisterNapi, &wanted, 1), "NAPI"));
  FERRINGS_TRY(round_trip(trial));
  abi::NapiSettings in_force{};
  FERRINGS_TRY(registered(ring.register_resource(abi::kUnregisterNapi, &in_force, 1), "NAPI"));
  if (in_force.busy_poll_microseconds != kBusyPollMicroseconds) {
    return failure("io_uring_register NAPI", EPROTO, "the busy-poll time was not kept");
  }
  return {};
}

Result<> registered_files(const Trial& trial) {
  constexpr int kSlot = 1;
  io_uring* ring = trial.rig.ring().get();
  const std::array<int, 2> table{trial.connection.far.get(), trial.connection.near.get()};
  // Not liburing's wrapper, which raises the process's descriptor limit when it meets EMFILE.
  FERRINGS_TRY(registered(
      trial.rig.ring().register_resource(IORING_REGISTER_FILES, table.data(), table.size()),
      "FILES"));
  const std::string text = pattern(48, 21);
  FERRINGS_TRY(send_plain(trial.connection.far.get(), text));
  queue_recv(trial.rig, kSlot)->flags |= IOSQE_FIXED_FILE;
  FERRINGS_TRY(expect_received(trial.rig, text, "RECV from a registered file"));
  return registered(io_uring_unregister_files(ring), "FILES");
}

Result<> linked_operations(const Trial& trial) {
  constexpr const char* kStep = "linked RECV and SEND";
  Rig& rig = trial.rig;
  const int near = trial.connection.near.get();

  // The send echoes the right bytes only if it waits for the receive that fills its buffer.
  const std::string text = pattern(48, 22);
  io_uring_sqe* first = rig.queue();
  io_uring_prep_recv(first, near, rig.scratch().data(), text.size(), 0);
  first->flags |= IOSQE_IO_LINK;
  io_uring_prep_send(rig.queue(), near, rig.scratch().data(), text.size(), MSG_NOSIGNAL);
  FERRINGS_TRY(rig.submit());
  FERRINGS_TRY(send_plain(trial.connection.far.get(), text));
  FERRINGS_TRY(rig.next_success(kStep));
  FERRINGS_TRY(rig.next_success(kStep));
  FERRINGS_TRY(expect_plain(trial.connection.far.get(), text, kStep));

  // A listener cannot receive, and that failure must cancel the rest of the chain.
  queue_recv(rig, trial.loopback.listener())->flags |= IOSQE_IO_LINK;
  io_uring_prep_nop(rig.queue());
  FERRINGS_TRY(rig.next(kStep));
  const auto second = rig.next(kStep);
  FERRINGS_TRY(second);
  if (second->result != -ECANCELED)
    return failure(kStep, EPROTO, "a failure did not end the chain");
  return {};
}

// Asks to register with no memory at all. ZCRX refuses that before it allocates anything or looks
// at a device, which keeps this clear of the clean-up paths that several advisories are about. Its
// refusals differ from a kernel's without ZCRX, which are EINVAL and EOPNOTSUPP.
Result<> zcrx_present(const Trial& trial) {
  constexpr const char* kStep = "io_uring_register ZCRX_IFQ";
  constexpr unsigned kNoSuchOpcode = 250;
  const abi::ZcrxIfqReg request{.if_idx = INT32_MAX, .rq_entries = 1};
  const Ring& ring = trial.rig.ring();
  const int rc = ring.register_resource(abi::kRegisterZcrxIfq, &request, 1);
  if (rc == -EFAULT || rc == -ENODEV) return {};
  // Without CAP_NET_ADMIN the refusal is EPERM. The control shows that no filter gave it.
  if (rc == -EPERM && ring.register_resource(kNoSuchOpcode, &request, 1) == -EINVAL) return {};
  return rc < 0 ? failure(kStep, -rc) : failure(kStep, EPROTO, "an empty request was accepted");
}

}  // namespace ferrings::trials
