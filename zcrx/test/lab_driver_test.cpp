// Set-up on a NIC that answers as a real driver does. zcrx-drivers.sh plugs each in, and runs
// AnyDriver and the suite of that name.

#include <netinet/in.h>

#include <list>

#include "ferrings/transport/stream/sockets.h"
#include "ferrings/zcrx/nic_changes.h"
#include "ferrings/zcrx/preflight.h"
#include "ferrings/zcrx/test/lab.h"
#include "ferrings/zcrx/test/stream_client.h"

namespace ferrings::fixtures {
namespace {

using AnyDriver = LabTest;
using Mlx5 = LabTest;
using Bnxt = LabTest;
using Gve = LabTest;

// The kernel refuses a program that reads one buffer for as long as the split is set.
bool takes_xdp() {
  Nic nic = Nic::open(kNic).value();
  const bool had_gro = nic.offloads().value().hardware_gro.active;
  const bool taken = static_cast<bool>(attach_xdp(nic.link().index));
  // Attaching one switches that off for good.
  if (had_gro) {
    EXPECT_TRUE(set_offload(nic, kHardwareGroOffload, true));
  }
  return taken;
}

int step_count() {
  return static_cast<int>(
      plan_nic_setup(read_nic_facts(kNic), {kNic, {kPort}}).value().changes.size());
}

// Reads 1 MiB from the peer through a plain socket. Returns the count, or -errno.
ssize_t plain_read(uint16_t port) {
  const Fd listener =
      open_listening_socket(SocketAddress::resolve("10.99.0.1", port).value(), {}).value();
  std::vector<StreamClient> clients;
  clients.emplace_back("10.99.0.1", port, 1 << 20);
  const Fd accepted(accept(listener.get(), nullptr, nullptr));
  if (accepted.get() < 0) return -errno;
  std::array<char, 65536> block;
  ssize_t total = 0;
  while (total < 1 << 20) {
    clients.front().advance(POLLOUT);
    const ssize_t count = recv(accepted.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN) return -errno;
    total += std::max<ssize_t>(count, 0);
  }
  return total;
}

TEST(TheNic, TakesXdp) {
  ASSERT_TRUE(is_the_labs_nic());
  EXPECT_TRUE(takes_xdp());
}

TEST_F(AnyDriver, AFailureAfterAnyStepRestoresEverything) {
  for (int step = step_count(); step > 0; --step) {
    EXPECT_EQ(errno_of(set_up(after_step(step, [] { return failure("injected", EIO); }))), EIO);
    expect_factory_state();
    EXPECT_TRUE(takes_xdp()) << step;
  }
}

TEST_F(AnyDriver, AfterSigkillAtAnyStepARevertRestoresEverything) {
  for (int step = step_count(); step > 0; --step) {
    EXPECT_EQ(signalled_set_up(step, SIGKILL), SIGKILL);
    EXPECT_GE(revert_nic_setup(kNic).value().size(), static_cast<size_t>(step));
    expect_factory_state();
    EXPECT_TRUE(takes_xdp()) << step;
  }
}

TEST_F(AnyDriver, AfterSigkillAtAnyStepASecondRunFinishesAndAThirdChangesNothing) {
  for (int step = step_count(); step > 0; --step) {
    EXPECT_EQ(signalled_set_up(step, SIGKILL), SIGKILL);
    ASSERT_OK(set_up());
    EXPECT_EQ(blockers_of(probe_actively()), "") << step;
    EXPECT_TRUE(set_up().value().changes.empty());
    ASSERT_OK(revert_nic_setup(kNic));
    expect_factory_state();
    EXPECT_TRUE(takes_xdp()) << step;
  }
}

// The journal is rewritten only at the end, so a killed revert leaves it whole.
TEST_F(AnyDriver, ARevertThatWasKilledAtAnyStepCanBeRepeated) {
  for (int undone = step_count(); undone > 0; --undone) {
    const std::vector<NicChange> changes = set_up().value().changes;
    Nic nic = Nic::open(kNic).value();
    for (auto change = changes.rbegin(); change != changes.rbegin() + undone; ++change) {
      ASSERT_OK(undo_change(nic, *change));
    }
    ASSERT_OK(revert_nic_setup(kNic));
    expect_factory_state();
    EXPECT_TRUE(takes_xdp()) << undone;
  }
}

TEST_F(AnyDriver, UndoingASecondQueueLeavesTheFirstReady) {
  ASSERT_OK(set_up());
  const std::filesystem::path second = testing::TempDir() + "second.json";
  ASSERT_OK(apply_nic_setup({kNic, {6000}, 2}, second));
  ASSERT_OK(revert_nic_setup(kNic, second));
  EXPECT_EQ(blockers_of(probe_actively()), "");
}

TEST_F(Gve, AServerDoesNotTakeAQueueThatWasSetApartForAnotherPort) {
  const std::filesystem::path theirs = testing::TempDir() + "theirs.json";
  ASSERT_OK(apply_nic_setup({kNic, {6000}}, theirs));
  const Capabilities capabilities = probe_capabilities(zcrx_features(), {});
  const auto refused = zcrx_preflight({kNic}, capabilities, {}, 5000);
  ASSERT_FALSE(refused);
  EXPECT_TRUE(refused.error().detail.contains("set apart for other traffic"));
  ASSERT_OK(zcrx_preflight({kNic}, capabilities, {}, 6000));
  ASSERT_OK(zcrx_preflight({kNic, kQueue}, capabilities, {}, 5000));
  ASSERT_OK(revert_nic_setup(kNic, theirs));
}

TEST_F(Gve, ARevertOnALinkThatIsDownChangesNothing) {
  ASSERT_OK(set_up());
  const std::string ready = nic_state();
  ASSERT_TRUE(shell("ip link set zc0 down"));
  EXPECT_EQ(errno_of(revert_nic_setup(kNic)), ENETDOWN);
  ASSERT_TRUE(shell("ip link set zc0 up"));
  EXPECT_EQ(nic_state(), ready);
  ASSERT_OK(revert_nic_setup(kNic));
}

TEST_F(Mlx5, ArpIsLostWhileQueueZeroIsBoundAndNotOnTheDefaultQueue) {
  const auto finds_this_host = [] {
    return shell(
        "ip neigh flush dev zc0; ip -n peer neigh flush dev zc1;"
        "ip netns exec peer /run/lab/busybox ping -q -c 1 -W 2 10.99.0.1 >/dev/null");
  };
  const uint32_t queue = set_up().value().rx_queue;
  {
    const Binding binding(queue);
    EXPECT_TRUE(finds_this_host());
  }
  ASSERT_OK(apply_nic_setup({kNic, {6000}, 0}));
  const Binding named(0);
  EXPECT_FALSE(finds_this_host());
}

TEST_F(Mlx5, SetUpLeavesNtupleAndSoAcceleratedRfsOff) {
  ASSERT_OK(set_up());
  EXPECT_FALSE(read_nic_facts(kNic).offloads.value().ntuple.active);
}

TEST_F(Mlx5, ASplitThatWasSetComesBackAsItWas) {
  Nic nic = Nic::open(kNic).value();
  for (const HeaderSplit split : {HeaderSplit::off, HeaderSplit::on}) {
    ASSERT_OK(set_offload(nic, kHardwareGroOffload, split == HeaderSplit::on));
    ASSERT_OK(set_header_split(nic, split, {}));
    const std::string theirs = nic_state();
    ASSERT_OK(set_up());
    ASSERT_OK(revert_nic_setup(kNic));
    EXPECT_EQ(nic_state(), theirs);
  }
  ASSERT_OK(set_header_split(nic, HeaderSplit::driver_default, {}));
  ASSERT_OK(set_offload(nic, kHardwareGroOffload, false));
}

TEST_F(Bnxt, AcceleratedRfsMovesNoOtherFlowToTheQueue) {
  const KernelSetting sockets("/proc/sys/net/core/rps_sock_flow_entries", "1024");
  std::list<KernelSetting> tables;
  for (const char* queue : {"0", "1", "2", "3"}) {
    tables.emplace_back(std::string("/sys/class/net/zc0/queues/rx-") + queue + "/rps_flow_cnt",
                        "256");
  }
  const std::string theirs = nic_state();
  ASSERT_OK(set_up());
  {
    const Binding binding;
    EXPECT_EQ(plain_read(6001), 1 << 20);
    // The control: with the queue's table back, the flow follows its reader there.
    const KernelSetting table("/sys/class/net/zc0/queues/rx-3/rps_flow_cnt", "256");
    EXPECT_EQ(plain_read(6002), -EFAULT);
    EXPECT_TRUE(check_of(probe_actively(), "zcrx.arfs").blocks());
  }
  ASSERT_OK(revert_nic_setup(kNic));
  EXPECT_EQ(nic_state(), theirs);
}

}  // namespace
}  // namespace ferrings::fixtures
