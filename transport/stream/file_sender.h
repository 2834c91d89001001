#pragma once

#include <memory>

#include "ferrings/transport/loop/backend.h"

namespace ferrings {

// Moves one range of a file to a socket, one request at a time: a read, and then sends of it.
//
// It copies on purpose. splice(2) and sendfile(2) lend the file's own pages to the socket, and
// nothing tells when they are back. Until then, a write to the file changes what the peer gets.
class FileSender {
 public:
  static constexpr size_t kBufferBytes = size_t{256} * 1024;

  struct Progress {
    size_t sent = 0;
    int error = 0;         // ENODATA if the file ended before the range did.
    bool blocked = false;  // The socket is full.
  };

  FileSender(Fd file, uint64_t offset, uint64_t length)
      : file_(std::move(file)), offset_(offset), unread_(length) {}

  void start(Backend& backend, Token token, int socket);
  Progress complete(int result);

 private:
  Fd file_;
  uint64_t offset_;  // Of the first unread byte.
  uint64_t unread_;
  std::unique_ptr<std::byte[]> buffer_;  // Made when the file's turn comes.
  std::span<std::byte> unsent_;          // The next read waits until this is empty.
};

}  // namespace ferrings
