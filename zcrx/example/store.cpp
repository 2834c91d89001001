// store INTERFACE PORT >FILE
//
// Takes one TCP stream by zero-copy receive. A second thread writes it to standard output, straight
// from the pages that the NIC filled. Set the port up first, with `ferrings zcrx-setup`.

#include <ferrings/zcrx/server.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <mutex>

using namespace ferrings;

namespace {

[[noreturn]] void die(const std::string& message) {
  std::cerr << message << '\n';
  std::_Exit(1);
}

template <typename T>
T or_exit(Result<T> result) {
  if (!result) die(result.error().message());
  return std::move(*result);
}

void write_out(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (count < 0) die("cannot write to standard output");
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

class Store final : public Handler {
 public:
  // Writes leased bytes until the stream has ended, and returns how many.
  size_t write_leases() {
    size_t written = 0;
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [this] { return ended_ || !leases_.empty(); });
      if (leases_.empty()) return written;
      const Lease next = leases_.front();
      lock.unlock();
      write_out(next.bytes());
      written += next.bytes().size();
      lock.lock();
      leases_.pop_front();
      changed_.notify_all();
    }
  }

 private:
  // These run on the server's thread.
  void on_open(Stream& stream) override {
    if (first_ == nullptr) {
      first_ = &stream;
    } else {
      stream.close();
    }
  }

  void on_data(Stream& stream, Bytes bytes) override {
    std::unique_lock lock(mutex_);
    if (auto kept = lease(stream, bytes)) {
      leases_.push_back(std::move(*kept));
      changed_.notify_all();
      return;
    }
    // Every lease is out. Waiting for the writer slows the sender down.
    changed_.wait(lock, [this] { return leases_.empty(); });
    write_out(bytes);
  }

  void on_end(Stream& stream) override { stream.close(); }

  void on_close(Stream& stream, CloseReason reason) override {
    if (&stream != first_) return;
    if (reason.error != 0) die("the stream was cut off");
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    changed_.notify_all();
  }

  const Stream* first_ = nullptr;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Lease> leases_;
  bool ended_ = false;
};

}  // namespace

int main(int count, char** words) {
  const long port = count == 3 ? std::strtol(words[2], nullptr, 10) : 0;
  if (port < 1 || port > UINT16_MAX) die("usage: store INTERFACE PORT >FILE");
  const auto address = or_exit(SocketAddress::resolve("::", static_cast<uint16_t>(port)));
  const auto store = std::make_shared<Store>();
  const auto server =
      or_exit(ZcrxServer::start(address, store, {.interface = words[1], .lease_bytes = 16 << 20}));
  std::cerr << "listening on port " << server->address().port() << '\n';
  const size_t leased = store->write_leases();
  std::cerr << leased << " bytes were written from leases\n";
}
