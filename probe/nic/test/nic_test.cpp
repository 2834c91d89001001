#include "ferrings/probe/nic/nic.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/test/fixtures.h"

namespace ferrings::fixtures {
namespace {

using Json = nlohmann::ordered_json;
using Outcome = ZcrxRegistrationFacts::Outcome;

std::string blockers_of(const ZcrxFacts& facts, const ZcrxAdvisories& advisories = {}) {
  std::string ids;
  for (const ZcrxCheck& check : judge_zcrx(facts, advisories)) {
    if (check.blocks()) ids.append(ids.empty() ? "" : " ").append(check.id);
  }
  return ids;
}

ZcrxCheck check_of(const ZcrxFacts& facts, std::string_view id) {
  for (ZcrxCheck& check : judge_zcrx(facts, {})) {
    if (check.id == id) return check;
  }
  return {};
}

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

  static Capabilities zcrx_capabilities() { return probe_capabilities(zcrx_features(), {}); }
};

TEST_F(OwnNetwork, AVethTellsWhatItHasAndWhatItLacks) {
  const NicFacts nic = read_nic_facts("near");
  ASSERT_TRUE(nic.link) << nic.link.error().message();
  EXPECT_EQ(nic.link->kind, "veth");
  EXPECT_EQ(nic.link->mtu, 1400U);
  EXPECT_TRUE(nic.link->up && nic.link->is_virtual() && !nic.link->physical && !nic.link->xdp);
  EXPECT_EQ(nic.driver.value().name, "veth");
  EXPECT_EQ(nic.rx_queue_count(), 3U);
  EXPECT_EQ(nic.offloads.value().ntuple, Offload{});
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

TEST_F(OwnNetwork, AWrongNameIsAMissingInterface) {
  for (const std::string& name : {std::string("nosuch0"), std::string(40, 'n'),
                                  std::string(400, 'n'), std::string("near\0x", 6)}) {
    const ZcrxFacts facts = gather_zcrx_facts({.interface = name}, zcrx_capabilities(), {});
    EXPECT_EQ(check_of(facts, "zcrx.interface").status, ZcrxStatus::fail);
    EXPECT_TRUE(zcrx_probe_json(facts, {})["interfaceExists"] == false);
  }
}

TEST_F(OwnNetwork, AnActiveProbeOfAVethIsRefusedByTheKernel) {
  const Capabilities capabilities = zcrx_capabilities();
  if (!capabilities.has(Feature::zcrx)) GTEST_SKIP() << "this kernel has no zero-copy receive";
  const ZcrxRequest request{.interface = "near", .active = true};
  const ZcrxFacts facts = gather_zcrx_facts(request, capabilities, {});
  EXPECT_EQ(facts.registration.outcome, Outcome::failed);
  EXPECT_EQ(facts.registration.why.code, facts.net_admin ? EOPNOTSUPP : EPERM);

  const ZcrxFacts held = gather_zcrx_facts(request, capabilities, {.blocking = {"CVE-2026-43121"}});
  EXPECT_EQ(held.registration.outcome, Outcome::not_attempted);
}

}  // namespace
}  // namespace ferrings::fixtures
