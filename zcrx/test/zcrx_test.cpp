// What needs no NIC. The lab_*.cpp files have the rest.

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <array>
#include <sstream>
#include <thread>

#include <nlohmann/json.hpp>
#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/test/fixtures.h"
#include "ferrings/transport/stream/sockets.h"
#include "ferrings/zcrx/journal.h"
#include "ferrings/zcrx/preflight.h"
#include "ferrings/zcrx/refill_ring.h"
#include "ferrings/zcrx/setup.h"
#include "ferrings/zcrx/window_pause.h"

namespace ferrings::fixtures {
namespace {

using Outcome = ZcrxRegistrationFacts::Outcome;

NicFacts bare_nic() {
  NicFacts nic = ready_host().nic;
  nic.rings = RingFacts{511, false, 256};
  nic.offloads->ntuple.active = false;
  nic.rules->clear();
  nic.rss = RssTable{0, 1, 2, 3, 0, 1, 2, 3};
  return nic;
}

std::string plan_text(const NicFacts& nic, const SetupRequest& request = {.ports = {5000}}) {
  const auto plan = plan_nic_setup(nic, request);
  if (!plan) return plan.error().message();
  std::string text;
  for (const NicChange& change : plan->changes) text += describe(change) + "\n";
  for (const std::string& warning : plan->warnings) text += "warning: " + warning + "\n";
  return text;
}

std::string sample_journal(const std::string& version = "1") {
  std::ostringstream text;
  text << std::ifstream(FERRINGS_SOURCE_DIR "/zcrx/test/journal-v" + version + ".json").rdbuf();
  return text.str();
}

TEST(SetupPlan, TakesABareNicToReadyOnItsLastQueue) {
  EXPECT_EQ(plan_text(bare_nic(), {.ports = {5000, 5000}}),
            "turn rx-ntuple-filter on\n"
            "move 2 of 8 RSS slots off queue 3\n"
            "turn tcp-data-split on, and lower hds-thresh from 256 to 0\n"
            "steer tcp4 port 5000 to queue 3\n"
            "steer tcp6 port 5000 to queue 3\n");
}

TEST(SetupPlan, IsEmptyForANicThatIsReady) {
  EXPECT_EQ(plan_text(ready_host().nic), "");
}

TEST(SetupPlan, MeetsTheDriversOwnNeeds) {
  NicFacts mlx5 = bare_nic();
  mlx5.driver->name = "mlx5_core";
  mlx5.rings = RingFacts{1024, std::nullopt, 0};
  mlx5.queues->back().flow_table = 4096;
  EXPECT_TRUE(plan_text(mlx5).starts_with("turn rx-gro-hw on\nmove 2 of 8")) << plan_text(mlx5);
  EXPECT_TRUE(
      plan_text(mlx5, {.ports = {1}, .rx_queue = 0}).contains("warning: queue 0 also gets"));
  mlx5.offloads->ntuple.active = true;
  EXPECT_TRUE(plan_text(mlx5).contains("lower rps_flow_cnt of queue 3 from 4096 to 0"));

  NicFacts unknown = bare_nic();
  unknown.driver->name = "newnic";
  unknown.rings->header_split.reset();
  EXPECT_TRUE(plan_text(unknown).contains("turn tcp-data-split on"));

  NicFacts split_by_default = bare_nic();
  split_by_default.rings = RingFacts{511, true, std::nullopt};
  EXPECT_TRUE(plan_text(split_by_default).contains("turn tcp-data-split on\n"));
}

TEST(SetupPlan, KeepsAnOperatorsRssWeights) {
  const auto after = [](const RssTable& before) {
    NicFacts nic = bare_nic();
    nic.rss = before;
    return std::get<DivertRss>(plan_nic_setup(nic, {.ports = {5000}}).value().changes[1]).after;
  };
  EXPECT_EQ(after({1, 1, 0, 3, 3, 3}), (RssTable{1, 1, 0, 1, 1, 0}));
  EXPECT_EQ(after({3, 3, 3, 3}), (RssTable{0, 1, 2, 0}));
}

TEST(SetupPlan, NeverTakesOverAnotherRule) {
  NicFacts nic = ready_host().nic;
  nic.rules = std::vector<SteeringRule>{{7, FlowType::tcp6, 5000, true, 1}};
  EXPECT_TRUE(plan_text(nic).ends_with("ethtool -N eth1 delete 7")) << plan_text(nic);
  nic.rules = std::vector<SteeringRule>{{7, FlowType::tcp4, 22, true, 3}};
  EXPECT_TRUE(plan_text(nic).contains("warning: rule 7 also leads to queue 3"));
}

TEST(SetupPlan, RefusesWhatItCannotMend) {
  EXPECT_TRUE(plan_text(bare_nic(), {.ports = {0}}).contains("from 1 to 65535"));
  EXPECT_TRUE(plan_text(bare_nic(), {.ports = {1}, .rx_queue = 4}).ends_with("[zcrx.queue]"));
  NicFacts two_queues = ready_host().nic;
  two_queues.channels->rx_queues = 2;
  two_queues.rss = RssTable{0, 0};
  two_queues.rules->front().queue = 1;
  EXPECT_TRUE(plan_text(two_queues, {.ports = {1}, .rx_queue = 0}).contains("is the last one"));
  NicFacts nic = bare_nic();
  nic.rings = failure("RINGS_GET", EACCES);
  EXPECT_TRUE(plan_text(nic).ends_with("[zcrx.header-split]"));
  nic.rings = failure("RINGS_GET", EOPNOTSUPP);
  EXPECT_TRUE(plan_text(nic).ends_with("[zcrx.driver]"));
  nic.link->xdp = true;
  EXPECT_TRUE(plan_text(nic).ends_with("[zcrx.xdp]"));
}

TEST(Journal, Version1IsReadWhole) {
  const auto journal = parse_journal(sample_journal());
  ASSERT_TRUE(journal) << journal.error().message();
  ASSERT_EQ(journal->changes.size(), 5U);
  EXPECT_EQ(std::get<EnableHeaderSplit>(journal->changes[2]).old_threshold, 256U);
  const auto written = reports::Json::parse(journal_text(*journal)).flatten();
  const auto saved = reports::Json::parse(sample_journal()).flatten();
  for (const auto& [place, value] : saved.items()) EXPECT_EQ(written.at(place), value) << place;
}

TEST(Journal, Version2IsReadAndWrittenAsItWasSaved) {
  EXPECT_EQ(journal_text(parse_journal(sample_journal("2")).value()), sample_journal("2"));
}

TEST(Journal, ABrokenOneIsRefusedWithItsCause) {
  const auto fault = [](std::string_view from, std::string_view to) {
    std::string text = sample_journal();
    const auto journal = parse_journal(text.replace(text.find(from), from.size(), to));
    return journal ? "accepted" : journal.error().detail;
  };
  EXPECT_TRUE(fault("Version\":1", "Version\":3").contains("reads versions up to 2; upgrade it"));
  EXPECT_TRUE(fault("]}\n", "").contains("line 1"));
  EXPECT_TRUE(fault("\"rss\"", "\"mtu\"").contains("changes[1].kind: unknown value \"mtu\""));
  EXPECT_TRUE(fault("rx-ntuple-filter", "rx-checksum").contains("changes[0].name: unknown value"));
}

TEST(RefillRing, EveryPieceArrivesThroughAFullRingThatWraps) {
  uint32_t head = UINT32_MAX - 2;
  uint32_t tail = head;
  std::array<abi::ZcrxRqe, 4> entries{};
  RefillRing ring(&head, &tail, entries);
  for (uint32_t piece = 0; piece < 11; ++piece) ring.give_back({.off = piece});
  EXPECT_EQ(tail, head) << "nothing is visible before it is published";
  EXPECT_EQ(ring.spilled(), 7U);

  std::vector<uint64_t> taken;
  for (ring.publish(); head != tail; ring.publish()) {
    EXPECT_LE(tail - head, entries.size());
    taken.push_back(entries[head++ % entries.size()].off);
  }
  EXPECT_EQ(taken, (std::vector<uint64_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}));
}

class Veth : public testing::Test {
 protected:
  void SetUp() override {
    if (!enter_own_network()) GTEST_SKIP() << "this user may not create a network namespace";
    ASSERT_TRUE(shell("ip link set lo up; ip link add near type veth peer name other"));
  }

