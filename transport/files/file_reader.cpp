#include "ferrings/transport/files/file_reader.h"

#include <algorithm>
#include <cstring>

#include "ferrings/transport/loop/loop.h"

namespace ferrings {
namespace {

constexpr size_t kFirstReadBytes = size_t{64} * 1024;
constexpr size_t kSecondReadBytes = size_t{4} * 1024;
constexpr size_t kScratchBytes = kFirstReadBytes + kSecondReadBytes;
// A cancel can miss a request that the kernel is just starting.
constexpr std::chrono::milliseconds kReadCancelRetry{20};

}  // namespace

Result<FileReader*> FileReader::create(Loop& loop, Listener& listener) {
  const auto ring = RingBackend::of(loop);
  FERRINGS_TRY(ring);
  const RingFiles files(**ring);
  auto scratch = Mapping::anonymous(kMostFiles * kScratchBytes);
  FERRINGS_TRY(scratch);
  std::vector<uint32_t> slots;
  while (slots.size() < kMostFiles) {
    const auto slot = files.resources().acquire_file_slot();
    if (!slot) {
      for (const uint32_t taken : slots) files.resources().release_file_slot(taken);
      return std::unexpected(slot.error());
    }
    slots.push_back(*slot);
  }
  return &loop.create<FileReader>(files, listener, std::move(*scratch), slots);
}

FileReader::FileReader(Loop& loop, RingFiles files, Listener& listener, Mapping scratch,
                       const std::vector<uint32_t>& slots)
    : Handle(loop),
      files_(files),
      listener_(listener),
      scratch_(std::move(scratch)),
      file_slots_(slots) {
  for (size_t index = kMostFiles; index-- > 0;) idle_.push_back(static_cast<uint8_t>(index));
}

FileReader::~FileReader() {
  for (const uint32_t slot : file_slots_) files_.resources().release_file_slot(slot);
}

std::span<std::byte> FileReader::scratch(uint8_t index) const {
  return scratch_.bytes().subspan(index * kScratchBytes, kScratchBytes);
}

Token FileReader::start(uint8_t index, Operation operation) {
  jobs_[index].pending |= static_cast<uint8_t>(1U << operation);
  return begin({operation, index});
}

bool FileReader::read(std::string path, uint32_t token) {
  if (idle_.empty() || ending_) return false;
  const uint8_t index = idle_.back();
  idle_.pop_back();
  const Job& job = jobs_[index] = {.path = std::move(path), .token = token};

  files_.open(start(index, kOpen), job.path.c_str(), file_slots_[index], 2);
  // Regardless, since a short read counts as a failure.
  files_.read(
      start(index, kFirstRead), file(index),
      {.bytes = scratch(index).first(kFirstReadBytes), .link = RingFiles::Link::runs_regardless});
  files_.read(start(index, kSecondRead), file(index), {scratch(index).last(kSecondReadBytes)});
  return true;
}

void FileReader::on_completion(Request request, const Completion& done) {
  const auto operation = static_cast<Operation>(request.operation);
  Job& job = jobs_[request.tag];
  job.pending &= static_cast<uint8_t>(~(1U << operation));
  record(request.tag, operation, done.result);
  if (job.pending != 0) return;
  if (job.error != 0) {
    finish(request.tag);
  } else {
    advance(request.tag, operation, done.result);
  }
}

void FileReader::record(uint8_t index, Operation operation, int result) {
  Job& job = jobs_[index];
  if (operation == kMeasure || operation == kIsPipe) return;  // Their failures are answers.
  if (result < 0) {
    const bool interrupted = result == -EINTR && operation != kOpen;
    // The reads behind a failed open are cancelled, and may be reported before it.
    if (!interrupted && (job.error == 0 || operation == kOpen)) job.error = -result;
    return;
  }
  const auto count = static_cast<size_t>(result);
  if (operation == kOpen) job.opened = true;
  if (operation == kSecondRead) {
    std::memmove(&scratch(index)[job.size], &scratch(index)[kFirstReadBytes], count);
  }
  if (operation == kFirstRead || operation == kSecondRead || operation == kRead) job.size += count;
}

void FileReader::advance(uint8_t index, Operation last, int result) {
  const Job& job = jobs_[index];
  if (last == kSecondRead && result == 0 && job.size == 0) {
    // The ring opens a FIFO without waiting for a writer, and it then reads as empty.
    files_.ask_if_pipe(start(index, kIsPipe), file(index));
  } else if (last == kIsPipe && result == -ESPIPE) {
    files_.await_input(start(index, kAwaitWriter), file(index));
  } else if (last == kIsPipe || ((last == kSecondRead || last == kRead) && result == 0)) {
    finish(index);
  } else if (last == kSecondRead && job.size == kScratchBytes) {
    files_.measure(start(index, kMeasure), job.path.c_str(), measures_[index]);
  } else {
    read_more(index, last == kMeasure && result == 0 ? measures_[index].stx_size : 0);
  }
}

// `expected_size` is only a hint: the file may grow, shrink, or report no size at all.
void FileReader::read_more(uint8_t index, uint64_t expected_size) {
  Job& job = jobs_[index];
  if (std::max(job.size, expected_size) > kLongestFileBytes) {
    job.size = std::max(job.size, expected_size);
    job.error = EFBIG;
  } else if (job.size >= job.capacity) {
    const size_t wanted = expected_size >= job.size ? expected_size : job.size * 2;
    // With room for the read that finds the end.
    if (!resize(index, std::min(wanted, kLongestFileBytes) + kSecondReadBytes)) job.error = ENOMEM;
  }
  if (job.error != 0) {
    finish(index);
    return;
  }
  files_.read(start(index, kRead), file(index),
              {{job.heap.get() + job.size, job.capacity - job.size}});
}

bool FileReader::resize(uint8_t index, size_t capacity) {
  Job& job = jobs_[index];
  std::byte* old = job.heap.release();
  const bool from_scratch = old == nullptr;
  auto* bytes = static_cast<std::byte*>(std::realloc(old, capacity));
  if (bytes == nullptr) {
    job.heap.reset(old);
    return false;
  }
  if (from_scratch) std::memcpy(bytes, scratch(index).data(), job.size);
  job.heap.reset(bytes);
  job.capacity = capacity;
  return true;
}

void FileReader::finish(uint8_t index) {
  Job& job = jobs_[index];
  if (job.opened) files_.close(file_slots_[index]);

  Outcome outcome{
      .error = job.aborted ? ECANCELED : job.error, .opened = job.opened, .size = job.size};
  if (outcome.error == 0) {
    // glibc maps a block afresh, and so faults each page in, unless it has freed one as large
    // before. So the room for the last read stays.
    if (job.size > 0 && job.capacity > job.size + kSecondReadBytes) resize(index, job.size);
    outcome.bytes = {job.heap ? job.heap.get() : scratch(index).data(), job.size};
    outcome.owner = std::move(job.heap);
  }
  const uint32_t token = std::exchange(job, {}).token;
  idle_.push_back(index);
  if (!ending_) listener_.on_file(token, std::move(outcome));
}

void FileReader::abort(uint32_t token) {
  for (Job& job : jobs_) {
    if (job.pending == 0 || job.token != token) continue;
    job.aborted = true;
    job.error = ECANCELED;
    set_timer(loop().now());
    request_flush();
  }
}

void FileReader::on_timer() {
  for (size_t index = 0; index < kMostFiles; ++index) {
    const Job& job = jobs_[index];
    if (!job.aborted) continue;
    for (uint8_t operation = kOpen; operation <= kAwaitWriter; ++operation) {
      if ((job.pending >> operation & 1) != 0) cancel({operation, static_cast<uint8_t>(index)});
    }
    set_timer(loop().now() + kReadCancelRetry);
  }
}

void FileReader::on_teardown() {
  ending_ = true;
  for (const Job& job : jobs_) {
    if (job.pending != 0 && !job.aborted) abort(job.token);
  }
  if (requests_in_flight() == 0) retire();
}

}  // namespace ferrings
