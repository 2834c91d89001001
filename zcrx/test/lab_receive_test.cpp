#include <netinet/in.h>

#include <chrono>

#include <mutex>
#include "ferrings/transport/echo_handler.h"
#include "ferrings/transport/server.h"
#include "ferrings/transport/stream/connection_group.h"
#include "ferrings/transport/stream/sockets.h"
#include "ferrings/transport/threaded_driver.h"
#include "ferrings/zcrx/server.h"
#include "ferrings/zcrx/source.h"
#include "ferrings/zcrx/test/lab.h"
#include "ferrings/zcrx/test/stream_client.h"

namespace ferrings::fixtures {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr uint16_t kUnsteeredPort = 5001;
constexpr uint16_t kHoardingPort = 5002;

// Echoes, and notes where the bytes were.
class WatchedEcho final : public Handler {
 public:
  void on_open(Stream& stream) override {
    if (pause_next == 0) return;
    --pause_next;
    stream.pause();
    held.push_back(&stream.connection());
  }
  void on_data(Stream& stream, Bytes bytes) override {
    if (bytes.data() >= area.data() && bytes.data() < area.data() + area.size()) {
      bytes_in_place += bytes.size();
    }
    largest_piece = std::max(largest_piece, bytes.size());
    echo_.on_data(stream, bytes);
  }
  void on_drain(Stream& stream) override { echo_.on_drain(stream); }
  void on_end(Stream& stream) override {
    socklen_t size = sizeof(napi_id);
    getsockopt(stream.connection().fd(), SOL_SOCKET, SO_INCOMING_NAPI_ID, &napi_id, &size);
    echo_.on_end(stream);
  }

  Bytes area;
  size_t bytes_in_place = 0;
  size_t largest_piece = 0;
  uint32_t napi_id = 0;
  int pause_next = 0;
  std::vector<Connection*> held;

 private:
  EchoHandler echo_{{}};
};

class EchoServer {
 public:
  Result<> start(const ZcrxOptions& options, uint16_t port = kPort, uint32_t queue_depth = 64) {
    const auto clearance = zcrx_preflight(options, lab_capabilities(), {});
    FERRINGS_TRY(clearance);
    const Plan plan =
        make_plan(lab_capabilities(), {.queue_depth = queue_depth, .zero_copy_receive = true},
                  DriverKind::threaded)
            .value();
    driver_ = ThreadedDriver::start(plan).value();
    return driver_->call([&](Loop& loop) -> Result<> {
      auto made = ZcrxSource::create(loop, *clearance);
      FERRINGS_TRY(made);
      source = made->get();
      handler->area = source->area();
      server_ = Server::create(loop, plan, handler, std::move(*made)).value();
      FERRINGS_TRY(server_->listen(SocketAddress::resolve("::", port).value(), {}));
      return {};
    });
  }

  ~EchoServer() {
    if (!server_) return;
    driver_->call([&](Loop&) {
      server_->stop();
      server_.reset();
    });
  }

  template <typename Function>
  auto on_loop(Function function) {
    return driver_->call([&](Loop&) { return function(); });
  }
  Counters counters() {
    return on_loop([&] { return server_->group().counters(); });
  }

  std::shared_ptr<WatchedEcho> handler = std::make_shared<WatchedEcho>();
  ZcrxSource* source = nullptr;

 private:
  std::unique_ptr<ThreadedDriver> driver_;
  std::unique_ptr<Server> server_;
};

// The kernel's count leaves out the odd bytes that it copies from a packet's linear part.
void expect_all_copied(const EchoServer& server, size_t bytes) {
  EXPECT_GT(server.source->copied_bytes(), bytes / 100 * 99);
  EXPECT_LE(server.source->copied_bytes(), bytes);
}

class Receive : public LabTest {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(LabTest::SetUp());
    ASSERT_OK(apply_nic_setup({kNic, {kPort}}));
  }

  static ZcrxOptions small_area() {
    return {.interface = kNic, .rx_queue = kQueue, .area_bytes = kMiB};
  }
};

TEST_F(Receive, SteeredBytesAreReadInPlaceAndNeverCopied) {
  EchoServer server;
  ASSERT_OK(server.start(small_area()));
  EXPECT_EQ(server.source->area().size(), kMiB);
  const RxQueueFacts queue = read_nic_facts(kNic).queues.value().at(kQueue);
  EXPECT_EQ(queue.owner, QueueOwner::io_uring);

  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 1, 64 * kMiB), "");
  const Counters counters = server.counters();
  EXPECT_EQ(counters.zcrx_bytes, 64 * kMiB);
  EXPECT_EQ(server.source->copied_bytes(), 0U);
  EXPECT_EQ(server.handler->bytes_in_place + counters.recv_copy_bytes, 64 * kMiB);
  EXPECT_GT(server.handler->bytes_in_place, 0U);
  EXPECT_EQ(server.handler->napi_id, queue.napi_id);
  EXPECT_GT(Nic::open(kNic).value().queue_statistics().value().at(kQueue).bytes, 64 * kMiB);
}

