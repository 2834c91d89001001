#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "ferrings/transport/loop/backend.h"

namespace ferrings {

// Reads files on a few threads, since one that is not cached would stall the loop.
class FileWorkers {
 public:
  static constexpr size_t kMostThreads = 4;

  struct Job {
    Token token;
    int file;
    uint64_t offset;
    std::span<std::byte> into;
  };

  // `finished` is an eventfd.
  explicit FileWorkers(Fd finished) : finished_(std::move(finished)) {}
  FileWorkers(const FileWorkers&) = delete;
  FileWorkers& operator=(const FileWorkers&) = delete;
  ~FileWorkers();

  // Fails only if no thread can be started.
  Result<> read(const Job& job);

  // Readable while collect() has something.
  [[nodiscard]] int fd() const { return finished_.get(); }
  void collect(std::deque<Completion>& done);

 private:
  Result<> add_thread();
  void work();

  Fd finished_;
  std::vector<std::thread> threads_;
  std::condition_variable has_job_;
  std::mutex mutex_;  // Guards the rest. Each connection has at most one job.
  std::deque<Job> jobs_;
  std::vector<Completion> results_;
  size_t busy_ = 0;
  bool stopping_ = false;
};

}  // namespace ferrings