  static Capabilities zcrx_capabilities() { return probe_capabilities(zcrx_features(), {}); }
};

TEST_F(Veth, AWrongNameIsAMissingInterface) {
  for (const std::string& name : {std::string("nosuch0"), std::string(40, 'n'),
                                  std::string(400, 'n'), std::string("near\0x", 6)}) {
    const ZcrxFacts facts = gather_zcrx_facts({.interface = name}, zcrx_capabilities(), {});
    EXPECT_EQ(check_of(facts, "zcrx.interface").status, ZcrxStatus::fail);
    EXPECT_TRUE(zcrx_probe_json(facts, {})["interfaceExists"] == false);
  }
}

TEST_F(Veth, AnActiveProbeOfAVethIsRefusedByTheKernel) {
  const Capabilities capabilities = zcrx_capabilities();
  if (!capabilities.has(Feature::zcrx)) GTEST_SKIP() << "this kernel has no zero-copy receive";
  const ZcrxRequest request{.interface = "near", .active = true};
  const ZcrxFacts facts = gather_zcrx_facts(request, capabilities, {});
  EXPECT_EQ(facts.registration.outcome, Outcome::failed);
  EXPECT_EQ(facts.registration.why.code, facts.net_admin ? EOPNOTSUPP : EPERM);

  const ZcrxFacts held = gather_zcrx_facts(request, capabilities, {.blocking = {"CVE-2026-43121"}});
  EXPECT_EQ(held.registration.outcome, Outcome::not_attempted);
}

TEST_F(Veth, IsRefusedByTheGateAndBySetUp) {
  const auto cleared =
      zcrx_preflight({.interface = "near"}, probe_capabilities(zcrx_features(), {}),
                     {.blocking = {"CVE-2026-43121"}});
  ASSERT_FALSE(cleared);
  for (const char* part : {"CVE-2026-43121", "[zcrx.device]", "fix: ip link set dev near up"}) {
    EXPECT_TRUE(cleared.error().detail.contains(part)) << cleared.error().detail;
  }

  const std::filesystem::path folder = testing::TempDir() + "ferrings-" + std::to_string(getpid());
  const auto applied = apply_nic_setup({"near", {5000}}, folder / "journal.json");
  ASSERT_FALSE(applied);
  EXPECT_TRUE(applied.error().detail.ends_with("[zcrx.device]"));
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST(WindowPause, ReadsOnForAWhileIfTheKernelHasWidenedTheWindow) {
  constexpr size_t kMiB = 1 << 20;
  const auto listener = open_listening_socket(*SocketAddress::resolve("127.0.0.1", 0), {});
  const auto address = SocketAddress::local_of(listener->get());
  const Fd peer(socket(AF_INET, SOCK_STREAM, 0));
  if (!peer) FAIL() << "no socket";
  const int segment = 1400;
  setsockopt(peer.get(), IPPROTO_TCP, TCP_MAXSEG, &segment, sizeof segment);
  ASSERT_EQ(connect(peer.get(), address->get(), address->size()), 0);
  const Fd paused(accept(listener->get(), nullptr, nullptr));
  if (!paused) FAIL() << "no connection";
  const int wide = 400'000;
  setsockopt(paused.get(), SOL_SOCKET, SO_RCVBUF, &wide, sizeof wide);
  WindowPause pause(paused.get());
  ASSERT_TRUE(pause.keeps_reading(kMiB));

  setsockopt(paused.get(), IPPROTO_TCP, TCP_WINDOW_CLAMP, &wide, sizeof wide);
  const std::string piece(16384, 'x');
  int unread = 0;
  for (int turn = 0; turn < 10'000 && unread < 100'000; ++turn) {
    send(peer.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ioctl(paused.get(), FIONREAD, &unread);
  }
  ASSERT_GE(unread, 100'000);
  for (size_t round = 1; round <= 3; ++round) EXPECT_TRUE(pause.keeps_reading(round * 8 * kMiB));
  EXPECT_FALSE(pause.keeps_reading(32 * kMiB));
}

}  // namespace
}  // namespace ferrings::fixtures
