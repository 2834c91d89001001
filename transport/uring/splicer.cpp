#include "ferrings/transport/uring/splicer.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

namespace ferrings {
namespace {

// Each fill costs two trips to a worker thread. But a user's pipes share 64 MiB by default, and
// past that the kernel makes all their new pipes tiny.
constexpr uint64_t kPipeBytes = uint64_t{512} * 1024;
constexpr uint64_t kDefaultPipeBytes = uint64_t{64} * 1024;
constexpr int64_t kNoOffset = -1;

}  // namespace

Result<std::unique_ptr<FileSender>> Splicer::create(RingBackend& ring, Fd file, uint64_t offset,
                                                    uint64_t length) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno_failure("pipe");
  // If this is refused, the smaller pipe only takes more rounds.
  if (length > kDefaultPipeBytes) {
    fcntl(ends[1], F_SETPIPE_SZ, static_cast<int>(std::min(length, kPipeBytes)));
  }
  ring.resources().limit_workers();
  return std::make_unique<Splicer>(ring, std::move(file), offset, length, Fd(ends[0]), Fd(ends[1]));
}

Splicer::Splicer(RingBackend& ring, Fd file, uint64_t offset, uint64_t length, Fd pipe_out,
                 Fd pipe_in)
    : PipedFileSender(offset, length),
      ring_(ring),
      file_(std::move(file)),
      pipe_out_(std::move(pipe_out)),
      pipe_in_(std::move(pipe_in)) {}

void Splicer::fill_pipe(Token token, int /*socket*/, uint64_t offset, uint64_t most) {
  io_uring_prep_splice(&ring_.prepare(token), file_.get(), static_cast<int64_t>(offset),
                       pipe_in_.get(), kNoOffset, static_cast<unsigned>(std::min(most, kPipeBytes)),
                       0);
}

void Splicer::drain_pipe(Token token, int socket, uint32_t count) {
  io_uring_prep_splice(&ring_.prepare(token), pipe_out_.get(), kNoOffset, socket, kNoOffset, count,
                       0);
}

}  // namespace ferrings
