#pragma once

#include <memory>
#include <span>

#include "ferrings/transport/stream/file_sender.h"
#include "ferrings/transport/stream/send_pool.h"

namespace ferrings {

// The bytes that one connection has yet to send. Three offsets into its stream only ever grow:
// released <= sent <= written. Bytes between the first two are still in use by a zero-copy send.
class Outbox {
 public:
  // The first run of unsent bytes.
  struct Front {
    Bytes bytes;
    bool pooled = false;
    FileSender* file = nullptr;  // In place of `bytes`.
  };

  explicit Outbox(SendPool& pool) : pool_(pool) {}
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox() { discard(); }

  void copy(Bytes bytes);
  // `bytes` must stay valid and unchanged until they are released.
  void borrow(Bytes bytes);
  void add_file(std::unique_ptr<FileSender> file, uint64_t length);

  [[nodiscard]] Front front() const;
  // Passes the unsent runs to `visit` in order, up to a file or until it returns false.
  template <typename Visit>
  void visit_unsent(Visit visit) const {
    if (unsent_bytes() == 0) return;
    auto [chunk, skip] = first_unsent();
    for (; chunk != nullptr && !chunk->file; chunk = chunk->next.get(), skip = 0) {
      if (!visit(Bytes(chunk->data + skip, chunk->size - skip))) return;
    }
  }

  void mark_sent(size_t count) { sent_ += count; }
  void release_up_to(uint64_t offset);
  // Frees everything. The kernel must be done with it.
  void discard();

  [[nodiscard]] uint64_t written() const { return written_; }
  [[nodiscard]] uint64_t sent() const { return sent_; }
  [[nodiscard]] uint64_t released() const { return released_; }
  [[nodiscard]] uint64_t unsent_bytes() const { return written_ - sent_; }
  // What the outbox itself has allocated. The pool and the lenders bound the rest.
  [[nodiscard]] size_t memory_bytes() const { return memory_bytes_; }

 private:
  struct Chunk {
    std::unique_ptr<Chunk> next;
    const std::byte* data = nullptr;
    size_t size = 0;
    size_t capacity = 0;                // Zero if borrowed.
    std::byte* pooled = nullptr;        // Either this
    std::unique_ptr<std::byte[]> heap;  // or this holds copied bytes.
    std::unique_ptr<FileSender> file;   // Stands for `size` bytes, with no `data`.

    [[nodiscard]] std::byte* storage() const { return pooled != nullptr ? pooled : heap.get(); }
  };

  Chunk& append_chunk();
  void pop_chunk();
  // The chunk that holds the first unsent byte, and that byte's offset in it.
  [[nodiscard]] std::pair<const Chunk*, size_t> first_unsent() const;

  SendPool& pool_;
  std::unique_ptr<Chunk> head_;
  Chunk* tail_ = nullptr;
  uint64_t head_offset_ = 0;
  uint64_t released_ = 0;
  uint64_t sent_ = 0;
  uint64_t written_ = 0;
  size_t memory_bytes_ = 0;
};

}  // namespace ferrings
