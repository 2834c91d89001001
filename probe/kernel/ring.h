#pragma once

#include <liburing.h>

#include <memory>

#include "ferrings/probe/kernel/result.h"

namespace ferrings {

// Owns one io_uring instance. Declare it after the memory that its requests point to.
class Ring {
 public:
  // `flags` are IORING_SETUP_* flags. Zero `completion_entries` means the kernel's default.
  static Result<Ring> create(unsigned entries, unsigned flags = 0, unsigned completion_entries = 0);

  [[nodiscard]] io_uring* get() const { return ring_.get(); }
  [[nodiscard]] int fd() const { return ring_->ring_fd; }

  // io_uring_register, also for opcodes that liburing does not know. Returns -errno on failure.
  int register_resource(unsigned opcode, const void* argument, unsigned count) const;

 private:
  struct Exit {
    void operator()(io_uring* ring) const;
  };

  explicit Ring(const io_uring& ring) : ring_(new io_uring(ring)) {}

  std::unique_ptr<io_uring, Exit> ring_;
};

}  // namespace ferrings
