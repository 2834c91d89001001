#include "ferrings/transport/epoll/file_workers.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "ferrings/transport/loop/helper_thread.h"

namespace ferrings {

FileWorkers::~FileWorkers() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  has_job_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

Result<> FileWorkers::add_thread() {
  auto thread = start_helper_thread("ferrings-file", [this] { work(); });
  FERRINGS_TRY(thread);
  threads_.push_back(std::move(*thread));
  return {};
}

Result<> FileWorkers::read(const Job& job) {
  if (threads_.empty()) FERRINGS_TRY(add_thread());
  size_t wanted = 0;
  {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(job);
    wanted = std::min(jobs_.size() + busy_, kMostThreads);
  }
  // If that fails, the threads that there are take the job.
  if (threads_.size() < wanted) std::ignore = add_thread();
  has_job_.notify_one();
  return {};
}

void FileWorkers::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_job_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    const Job job = jobs_.front();
    jobs_.pop_front();
    ++busy_;
    lock.unlock();
    const ssize_t count =
        pread(job.file, job.into.data(), job.into.size(), static_cast<off_t>(job.offset));
    const int result = count < 0 ? -errno : static_cast<int>(count);
    lock.lock();
    --busy_;
    if (results_.empty()) eventfd_write(fd(), 1);
    results_.push_back({job.token, result});
  }
}

void FileWorkers::collect(std::deque<Completion>& done) {
  const std::scoped_lock lock(mutex_);
  eventfd_t count = 0;
  eventfd_read(fd(), &count);
  done.insert(done.end(), results_.begin(), results_.end());
  results_.clear();
}

}  // namespace ferrings
