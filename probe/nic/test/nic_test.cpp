#include "ferrings/probe/nic/nic.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/locality.h"
#include "ferrings/probe/nic/test/fixtures.h"
#include "ferrings/probe/nic/topology.h"

namespace ferrings::fixtures {
namespace {

using Json = nlohmann::ordered_json;
using Outcome = ZcrxRegistrationFacts::Outcome;

TEST(ZcrxJudge, APreparedHostPassesEveryCheck) {
  for (const ZcrxCheck& check : judge_zcrx(ready_host(), {})) {
    const bool asked_for = check.id != "zcrx.registration";
    EXPECT_EQ(check.status, asked_for ? ZcrxStatus::pass : ZcrxStatus::skipped) << check.message();
  }
}

TEST(ZcrxJudge, EachFaultIsOneBlockerWithItsFix) {
  struct Case {
    const char* id;
    const char* fix;
    void (*spoil)(ZcrxFacts&);
  };
  constexpr const char* kSetup = "ferrings zcrx-setup --interface eth1 --port PORT --rx-queue 3";
  const std::vector<Case> cases{
      {"zcrx.kernel", "6.15", [](auto& f) { f.kernel = failure("probe", EINVAL); }},
      {"zcrx.net-admin", "AmbientCapabilities", [](auto& f) { f.net_admin = false; }},
      {"zcrx.buffer-size", "4096", [](auto& f) { f.request.rx_buffer_size = 511; }},
      {"zcrx.interface", "--all", [](auto& f) { f.nic.link = failure("link", ENODEV, "none"); }},
      {"zcrx.device", "mlx5_core", [](auto& f) { f.nic.link->loopback = true; }},
      {"zcrx.link", "ip link set dev eth1 up", [](auto& f) { f.nic.link->up = false; }},
      {"zcrx.link", "cable", [](auto& f) { f.nic.link->operstate = "down"; }},
      {"zcrx.xdp", "xdp off", [](auto& f) { f.nic.link->xdp = true; }},
      {"zcrx.queue", "--rx-queue 3", [](auto& f) { f.request.rx_queue = 4; }},
      {"zcrx.queue-owner", "stop",
       [](auto& f) { f.nic.queues->back().owner = QueueOwner::af_xdp; }},
      {"zcrx.driver", "mlx5_core", [](auto& f) { f.nic.driver->name = "ice"; }},
      {"zcrx.driver", "firmware", [](auto& f) { f.nic.rings->header_split.reset(); }},
      {"zcrx.header-split", kSetup, [](auto& f) { f.nic.rings->header_split = false; }},
      {"zcrx.header-split", "netlink", [](auto& f) { f.nic.rings = failure("RINGS_GET", EACCES); }},
      {"zcrx.split-threshold", kSetup, [](auto& f) { f.nic.rings->split_threshold = 256; }},
      {"zcrx.ntuple", kSetup, [](auto& f) { f.nic.offloads->ntuple.active = false; }},
      {"zcrx.rss", kSetup, [](auto& f) { f.nic.rss->back() = 3; }},
      {"zcrx.rss-context", "ethtool -X eth1 context 2 weight 0 1 1",
       [](auto& f) { f.nic.rss_contexts->push_back({2, {1, 2, 3}}); }},
      {"zcrx.arfs", kSetup, [](auto& f) { f.nic.queues->back().flow_table = 4096; }},
      {"zcrx.memlock", "LimitMEMLOCK=131M", [](auto& f) { f.lockable_bytes = 8 << 20; }},
      {"zcrx.driver", "Linux 6.18",
       [](auto& f) { f.nic.driver->name = "gve", f.kernel_release = "6.17.0-1004-gcp"; }},
      {"zcrx.device", "stands on: --interface eth2",
       [](auto& f) {
         f.nic.link = LinkFacts{.operstate = "up", .kind = "bond", .up = true},
         f.nic.devices_below = {{"eth2"}};
       }},
      {"zcrx.setup", "--port 443 --rx-queue 3 --apply",
       [](auto& f) { f.setup = RecordedSetup{.ports = {{FlowType::tcp4, 443, 3}}}; }},
      {"zcrx.rss", "use RX queue 3", [](auto& f) { f.request.rx_queue = 0; }},
  };
  for (const Case& one : cases) {
    ZcrxFacts facts = ready_host();
    one.spoil(facts);
    EXPECT_EQ(blockers_of(facts), one.id);
    EXPECT_TRUE(check_of(facts, one.id).fix.contains(one.fix)) << check_of(facts, one.id).message();
  }
}

TEST(ZcrxJudge, AMissingRuleAndAnUnknownDriverOnlyWarn) {
  ZcrxFacts facts = ready_host();
  facts.nic.rules->clear();
  facts.nic.driver->name = "newnic";
  EXPECT_EQ(blockers_of(facts), "");
  EXPECT_EQ(check_of(facts, "zcrx.steering-rule").status, ZcrxStatus::warn);
  EXPECT_EQ(check_of(facts, "zcrx.driver").status, ZcrxStatus::warn);
}

TEST(ZcrxJudge, AFreshMlx5NeedsOnlyASetUp) {
  ZcrxFacts facts = ready_host();
  facts.nic.driver->name = "mlx5_core";
  facts.nic.rings = RingFacts{1024, std::nullopt, 0};
  facts.nic.offloads = OffloadFacts{{false, true}, {false, true}};
  EXPECT_EQ(blockers_of(facts), "zcrx.header-split");
  facts.nic.offloads->hardware_gro.changeable = false;
  EXPECT_EQ(blockers_of(facts), "zcrx.driver");
  EXPECT_TRUE(check_of(facts, "zcrx.driver").rules_out_an_attempt());
}

TEST(ZcrxJudge, NoDriverIsRuledOutByItsNameOrTheKernelsVersion) {
  ZcrxFacts facts = ready_host();
  for (const auto& [driver, release, status] :
       {std::tuple{"mlx5_core", "6.16.3", ZcrxStatus::fail},
        {"mlx5_core", "6.17.0-rc1", ZcrxStatus::pass},
        {"bnxt_en", "6.12.0-55.el10.x86_64", ZcrxStatus::fail},
        {"ice", "7.3.8+deb13-amd64", ZcrxStatus::fail},
        {"ice", "7.4.0", ZcrxStatus::warn},
        {"newnic", "6.15.0", ZcrxStatus::warn}}) {
    facts.nic.driver->name = driver;
    facts.kernel_release = release;
    EXPECT_EQ(check_of(facts, "zcrx.driver").status, status) << driver << " on " << release;
    EXPECT_FALSE(check_of(facts, "zcrx.driver").rules_out_an_attempt());
  }
}

TEST(ZcrxJudge, TheDefaultQueueIsThePortsOrTheOneThatWasSetUpAndNeverAnothers) {
  ZcrxFacts facts = ready_host();
  facts.request.rx_queue.reset();
  facts.nic.rss = RssTable{0, 3};
  facts.nic.rules = std::vector<SteeringRule>{{0, FlowType::tcp4, 22, true, 0},
                                              {1, FlowType::tcp4, 80, true, 1},
                                              {2, FlowType::tcp4, 81, true, 2}};
  EXPECT_EQ(facts.queue(), 3U);
  facts.request.port = 22;
  EXPECT_EQ(facts.queue(), 3U);
  facts.setup = RecordedSetup{.ports = {{.flow = FlowType::tcp4, .port = 80, .queue = 1}}};
  EXPECT_EQ(facts.queue(), 1U);
  facts.request.port = 81;
  EXPECT_EQ(facts.queue(), 2U);
  facts.request.rx_queue = 0;
  EXPECT_EQ(facts.queue(), 0U);
}

TEST(ZcrxArea, GrowsWithTheRingTheMtuAndTheWindow) {
  const auto mebibytes = [](uint32_t mtu, uint64_t window_mib, size_t asked = 0) {
    ZcrxFacts facts = ready_host();
    facts.nic.rings->rx_entries = 1024;
    facts.nic.link->mtu = mtu;
    facts.receive_window_max = window_mib << 20;
    facts.request.area_bytes = asked;
    return facts.binding().area_bytes_for(4096) >> 20;
  };
  EXPECT_EQ(mebibytes(1500, 6), 4 + 64U);
  EXPECT_EQ(mebibytes(1500, 32), 4 + 128U);
  EXPECT_EQ(mebibytes(9000, 32), 16 + 128U);
  EXPECT_EQ(mebibytes(9000, 2047), 16 + 2048U);
  EXPECT_EQ(mebibytes(9000, 32, 1), 64U);
}

TEST(Topology, FindsTheDeviceUnderABridgeOnAVlanOnABond) {
  std::vector<LinkFacts> links{
      {.name = "eth0", .index = 1, .master_index = 3, .bus = "pci"},
      {.name = "eth1", .index = 2, .master_index = 3, .bus = "pci"},
      {.name = "bond0", .index = 3, .kind = "bond"},
      {.name = "v7", .index = 4, .master_index = 5, .kind = "vlan", .lower_index = 3},
      {.name = "br0", .index = 5, .kind = "bridge"},
      {.name = "tap0", .index = 6, .master_index = 5, .kind = "tun"},
      {.name = "eth2", .index = 7, .bus = "pci"}};
  const auto path = [&](size_t device) {
    const auto found = judge_route("peer", Route{"br0", 5, "me"}, links, links[device]);
    return found ? found->description + "; " + found->risk : found.error().detail;
  };
  EXPECT_EQ(devices_below(links, 5), (std::vector<std::string>{"eth0", "eth1"}));
  EXPECT_EQ(path(0),
            "peer is reached by br0 (bridge) on v7 (vlan) on bond0 (bond) on eth0 from me; "
            "bond0 lets the switch send any flow to eth1, where its bytes are copied");
  EXPECT_TRUE(path(6).starts_with("it leaves by br0 on eth0 or eth1, not eth2"));
  links[2].active_member = 2;
  EXPECT_EQ(devices_below(links, 5), std::vector<std::string>{"eth1"});
  EXPECT_TRUE(path(0).ends_with("ip link set dev bond0 type bond active_slave eth0"));
  links[0].master_index = 0;
  EXPECT_TRUE(path(1).ends_with("from me; "));
}

TEST(Locality, ComesFromThePciDeviceAboveTheInterface) {
  const std::string root = testing::TempDir() + "locality-" + std::to_string(getpid());
  ASSERT_TRUE(shell("mkdir " + root + "; cd " + root +
                    "; mkdir -p pci/virtio0 pci/iommu_group eth0; ln -s ../pci/virtio0 eth0/device;"
                    "echo 1 >pci/numa_node; echo DMA-FQ >pci/iommu_group/type"));
  EXPECT_EQ(read_locality(root + "/eth0").numa_node, 1U);
  EXPECT_EQ(read_locality(root + "/eth0").iommu, "DMA-FQ");
  ASSERT_TRUE(shell("cd " + root + "; rm -r pci/iommu_group; echo -1 >pci/numa_node"));
  EXPECT_EQ(read_locality(root + "/eth0").numa_node, std::nullopt);
  EXPECT_EQ(read_locality(root + "/eth0").iommu, "none");
  ASSERT_TRUE(shell("rm -r " + root));
}

TEST(ZcrxJudge, AnAdvisoryBlocksUntilItsRiskIsAccepted) {
  ZcrxAdvisories advisories{.blocking = {"CVE-2026-43121"}};
  EXPECT_EQ(blockers_of(ready_host(), advisories), "zcrx.advisories");
  advisories.risk_accepted = true;
  EXPECT_EQ(blockers_of(ready_host(), advisories), "");
  EXPECT_EQ(zcrx_probe_json(ready_host(), advisories)["kernelSecurityWarnings"].dump(),
            R"(["CVE-2026-43121"])");
}

TEST(ZcrxJudge, ARefusedRegistrationGetsItsSpecificCause) {
  const auto cause = [](const ZcrxFacts& facts, int code) {
    return explain_registration_failure(facts, {code, "register"}).message();
  };
  ZcrxFacts facts = ready_host();
  EXPECT_TRUE(cause(facts, EINVAL).contains("ethtool -G eth1 tcp-data-split on"));
  EXPECT_TRUE(cause(facts, ENOMEM).contains("LimitMEMLOCK"));
  facts.nic.rings->split_threshold = 256;
  EXPECT_TRUE(cause(facts, EINVAL).contains("hds-thresh is 256"));
  facts.nic.queues->back().owner = QueueOwner::io_uring;
  EXPECT_TRUE(cause(facts, EEXIST).contains("already in use (io_uring)"));
  facts.nic.link->xdp = true;
  EXPECT_TRUE(cause(facts, EEXIST).contains("XDP"));
}

TEST(ZcrxJudge, ANameStaysOneWordInAFix) {
  ZcrxFacts facts = ready_host();
  facts.nic.name = "a';$(id)";
  facts.nic.link->up = false;
  EXPECT_EQ(check_of(facts, "zcrx.link").fix, R"(ip link set dev 'a'\'';$(id)' up)");
}

TEST(ZcrxJson, FactsSurviveTheRoundTrip) {
  ZcrxFacts facts = ready_host();
  facts.nic.rss = failure("RSS_GET", EACCES, "denied");
  facts.nic.rings->split_threshold.reset();
  facts.registration = {Outcome::failed, {EEXIST, "register"}};
  const Json written = zcrx_probe_json(facts, {});
  const auto read = reports::read_json(written["facts"].dump(), read_zcrx_facts);
  ASSERT_TRUE(read) << read.error();
  EXPECT_TRUE(*read->nic.rules == *facts.nic.rules);
  EXPECT_EQ(read->nic.rss.error().code, EACCES);
  EXPECT_EQ(zcrx_probe_json_text(*read, {}), written.dump());
  EXPECT_TRUE(written["activeRegistrationErrno"] == EEXIST);
}

TEST(ZcrxJson, BrokenFactsNameTheField) {
  const auto fault = [](const char* pointer, const Json& value) {
    Json json = zcrx_facts_json(ready_host());
    json[Json::json_pointer(pointer)] = value;
    const auto read = reports::read_json(json.dump(), read_zcrx_facts);
    return read ? "accepted" : read.error();
  };
  EXPECT_EQ(fault("/nic/rules/1/port", 70000),
            "line 1: nic.rules[1].port: expected a whole number from 0 to 65535");
  EXPECT_EQ(fault("/nic/link/mtu", -1),
            "line 1: nic.link.mtu: expected a whole number from 0 to 4294967295");
  EXPECT_EQ(fault("/nic/rules/0/flow", "udp"),
            "line 1: nic.rules[0].flow: unknown value \"udp\" (the values are tcp4, tcp6, other)");
  EXPECT_EQ(fault("/nic", nullptr), "line 1: \"nic\" is missing");
  EXPECT_EQ(fault("/addedLater", 1), "accepted");
}

class OwnNetwork : public testing::Test {
 protected:
  void SetUp() override {
    if (!enter_own_network()) GTEST_SKIP() << "this user may not create a network namespace";
    ASSERT_TRUE(
        shell("ip link set lo up; ip link add a-down type veth peer name a-down2;"
              "ip link add near numrxqueues 3 numtxqueues 3 mtu 1400 type veth peer name other;"
              "ip address add 10.77.0.1/24 dev near; ip link set other up; ip link set near up"));
  }
};

TEST_F(OwnNetwork, AVethTellsWhatItHasAndWhatItLacks) {
  const NicFacts nic = read_nic_facts("near");
  ASSERT_TRUE(nic.link) << nic.link.error().message();
  EXPECT_EQ(nic.link->kind, "veth");
  EXPECT_EQ(nic.link->mtu, 1400U);
  EXPECT_TRUE(nic.link->up && nic.link->is_virtual() && !nic.link->physical && !nic.link->xdp);
  EXPECT_EQ(nic.driver.value().name, "veth");
  EXPECT_EQ(nic.rx_queue_count(), 3U);
  EXPECT_EQ(nic.offloads.value().ntuple, Offload{.wanted = false});
  EXPECT_EQ(errno_of(nic.rings), EOPNOTSUPP);
  EXPECT_EQ(errno_of(nic.rss), EOPNOTSUPP);
  EXPECT_EQ(errno_of(nic.rules), EOPNOTSUPP);
}

TEST_F(OwnNetwork, AnXdpProgramIsSeen) {
  const Fd attached = attach_xdp(read_link("near").value().index);
  if (!attached) GTEST_SKIP() << "this process may not attach an XDP program";
  EXPECT_TRUE(read_link("near").value().xdp);
}

TEST_F(OwnNetwork, TheDefaultInterfaceIsTheFirstThatIsUp) {
  // The kernel applies a new carrier to the state a moment later.
  for (int i = 0; i < 500 && read_link("near").value().operstate != "up"; ++i) usleep(10'000);
  EXPECT_EQ(default_interface().value(), "near");
  ASSERT_TRUE(shell("ip link del near"));
  EXPECT_EQ(default_interface().value(), "a-down");
}

TEST_F(OwnNetwork, RoutesNameTheirInterface) {
  const auto route = [](const char* host) {
    return route_to(SocketAddress::resolve(host, 1).value());
  };
  EXPECT_EQ(route("10.77.0.2").value().interface, "near");
  EXPECT_EQ(route("10.77.0.2").value().source, "10.77.0.1");
  EXPECT_FALSE(route("::ffff:10.77.0.2").value().local);
  EXPECT_TRUE(route("10.77.0.1").value().local);
  EXPECT_EQ(errno_of(route("10.78.0.2")), ENETUNREACH);
  EXPECT_FALSE(read_nic_facts("near").default_route);

  ASSERT_TRUE(shell("ip route add default via 10.77.0.9"));
  EXPECT_EQ(route("10.78.0.2").value().gateway, "10.77.0.9");
  EXPECT_TRUE(read_nic_facts("near").default_route);
  EXPECT_FALSE(read_nic_facts("other").default_route);
}

}  // namespace
}  // namespace ferrings::fixtures
