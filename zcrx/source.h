#pragma once

#include <memory>
#include <optional>

#include "ferrings/transport/uring/ring_backend.h"
#include "ferrings/zcrx/lease.h"
#include "ferrings/zcrx/preflight.h"
#include "ferrings/zcrx/refill_ring.h"

namespace ferrings {

// Receives into an area that the NIC writes, where handlers read the bytes in place. The queue
// stays bound until the loop's ring closes, so give each such source a loop of its own.
class ZcrxSource final : public ReceiveSource {
 public:
  // On the loop's thread. Its ring must come from a plan with `zero_copy_receive`.
  static Result<std::unique_ptr<ZcrxSource>> create(Loop& loop, const ZcrxClearance& clearance);

  ZcrxSource(RingBackend& ring, ZcrxRegistration registration, const ZcrxBinding& binding);

  void start(Token token, int fd) override;
  int consume(const Completion& done, int fd, Sink& sink, Counters& counters) override;
  [[nodiscard]] bool is_shortage(int error) const override;
  size_t replenish(bool starved) override;
  [[nodiscard]] std::chrono::milliseconds progress_timeout() const override;
  std::unique_ptr<Pause> begin_pause(int fd) override;

  // While a sink has these bytes. Each leased piece counts as the whole chunk that it pins.
  std::optional<Lease> lease(Bytes bytes);

  [[nodiscard]] Bytes area() const { return area_; }
  [[nodiscard]] uint32_t rx_queue() const { return rx_queue_; }
  [[nodiscard]] uint32_t chunk_bytes() const { return registration_.chunk_bytes; }
  // What the kernel says that it copied into the area; absent before Linux 7.2. It misses packets
  // whose payload is not in pages, so zero is no proof. Safe from any thread.
  [[nodiscard]] std::optional<uint64_t> copied_bytes() const;

 private:
  struct Lender;
  class Hold;

  void give_back(abi::ZcrxRqe piece);
  void end_leases();
  void flush_refill_ring();

  RingBackend& ring_;
  ZcrxRegistration registration_;
  Bytes area_;
  std::shared_ptr<Lender> lender_;  // It owns the area, which leases keep alive.
  RefillRing refill_;
  abi::ZcrxRqe current_{};  // The piece that a sink has now, if its length is not 0,
  std::shared_ptr<const Hold> current_hold_;  // and its hold, once it is leased.
  size_t leased_ = 0;
  size_t leased_max_;
  uint32_t rx_queue_;
  size_t returned_ = 0;  // Pieces given back since starved receives were last armed.
  bool rested_ = false;
  bool deviceless_;
};

}  // namespace ferrings
