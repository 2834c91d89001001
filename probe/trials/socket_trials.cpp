// Trials of accepting, receiving and sending.

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "ferrings/probe/kernel/abi.h"
#include "ferrings/probe/trials/trials.h"

namespace ferrings::trials {
namespace {

// Dials once, and shows that the descriptor which the ring accepted is that client's other end.
Result<Completion> accept_one(const Trial& trial, uint32_t seed, const char* step) {
  FERRINGS_TRY(trial.rig.submit());
  const auto client = trial.loopback.dial();
  FERRINGS_TRY(client);
  auto done = trial.rig.next_success(step);
  FERRINGS_TRY(done);
  const Fd accepted(done->result);
  const std::string text = pattern(32, seed);
  FERRINGS_TRY(send_plain(client->get(), text));
  FERRINGS_TRY(expect_plain(accepted.get(), text, step));
  return done;
}

// Sends from the scratch memory with SEND_ZC, and returns the notification's result.
Result<int> send_zero_copy(const Trial& trial, uint16_t send_flags, const char* step) {
  const std::string text = pattern(512, 10U + send_flags);
  char* source = trial.rig.scratch().data();
  std::ranges::copy(text, source);
  io_uring_prep_send_zc(trial.rig.queue(), trial.connection.near.get(), source, text.size(),
                        MSG_NOSIGNAL, send_flags);
  const auto sent = trial.rig.next_success(step);
  FERRINGS_TRY(sent);
  FERRINGS_TRY(expect_plain(trial.connection.far.get(), text, step));
  if (!sent->more()) return failure(step, EPROTO, "no notification was promised");
  // The notification waits for the peer's acknowledgement, which TCP would delay by 40 ms.
  const int on = 1;
  setsockopt(trial.connection.far.get(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
  const auto notification = trial.rig.next(step);
  FERRINGS_TRY(notification);
  if ((notification->flags & IORING_CQE_F_NOTIF) == 0) {
    return failure(step, EPROTO, "the second completion is not a notification");
  }
  return notification->result;
}

}  // namespace

Result<> accept(const Trial& trial) {
  io_uring_prep_accept(trial.rig.queue(), trial.loopback.listener(), nullptr, nullptr,
                       SOCK_CLOEXEC);
  FERRINGS_TRY(accept_one(trial, 1, "ACCEPT"));
  return {};
}

Result<> multishot_accept(const Trial& trial) {
  constexpr const char* kStep = "multishot ACCEPT";
  io_uring_sqe* entry = trial.rig.queue();
  io_uring_prep_multishot_accept(entry, trial.loopback.listener(), nullptr, nullptr, SOCK_CLOEXEC);
  entry->user_data = kArmedTag;
  for (const uint32_t seed : {2U, 3U}) {
    const auto done = accept_one(trial, seed, kStep);
    FERRINGS_TRY(done);
    if (!done->more()) return failure(kStep, EPROTO, "it ended after one connection");
  }
  FERRINGS_TRY(trial.rig.cancel(kArmedTag));
  return {};
}

Result<> recv(const Trial& trial) {
  const std::span<char> buffer = trial.rig.scratch();
  const std::string text = pattern(64, 4);
  std::memset(buffer.data(), 0, text.size());
  // Armed before the data exists, as a server's receives are.
  io_uring_prep_recv(trial.rig.queue(), trial.connection.near.get(), buffer.data(), buffer.size(),
                     0);
  FERRINGS_TRY(trial.rig.submit());
  FERRINGS_TRY(send_plain(trial.connection.far.get(), text));
  const auto done = trial.rig.next_success("RECV");
  FERRINGS_TRY(done);
  return expect_bytes(scratch_text(trial.rig, done->result), text, "RECV");
}

Result<> send(const Trial& trial) {
  constexpr size_t kHalf = 32;
  const int near = trial.connection.near.get();
  const std::string text = pattern(2 * kHalf, 5);
  char* source = trial.rig.scratch().data();
  std::ranges::copy(text, source);
  io_uring_prep_send(trial.rig.queue(), near, source, text.size(), MSG_NOSIGNAL);
  FERRINGS_TRY(trial.rig.next_success("SEND"));
  FERRINGS_TRY(expect_plain(trial.connection.far.get(), text, "SEND"));

  std::array<iovec, 2> swapped{{{source + kHalf, kHalf}, {source, kHalf}}};
  const msghdr message{.msg_iov = swapped.data(), .msg_iovlen = swapped.size()};
  io_uring_prep_sendmsg(trial.rig.queue(), near, &message, MSG_NOSIGNAL);
  FERRINGS_TRY(trial.rig.next_success("SENDMSG"));
  return expect_plain(trial.connection.far.get(), text.substr(kHalf) + text.substr(0, kHalf),
                      "SENDMSG");
}

Result<> send_zc(const Trial& trial) {
  FERRINGS_TRY(send_zero_copy(trial, 0, "SEND_ZC"));
  return {};
}

Result<> send_zc_report(const Trial& trial) {
  constexpr const char* kStep = "SEND_ZC with a usage report";
  const auto usage = send_zero_copy(trial, abi::kSendZcReportUsage, kStep);
  FERRINGS_TRY(usage);
  // Loopback always copies, so a report that says otherwise cannot be trusted.
  if ((static_cast<uint32_t>(*usage) & abi::kNotifUsageZcCopied) == 0) {
    return failure(kStep, EPROTO, "the copy that loopback makes was not reported");
  }
  return {};
}

Result<> registered_send(const Trial& trial) {
  io_uring* ring = trial.rig.ring().get();
  const iovec buffer{trial.rig.scratch().data(), trial.rig.scratch().size()};
  FERRINGS_TRY(registered(io_uring_register_buffers_sparse(ring, 2), "BUFFERS2"));
  FERRINGS_TRY(registered(io_uring_register_buffers_update_tag(ring, 0, &buffer, nullptr, 1),
                          "BUFFERS_UPDATE"));
  FERRINGS_TRY(
      send_zero_copy(trial, IORING_RECVSEND_FIXED_BUF, "SEND_ZC from a registered buffer"));
  return registered(io_uring_unregister_buffers(ring), "BUFFERS");
}

Result<> socket_commands(const Trial& trial) {
  constexpr const char* kStep = "URING_CMD getsockopt";
  const auto expected = SocketAddress::local_of(trial.connection.far.get());
  FERRINGS_TRY(expected);
  char* value = trial.rig.scratch().data();
  std::memset(value, 0, expected->size());

  io_uring_sqe* entry = trial.rig.queue();
  entry->opcode = IORING_OP_URING_CMD;
  entry->fd = trial.connection.near.get();
  entry->cmd_op = abi::kSocketCommandGetsockopt;
  const std::array<uint32_t, 2> level_and_name{SOL_SOCKET, SO_PEERNAME};
  std::memcpy(&entry->addr, level_and_name.data(), sizeof level_and_name);
  entry->addr3 = reinterpret_cast<uintptr_t>(value);
  entry->file_index = expected->size();  // SO_PEERNAME refuses a length above the address's.
  const auto done = trial.rig.next_success(kStep);
  FERRINGS_TRY(done);
  return expect_bytes(scratch_text(trial.rig, done->result),
                      {reinterpret_cast<const char*>(expected->get()), expected->size()}, kStep);
}

}  // namespace ferrings::trials
