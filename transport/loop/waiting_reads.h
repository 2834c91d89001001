#pragma once

#include <fcntl.h>

#include "ferrings/probe/kernel/result.h"

namespace ferrings {

// Clears a file's O_NONBLOCK, and returns its other flags. read(2) of a regular file ignores that
// flag, but with it the ring may fail a read that would wait, or wait on the loop's thread.
inline Result<int> let_reads_wait(int file) {
  const int flags = fcntl(file, F_GETFL);
  if (flags < 0) return errno_failure("fcntl");
  if ((flags & O_NONBLOCK) != 0 && fcntl(file, F_SETFL, flags & ~O_NONBLOCK) != 0) {
    return errno_failure("fcntl");
  }
  return flags & ~O_NONBLOCK;
}

}  // namespace ferrings
