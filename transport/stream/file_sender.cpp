#include "ferrings/transport/stream/file_sender.h"

#include <algorithm>

namespace ferrings {

void FileSender::start(Backend& backend, Token token, int socket) {
  if (!unsent_.empty()) {
    const iovec piece{unsent_.data(), unsent_.size()};
    backend.send(token, socket, {.pieces = {&piece, 1}});
    return;
  }
  const size_t wanted = std::min<uint64_t>(unread_, kBufferBytes);
  if (!buffer_) buffer_ = std::make_unique_for_overwrite<std::byte[]>(wanted);
  backend.read_file(token, file_.get(), offset_, {buffer_.get(), wanted});
}

FileSender::Progress FileSender::complete(int result) {
  const bool was_send = !unsent_.empty();
  if (result == -EINTR) return {};
  if (result == -EAGAIN && was_send) return {.blocked = true};
  if (result < 0) return {.error = -result};

  const auto count = static_cast<size_t>(result);
  if (was_send) {
    unsent_ = unsent_.subspan(count);
    return {.sent = count, .blocked = !unsent_.empty()};
  }
  if (count == 0) return {.error = ENODATA};
  offset_ += count;
  unread_ -= count;
  unsent_ = {buffer_.get(), count};
  return {};
}

}  // namespace ferrings
