#include "ferrings/probe/kernel/ring.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace ferrings {

Result<Ring> Ring::create(unsigned entries, unsigned flags, unsigned completion_entries) {
  io_uring_params params{};
  params.flags = flags | (completion_entries != 0 ? IORING_SETUP_CQSIZE : 0);
  params.cq_entries = completion_entries;
  io_uring ring{};
  if (const int rc = io_uring_queue_init_params(entries, &ring, &params); rc < 0) {
    return failure("io_uring_setup", -rc);
  }
  return Ring(ring);
}

int Ring::register_resource(unsigned opcode, const void* argument, unsigned count) const {
  const long rc = syscall(SYS_io_uring_register, fd(), opcode, argument, count);
  return rc < 0 ? -errno : static_cast<int>(rc);
}

void Ring::Exit::operator()(io_uring* ring) const {
  io_uring_queue_exit(ring);
  delete ring;
}

}  // namespace ferrings
