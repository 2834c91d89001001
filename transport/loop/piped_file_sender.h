#pragma once

#include "ferrings/transport/loop/backend.h"

namespace ferrings {

// Sends in two kinds of step, as splice(2) needs: from the file to a pipe, and from there to the
// socket. Either may move fewer bytes than it was asked to.
class PipedFileSender : public FileSender {
 public:
  void start(Token token, int socket) final;
  Progress complete(int result) final;

 protected:
  PipedFileSender(uint64_t offset, uint64_t length) : offset_(offset), unread_(length) {}

  virtual void fill_pipe(Token token, int socket, uint64_t offset, uint64_t most) = 0;
  virtual void drain_pipe(Token token, int socket, uint32_t count) = 0;

 private:
  uint64_t offset_;  // Of the first byte that is not yet in the pipe.
  uint64_t unread_;
  uint32_t piped_ = 0;  // The pipe is filled only when it is empty.
};

}  // namespace ferrings