TEST_F(Receive, AnUnsteeredFlowIsExactAndCountedAsCopied) {
  EchoServer server;
  ASSERT_OK(server.start(small_area(), kUnsteeredPort));
  ASSERT_EQ(echo_streams("10.99.0.1", kUnsteeredPort, 1, 16 * kMiB), "");
  expect_all_copied(server, 16 * kMiB);
}

TEST_F(Receive, AHundredConnectionsOverIpv6ShareTheArea) {
  EchoServer server;
  ASSERT_OK(server.start(small_area()));
  ASSERT_EQ(echo_streams("fd99::1", kPort, 100, kMiB / 8), "");
  EXPECT_EQ(server.counters().zcrx_bytes, 100 * kMiB / 8);
  EXPECT_EQ(server.source->copied_bytes(), 0U);
}

TEST_F(Receive, AFullCompletionQueueLosesNothing) {
  EchoServer server;
  ASSERT_OK(server.start(small_area(), kPort, 1));
  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 8, kMiB / 2), "");
  EXPECT_GT(server.counters().recv_buffer_starvations, 0U);
}

TEST_F(Receive, PausedReadersLeaveTheAreaToOthersAndLoseNothing) {
  constexpr int kPaused = 16;
  EchoServer server;
  server.handler->pause_next = kPaused;
  ASSERT_OK(server.start(small_area()));
  std::vector<StreamClient> floods;
  floods.reserve(kPaused);
  for (int i = 0; i < kPaused; ++i) floods.emplace_back("10.99.0.1", kPort, 16 * kMiB);

  // The senders stall, and the server has taken in no more than a window of each.
  EXPECT_TRUE(pump(floods, std::chrono::seconds(2)).starts_with("stalled"));
  ASSERT_EQ(server.on_loop([&] { return server.handler->held.size(); }), size_t{kPaused});
  EXPECT_LT(server.counters().bytes_received, kPaused * (4 * kMiB));
  for (StreamClient& flood : floods) flood.end_after(kMiB / 4);

  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 1, 2 * kMiB), "");
  server.on_loop([&] {
    for (Connection* connection : server.handler->held) connection->resume();
  });
  EXPECT_EQ(pump(floods), "");
  EXPECT_EQ(server.source->copied_bytes(), 0U);
}

TEST_F(Receive, ANicThatDropsWhenItIsOutOfBuffersLosesNothing) {
  const DriverParameter lossy("lossy");
  EchoServer server;
  ASSERT_OK(server.start(small_area()));
  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 4, 2 * kMiB), "");
}

TEST_F(Receive, ANetworkThatLosesSegmentsLosesNoByte) {
  const DriverParameter loss("drop_every", 1000);
  EchoServer server;
  ASSERT_OK(server.start(small_area()));
  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 1, 8 * kMiB), "");
  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 8, kMiB), "");
  EXPECT_EQ(server.source->copied_bytes(), 0U);
}

// Each flow loses one segment, and its resends, until all that the sender may send is behind it.
TEST_F(Receive, TheDefaultAreaOutlastsALossThatStallsASmallOne) {
  const DriverParameter lossy("lossy");
  const KernelSetting wide_windows("/proc/sys/net/ipv4/tcp_rmem", "4096 8388608 33554432");
  ASSERT_TRUE(shell("ip -n peer route add 10.99.0.1 dev zc1 initcwnd 1000"));
  const auto outcome = [](const ZcrxOptions& options, std::chrono::seconds patience) {
    EchoServer server;
    EXPECT_TRUE(server.start(options));
    std::vector<StreamClient> flows;
    flows.reserve(32);
    {
      const DriverParameter hole("hold_back");
      while (flows.size() < 32) flows.emplace_back("10.99.0.1", kPort, kMiB / 4);
      EXPECT_TRUE(pump(flows, std::chrono::seconds(1)).starts_with("stalled"));
    }
    return pump(flows, patience);
  };
  EXPECT_EQ(outcome({}, std::chrono::seconds(60)), "");
  EXPECT_TRUE(outcome(small_area(), std::chrono::seconds(4)).starts_with("stalled"));
  ASSERT_TRUE(shell("ip -n peer route delete 10.99.0.1"));
}

// Echoes, and keeps every piece that it may, with a copy to compare it with.
class Hoarder final : public Handler {
 public:
  void on_data(Stream& stream, Bytes bytes) override {
    const std::vector<std::byte> copy(bytes.begin(), bytes.end());
    EXPECT_FALSE(lease(stream, copy)) << "only the area is leased";
    if (auto kept = lease(stream, bytes)) {
      EXPECT_EQ(kept->bytes().data(), bytes.data());
      const std::scoped_lock lock(mutex_);
      kept_.emplace_back(std::move(*kept), copy);
    }
    echo_.on_data(stream, bytes);
  }
  void on_drain(Stream& stream) override { echo_.on_drain(stream); }
  void on_end(Stream& stream) override { echo_.on_end(stream); }

  // Ends the leases, and returns how many still showed their bytes.
  size_t release_intact() {
    const std::scoped_lock lock(mutex_);
    return static_cast<size_t>(std::ranges::count_if(std::exchange(kept_, {}), [](const auto& one) {
      return std::ranges::equal(one.first.bytes(), one.second);
    }));
  }

