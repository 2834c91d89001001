#pragma once

#include "ferrings/transport/loop/piped_file_sender.h"
#include "ferrings/transport/uring/ring_backend.h"

namespace ferrings {

// Sends a range of a file through a pipe.
//
// The kernel runs every splice on a worker thread. Those threads block signals, so a closed peer
// raises no SIGPIPE; and the socket is non-blocking, so a slow peer holds none of them.
class Splicer final : public PipedFileSender {
 public:
  static Result<std::unique_ptr<FileSender>> create(RingBackend& ring, Fd file, uint64_t offset,
                                                    uint64_t length);

  Splicer(RingBackend& ring, Fd file, uint64_t offset, uint64_t length, Fd pipe_out, Fd pipe_in);

 private:
  void fill_pipe(Token token, int socket, uint64_t offset, uint64_t most) override;
  void drain_pipe(Token token, int socket, uint32_t count) override;

  RingBackend& ring_;
  Fd file_;
  Fd pipe_out_;
  Fd pipe_in_;
};

}  // namespace ferrings
