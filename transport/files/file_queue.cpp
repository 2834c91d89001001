#include "ferrings/transport/files/file_queue.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "ferrings/probe/kernel/abi.h"
#include "ferrings/transport/loop/loop.h"
#include "ferrings/transport/loop/waiting_reads.h"

namespace ferrings {
namespace {

// Direct transfers leave in batches of this many. Held until the turn's end, they would leave the
// disk idle for as long as the program takes to start the rest.
constexpr unsigned kDirectBatch = 8;

uint32_t direct_alignment(int fd) {
  abi::StatxAlignment facts{};
  const bool told =
      syscall(SYS_statx, fd, "", AT_EMPTY_PATH, abi::kStatxDirectAlignment, &facts) == 0 &&
      (facts.mask & abi::kStatxDirectAlignment) != 0 && facts.offset_alignment != 0;
  return told ? std::max(facts.offset_alignment, facts.memory_alignment)
              : static_cast<uint32_t>(page_size());
}

size_t round_up(size_t count, size_t unit) {
  return (count + unit - 1) / unit * unit;
}

}  // namespace

FileQueue::FileQueue(Loop& loop, RingBackend& ring, Listener& listener)
    : Handle(loop), files_(ring), listener_(listener) {
  for (size_t index = kMostOperations; index-- > 0;) idle_.push_back(static_cast<uint8_t>(index));
}

FileQueue::~FileQueue() {
  if (registered_pool_) files_.resources().unregister_buffer(*registered_pool_);
}

Result<FileQueue::File> FileQueue::attach(int fd, bool register_buffers) {
  const auto flags = let_reads_wait(fd);
  FERRINGS_TRY(flags);
  RingResources& resources = files_.resources();
  if (pool_.size() == 0) {
    auto pool = Mapping::anonymous(kMostOperations * kPoolBufferBytes);
    FERRINGS_TRY(pool);
    pool_ = std::move(*pool);
  }
  File file{.target = {.fd = fd}};
  if ((*flags & O_DIRECT) != 0) {
    if (register_buffers && !registered_pool_) {
      if (const auto index = resources.register_buffer(pool_.bytes())) registered_pool_ = *index;
    }
    file.alignment = direct_alignment(fd);
    file.registered_buffers = register_buffers && registered_pool_;
  }
  if (const auto slot = resources.register_file(fd)) file.target.slot = *slot;
  return file;
}

void FileQueue::detach(const File& file) {
  if (file.target.slot) files_.resources().unregister_file(*file.target.slot);
}

Result<uint8_t> FileQueue::stage(const File& file, size_t length, uint32_t token) {
  if (idle_.empty() || ending_) return failure("file queue", EBUSY);
  const uint8_t index = idle_.back();
  Transfer& transfer = transfers_[index] = {.token = token};
  const size_t alignment = std::max<size_t>(file.alignment, alignof(std::max_align_t));
  if (length <= kPoolBufferBytes && alignment <= page_size()) {
    transfer.staging = pool_.bytes().subspan(index * kPoolBufferBytes, length);
  } else {
    transfer.heap.reset(
        static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(length, alignment))));
    if (!transfer.heap) return failure("malloc", ENOMEM);
    transfer.staging = {transfer.heap.get(), length};
  }
  idle_.pop_back();
  transfer.active = true;
  return index;
}

RingFiles::Transfer FileQueue::describe(const File& file, uint8_t index, uint64_t position) const {
  const Transfer& transfer = transfers_[index];
  const bool registered = file.registered_buffers && !transfer.staging.empty() && !transfer.heap;
  return {transfer.staging, position, registered ? registered_pool_ : std::nullopt};
}

Result<> FileQueue::read(const File& file, size_t length, uint64_t position, uint32_t token) {
  length = std::min(length, kLongestTransferBytes);
  const size_t unit = length > 0 ? std::max<size_t>(file.alignment, 1) : 1;
  const size_t skip = position % unit;
  const auto index = stage(file, round_up(skip + length, unit), token);
  FERRINGS_TRY(index);
  transfers_[*index].skip = skip;
  transfers_[*index].wanted = length;
  files_.read(begin({0, *index}), file.target, describe(file, *index, position - skip));
  note_started(file);
  return {};
}

Result<> FileQueue::write(const File& file, Bytes bytes, uint64_t position, uint32_t token) {
  bytes = bytes.first(std::min(bytes.size(), kLongestTransferBytes));
  const auto index = stage(file, bytes.size(), token);
  FERRINGS_TRY(index);
  std::copy_n(bytes.data(), bytes.size(), transfers_[*index].staging.data());
  files_.write(begin({0, *index}), file.target, describe(file, *index, position));
  note_started(file);
  return {};
}

Result<> FileQueue::sync(const File& file, bool data_only, uint32_t token) {
  const auto index = stage(file, 0, token);
  FERRINGS_TRY(index);
  files_.sync(begin({0, *index}), file.target, data_only);
  note_started(file);
  return {};
}

void FileQueue::note_started(const File& file) {
  if (file.alignment == 0 || ++unsubmitted_ < kDirectBatch) return;
  unsubmitted_ = 0;
  backend().submit(Backend::Wait::no);
}

void FileQueue::on_completion(Request request, const Completion& done) {
  const Transfer transfer = std::exchange(transfers_[request.tag], {});
  idle_.push_back(request.tag);
  unsubmitted_ = 0;
  if (ending_) return;
  if (done.result <= 0 || transfer.wanted == 0) {
    listener_.on_transfer(transfer.token, done.result, {});
    return;
  }
  const size_t got = std::max(static_cast<size_t>(done.result), transfer.skip) - transfer.skip;
  const Bytes bytes = transfer.staging.subspan(transfer.skip, std::min(got, transfer.wanted));
  listener_.on_transfer(transfer.token, static_cast<int>(bytes.size()), bytes);
}

void FileQueue::on_teardown() {
  ending_ = true;
  for (size_t index = 0; index < kMostOperations; ++index) {
    if (transfers_[index].active) cancel({0, static_cast<uint8_t>(index)});
  }
  retire();
}

}  // namespace ferrings
