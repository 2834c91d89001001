#pragma once

#include <algorithm>

#include "ferrings/transport/websocket/frame.h"

namespace ferrings::websocket {

// Where a session's frames go. It takes all that it is given, so that no frame is ever cut in two.
class Outlet {
 public:
  virtual void put(Bytes bytes) = 0;
  virtual void put_shared(const SharedBytes& bytes) = 0;
  // Sends what the peer has room for.
  virtual void flush() = 0;

  [[nodiscard]] virtual uint64_t written_bytes() const = 0;
  [[nodiscard]] virtual uint64_t sent_bytes() const = 0;

 protected:
  ~Outlet() = default;
};

// Places in an outlet's bytes that are yet to be sent.
class Marks {
 public:
  void add(const Outlet& outlet) { offsets_.push_back(outlet.written_bytes()); }

  // Forgets those that have been sent, and returns their number.
  size_t pass(const Outlet& outlet) {
    const auto first = offsets_.begin() + static_cast<ptrdiff_t>(passed_);
    const auto unsent = std::upper_bound(first, offsets_.end(), outlet.sent_bytes());
    const auto count = static_cast<size_t>(unsent - first);
    passed_ += count;
    if (passed_ * 2 >= offsets_.size()) {
      offsets_.erase(offsets_.begin(), unsent);
      passed_ = 0;
    }
    return count;
  }

  [[nodiscard]] size_t size() const { return offsets_.size() - passed_; }

 private:
  std::vector<uint64_t> offsets_;
  size_t passed_ = 0;
};

}  // namespace ferrings::websocket