 private:
  EchoHandler echo_{{.high_water_bytes = 8 * kMiB}};  // Bytes behind a pause cannot be leased.
  std::mutex mutex_;
  std::vector<std::pair<Lease, std::vector<std::byte>>> kept_;
};

TEST_F(Receive, LeasesAreBoundedKeepTheirBytesAndOutliveTheServer) {
  ZcrxOptions options = small_area();
  options.lease_bytes = 2 * kMiB;
  const size_t most = options.lease_bytes / page_size();
  const auto hoarder = std::make_shared<Hoarder>();
  auto server = ZcrxServer::start(SocketAddress::resolve("::", kPort).value(), hoarder, options);
  ASSERT_OK(server);
  // Were a lease's chunk never given back, the later rounds would find the area empty.
  for (int round = 0; round < 5; ++round) {
    ASSERT_EQ(echo_streams("10.99.0.1", kPort, 1, 4 * kMiB), "");
    EXPECT_EQ(hoarder->release_intact(), most);
  }
  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 1, 4 * kMiB), "");
  server->reset();
  Nic nic = Nic::open(kNic).value();
  EXPECT_EQ(errno_of(nic.wait_for_release(kQueue)), EBUSY);
  EXPECT_EQ(hoarder->release_intact(), most);
  ASSERT_OK(nic.wait_for_release(kQueue));
}

TEST_F(Receive, LargeChunksAreUsedWhereOffered) {
  ZcrxOptions options = small_area();
  options.rx_buffer_size = 32768;
  EchoServer server;
  ASSERT_OK(server.start(options));
  EXPECT_EQ(server.source->chunk_bytes(), 32768U);
  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 1, 10 * kMiB), "");
  EXPECT_EQ(server.source->copied_bytes(), 0U);
}

TEST_F(Receive, AChunkSizeThatTheDriverRefusesBecomesOnePage) {
  ZcrxOptions options = small_area();
  options.rx_buffer_size = 131072;
  EchoServer server;
  ASSERT_OK(server.start(options));
  EXPECT_EQ(server.source->chunk_bytes(), page_size());
  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 1, kMiB / 4), "");
}

TEST_F(Receive, DevicelessModeCopiesThroughATinyArea) {
  EchoServer server;
  ASSERT_OK(server.start({.area_bytes = 65536, .deviceless = true}));
  EXPECT_EQ(read_nic_facts(kNic).queues.value().at(kQueue).owner, QueueOwner::kernel);
  ASSERT_EQ(echo_streams("10.99.0.1", kPort, 8, kMiB), "");
  expect_all_copied(server, 8 * kMiB);
  EXPECT_GT(server.counters().recv_buffer_starvations, 0U);
}

TEST_F(Receive, AStarvedReceiveRestsUntilChunksComeBack) {
  // Plain sockets on a steered port, never read, keep every chunk that the driver can get.
  ASSERT_OK(apply_nic_setup({kNic, {kHoardingPort}}));
  EchoServer server;
  ASSERT_OK(server.start(small_area(), kUnsteeredPort));
  Fd hoarder =
      open_listening_socket(SocketAddress::resolve("10.99.0.1", kHoardingPort).value(), {}).value();
  std::vector<StreamClient> floods;
  floods.reserve(32);
  while (floods.size() < 32) floods.emplace_back("10.99.0.1", kHoardingPort, kMiB);
  EXPECT_TRUE(pump(floods, std::chrono::seconds(1)).starts_with("stalled"));

  std::vector<StreamClient> starved;
  starved.emplace_back("10.99.0.1", kUnsteeredPort, 100'000);
  const auto began = std::chrono::steady_clock::now();
  EXPECT_TRUE(pump(starved, std::chrono::seconds(1)).starts_with("stalled"));
  const uint64_t attempts = server.counters().recv_buffer_starvations;
  const auto milliseconds =
      (std::chrono::steady_clock::now() - began) / std::chrono::milliseconds(1);
  EXPECT_GT(attempts, 0U);
  EXPECT_LT(attempts, milliseconds) << "it spins";

  floods.clear();
  hoarder.reset();
  EXPECT_EQ(pump(starved), "");
}

TEST_F(Receive, TwentyRestartsFindTheQueueFree) {
  for (int round = 0; round < 20; ++round) {
    EchoServer server;
    ASSERT_OK(server.start(small_area()));
    ASSERT_EQ(echo_streams("10.99.0.1", kPort, 1, 100'000), "") << round;
    EXPECT_EQ(server.source->copied_bytes(), 0U);
  }
}

TEST_F(Receive, TheGateRefusesBeforeItRegisters) {
  ASSERT_OK(revert_nic_setup(kNic));
  EchoServer server;
  const auto started = server.start(small_area());
  ASSERT_FALSE(started);
  EXPECT_TRUE(started.error().message().contains(
      "header split (tcp-data-split) is off on zc0; fix: ferrings zcrx-setup --interface zc0"));
}

}  // namespace
}  // namespace ferrings::fixtures
