#include "ferrings/zcrx/source.h"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <cassert>

#include <mutex>
#include "ferrings/probe/nic/nic.h"
#include "ferrings/transport/stream/connection_group.h"
#include "ferrings/zcrx/window_pause.h"

namespace ferrings {
namespace {

// Before Linux 7.2.10 a receive that runs out of room part-way stays armed with data unread.
constexpr std::chrono::milliseconds kProgressTimeout{1000};
// Arming more starved receives than this allows would only starve most of them again.
constexpr size_t kPiecesPerReceive = 4;

Error explained(const ZcrxClearance& clearance, const Error& error) {
  if (clearance.binding.interface_index == 0 && error.code == EINVAL) {
    return {error.code, kZcrxRefused,
            "this kernel lacks device-less mode, which came in Linux 7.1"};
  }
  // The NIC may have changed since the gate.
  ZcrxFacts facts = clearance.facts;
  facts.nic = read_nic_facts(facts.nic.name);
  return {error.code, kZcrxRefused, explain_registration_failure(facts, error).message()};
}

}  // namespace

struct ZcrxSource::Lender {
  Mapping area;
  // Some kernels take every chunk back from a closing ring while the NIC can still write to it.
  Fd ring;
  std::mutex mutex;
  std::vector<abi::ZcrxRqe> ended;  // Guarded by the mutex.
};

// The area has room for every lease, so an ended one can wait for the loop's next turn.
class ZcrxSource::Hold {
 public:
  Hold(std::shared_ptr<Lender> lender, abi::ZcrxRqe piece)
      : lender_(std::move(lender)), piece_(piece) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() {
    const std::scoped_lock lock(lender_->mutex);
    lender_->ended.push_back(piece_);
  }

 private:
  std::shared_ptr<Lender> lender_;
  abi::ZcrxRqe piece_;
};

std::optional<Lease> lease(Stream& stream, Bytes bytes) {
  auto* source = dynamic_cast<ZcrxSource*>(&stream.connection().group().source());
  return source != nullptr ? source->lease(bytes) : std::nullopt;
}

Result<std::unique_ptr<ZcrxSource>> ZcrxSource::create(Loop& loop, const ZcrxClearance& clearance) {
  const auto ring = RingBackend::of(loop);
  FERRINGS_TRY(ring);
  auto registration = register_zcrx(
      std::bind_front(&RingQueue::register_resource, &(*ring)->queue()), clearance.binding);
  if (!registration) return std::unexpected(explained(clearance, registration.error()));
  auto source = std::make_unique<ZcrxSource>(**ring, std::move(*registration), clearance.binding);
  if (clearance.binding.lease_bytes == 0) return source;
  source->lender_->ring.reset(fcntl((*ring)->queue().fd(), F_DUPFD_CLOEXEC, 0));
  if (!source->lender_->ring) return errno_failure("keep the ring for leases");
  return source;
}

ZcrxSource::ZcrxSource(RingBackend& ring, ZcrxRegistration registration, const ZcrxBinding& binding)
    : ring_(ring),
      registration_(std::move(registration)),
      area_(registration_.area.bytes()),
      lender_(std::make_shared<Lender>(std::move(registration_.area))),
      refill_(registration_.refill_head, registration_.refill_tail, registration_.refill_entries),
      leased_max_(binding.lease_bytes / registration_.chunk_bytes),
      rx_queue_(binding.rx_queue),
      deviceless_(binding.interface_index == 0) {}

void ZcrxSource::start(Token token, int fd) {
  io_uring_sqe& entry = ring_.prepare(token);
  // The length stays zero: any other caps the whole multishot, and reaching it looks like the end.
  entry.opcode = abi::kOpRecvZc;
  entry.fd = fd;
  entry.ioprio = IORING_RECV_MULTISHOT;
  entry.file_index = registration_.id;
}

int ZcrxSource::consume(const Completion& done, int /*fd*/, Sink& sink, Counters& counters) {
  if (done.result <= 0) return done.result;
  const uint64_t offset = done.extra & abi::kZcrxOffsetMask;
  const auto length = static_cast<uint32_t>(done.result);
  assert(offset + length <= area().size());
  ++counters.zcrx_packets;
  counters.zcrx_bytes += length;
  current_ = {.off = offset | registration_.area_token, .len = length};
  sink.receive(area().subspan(offset, length));
  const abi::ZcrxRqe piece = std::exchange(current_, {});
  if (!std::exchange(current_hold_, nullptr)) give_back(piece);
  return done.result;
}

void ZcrxSource::give_back(abi::ZcrxRqe piece) {
  refill_.give_back(piece);
  ++returned_;
}

std::optional<Lease> ZcrxSource::lease(Bytes bytes) {
  const Bytes piece = area().subspan(current_.off & abi::kZcrxOffsetMask, current_.len);
  const std::less<> before;
  if (piece.empty() || before(bytes.data(), piece.data()) ||
      before(piece.data() + piece.size(), bytes.data() + bytes.size())) {
    return std::nullopt;
  }
  if (!current_hold_) {
    if (leased_ == leased_max_) end_leases();
    if (leased_ == leased_max_) return std::nullopt;
    current_hold_ = std::make_shared<Hold>(lender_, current_);
    ++leased_;
  }
  return Lease(bytes, current_hold_);
}

void ZcrxSource::end_leases() {
  if (leased_ == 0) return;
  const std::scoped_lock lock(lender_->mutex);
  for (const abi::ZcrxRqe& piece : lender_->ended) give_back(piece);
  leased_ -= lender_->ended.size();
  lender_->ended.clear();
}

bool ZcrxSource::is_shortage(int error) const {
  // No chunk to copy into, or no room for a completion. Neither loses data.
  return error == ENOMEM || error == ENOSPC;
}

size_t ZcrxSource::replenish(bool starved) {
  end_leases();
  refill_.publish();
  if (starved || refill_.spilled() > 0) flush_refill_ring();
  if (!starved) return 0;

  const size_t returned = std::exchange(returned_, 0);
  // With nothing given back, trying again at once would only spin.
  rested_ = returned == 0 && !rested_;
  return rested_ ? 0 : std::max<size_t>(1, returned / kPiecesPerReceive);
}

// Otherwise only the driver takes from the ring, when it needs buffers; the copying path never
// does.
void ZcrxSource::flush_refill_ring() {
  if (!registration_.can_flush) return;
  const abi::ZcrxCtrl flush{.zcrx_id = registration_.id, .op = abi::kZcrxCtrlFlushRq};
  for (uint32_t waiting = refill_.waiting(); waiting > 0; waiting = refill_.waiting()) {
    ring_.queue().register_resource(abi::kRegisterZcrxCtrl, &flush, 0);
    if (refill_.waiting() == waiting) return;
    refill_.publish();
  }
}

std::chrono::milliseconds ZcrxSource::progress_timeout() const {
  return kProgressTimeout;
}

std::unique_ptr<ReceiveSource::Pause> ZcrxSource::begin_pause(int fd) {
  // Without a device, bytes enter the area only when they are read.
  return deviceless_ ? nullptr : std::make_unique<WindowPause>(fd);
}

std::optional<uint64_t> ZcrxSource::copied_bytes() const {
  if (registration_.statistics == nullptr) return std::nullopt;
  return std::atomic_ref(registration_.statistics->copy_bytes).load(std::memory_order_relaxed);
}

}  // namespace ferrings
