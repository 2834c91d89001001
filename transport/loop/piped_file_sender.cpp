#include "ferrings/transport/loop/piped_file_sender.h"

namespace ferrings {

void PipedFileSender::start(Token token, int socket) {
  if (piped_ == 0) {
    fill_pipe(token, socket, offset_, unread_);
  } else {
    drain_pipe(token, socket, piped_);
  }
}

FileSender::Progress PipedFileSender::complete(int result) {
  if (result == -EINTR) return {};
  if (result == -EAGAIN && piped_ > 0) return {.blocked = true};
  if (result < 0) return {.error = -result};

  const auto count = static_cast<uint32_t>(result);
  if (piped_ > 0) {
    piped_ -= count;
    return {.sent = count, .blocked = piped_ > 0};
  }
  if (count == 0) return {.error = ENODATA};
  offset_ += count;
  unread_ -= count;
  piped_ = count;
  return {};
}

}  // namespace ferrings
