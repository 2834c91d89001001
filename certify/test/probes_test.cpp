#include "ferrings/certify/evidence/probes.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <thread>

#include "ferrings/certify/measure.h"
#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/test/fixtures.h"
#include "ferrings/transport/stream/sockets.h"

namespace ferrings::certify {
namespace {

using fixtures::shell;
using Hook = PacketProbe::Hook;

// A veth pair between two namespaces of this test's own. The process stays in that of "near".
class PacketCounting : public testing::TestWithParam<Hook> {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "loading a BPF program needs root";
    ASSERT_TRUE(fixtures::enter_own_network());
    far_.reset(open("/proc/self/ns/net", O_RDONLY));
    ASSERT_TRUE(fixtures::enter_own_network());
    near_.reset(open("/proc/self/ns/net", O_RDONLY));
    ASSERT_TRUE(shell("ip link add near type veth peer name far netns /proc/self/fd/" +
                      std::to_string(far_.get())));
    ASSERT_TRUE(
        shell("ip a add 10.98.0.1/24 dev near; ip a add fd98::1/64 dev near nodad;"
              "ip link set near up"));
    ASSERT_EQ(setns(far_.get(), CLONE_NEWNET), 0);
    ASSERT_TRUE(
        shell("ip a add 10.98.0.2/24 dev far; ip a add fd98::2/64 dev far nodad;"
              "ip link set far up"));
    ASSERT_EQ(setns(near_.get(), CLONE_NEWNET), 0);
  }

  void send_from_far(const char* host, uint16_t port, size_t bytes) const {
    const SocketAddress address = SocketAddress::resolve(host, port).value();
    const Fd listener = open_listening_socket(address, {}).value();
    ASSERT_EQ(setns(far_.get(), CLONE_NEWNET), 0);
    const Fd client = open_stream_socket(address.family()).value();
    ASSERT_EQ(setns(near_.get(), CLONE_NEWNET), 0);
    ASSERT_EQ(connect(client.get(), address.get(), address.size()), 0);
    std::string data(bytes, 'x');
    ASSERT_EQ(send(client.get(), data.data(), bytes, 0), bytes);
    const Fd accepted(accept(listener.get(), nullptr, nullptr));
    if (accepted.get() < 0) FAIL() << "accept failed";
    ASSERT_EQ(recv(accepted.get(), data.data(), bytes, MSG_WAITALL), bytes);
  }

  static std::unique_ptr<PacketProbe> attach() {
    return PacketProbe::attach(read_link("near")->index, 1, {5000, 5002}, GetParam()).value();
  }
  static uint64_t payload(PacketProbe& probe) {
    uint64_t bytes = 0;
    const auto queues = probe.take().value();
    for (const auto& queue : queues) bytes += queue.payload_bytes;
    return bytes;
  }

 private:
  Fd far_;
  Fd near_;
};

TEST_P(PacketCounting, CountsItsOwnPortsOnlyInBothFamilies) {
  const auto probe = attach();
  send_from_far("10.98.0.1", 5001, 3000);
  EXPECT_TRUE(probe->take()->empty());
  send_from_far("10.98.0.1", 5000, 5000);
  EXPECT_EQ(payload(*probe), 5000U);
  send_from_far("fd98::1", 5002, 7000);
  EXPECT_EQ(payload(*probe), 7000U);
}

TEST_P(PacketCounting, LeavesTheInterfaceAsItWas) {
  const char* has_qdisc = "tc qdisc show dev near | grep -q clsact";
  auto probe = attach();
  EXPECT_EQ(shell(has_qdisc), probe->hook() == Hook::clsact);
  probe.reset();
  EXPECT_FALSE(shell(has_qdisc));

  ASSERT_TRUE(shell("tc qdisc add dev near clsact"));
  attach().reset();
  EXPECT_TRUE(shell(has_qdisc));
  EXPECT_FALSE(shell("tc filter show dev near ingress | grep -q ."));
}

INSTANTIATE_TEST_SUITE_P(Hooks, PacketCounting, testing::Values(Hook::tcx, Hook::clsact),
                         [](const auto& hook) {
                           return hook.param == Hook::tcx ? "tcx" : "clsact";
                         });

// Device-less zero-copy receive copies every byte, and needs no NIC.
bool copy_through_zcrx(uint64_t bytes) {
  const Capabilities capabilities = probe_capabilities(FeatureSet::all(), {});
  const auto clearance =
      zcrx_preflight({.area_bytes = 4 << 20, .deviceless = true}, capabilities, {}).value();
  const auto plan = [&](bool zcrx) {
    return make_plan(capabilities, {.zero_copy_receive = zcrx}, DriverKind::threaded).value();
  };
  const auto receiver = Receiver::start(plan(true), "127.0.0.1", {0}, [&](Loop& loop, size_t) {
                          return ZcrxSource::create(loop, clearance);
                        }).value();
  const Job job{.ports = receiver->ports(), .request_bytes = bytes - Job::kHeaderBytes};
  return measure(job, *receiver,
                 loopback_origin(plan(false), SocketAddress::resolve("127.0.0.1", 0).value()), {},
                 [](double) { return Result<>{}; })
      .traffic.exact();
}

bool in_child(const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) _exit(action() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(CopyCount, IsNoZeroAfterASkippedCall) {
  const CopyCount before{.bytes = 10, .skipped_calls = 1};
  EXPECT_EQ((CopyCount{10, 1}.bytes_since(before)), 0U);
  EXPECT_EQ((CopyCount{10, 2}.bytes_since(before)), std::nullopt);
  EXPECT_EQ((CopyCount{15, 2}.bytes_since(before)), 5U);
}

class CopyCounting : public testing::Test {
 protected:
  void SetUp() override {
    const char* lab = std::getenv("FERRINGS_LAB");
    if (lab == nullptr || std::string_view(lab) != "7.3")
      GTEST_SKIP() << "needs the lab's 7.3 guest";
  }
};

TEST_F(CopyCounting, MissesNoByteOfCompetingThreadsWithoutSayingSo) {
  constexpr uint64_t kThreads = 4;
  constexpr uint64_t kBytes = 8 << 20;
  const CopyProbe probe = CopyProbe::attach().value();
  {
    std::array<std::jthread, kThreads> threads;
    for (auto& each : threads) each = std::jthread([] { EXPECT_TRUE(copy_through_zcrx(kBytes)); });
  }
  const CopyCount count = probe.count().value();
  EXPECT_LE(count.bytes, kThreads * kBytes);
  EXPECT_TRUE(count.bytes == kThreads * kBytes || count.skipped_calls > 0);
}

TEST_F(CopyCounting, SeesEveryByteOfItsOwnProcessAndNoneOfAnother) {
  const CopyProbe probe = CopyProbe::attach().value();
  ASSERT_TRUE(copy_through_zcrx(100'000));
  EXPECT_EQ(probe.count()->bytes, 100'000U);

  // As in a container.
  const auto count_as_process_one = [] {
    const auto own = CopyProbe::attach();
    return getpid() == 1 && own && copy_through_zcrx(50'000) && own->count()->bytes == 50'000U;
  };
  EXPECT_TRUE(
      in_child([&] { return unshare(CLONE_NEWPID) == 0 && in_child(count_as_process_one); }));
  EXPECT_TRUE(in_child([] { return copy_through_zcrx(50'000); }));
  EXPECT_EQ(probe.count()->bytes, 100'000U);
}

}  // namespace
}  // namespace ferrings::certify
