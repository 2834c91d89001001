#include <algorithm>

#include "ferrings/zcrx/test/lab.h"

namespace ferrings::fixtures {
namespace {

using Outcome = ZcrxRegistrationFacts::Outcome;
using NicSetup = LabTest;

constexpr int kSteps = 5;

TEST_F(NicSetup, NotReadyThenReadyThenAsItWas) {
  const std::string bare =
      "zcrx.header-split zcrx.split-threshold zcrx.ntuple zcrx.rss zcrx.registration";
  EXPECT_EQ(blockers_of(probe_actively()), bare);

  const auto plan = set_up();
  ASSERT_OK(plan);
  EXPECT_EQ(plan->changes.size(), size_t{kSteps});
  const ZcrxFacts ready = probe_actively();
  EXPECT_EQ(blockers_of(ready), "");
  EXPECT_EQ(ready.registration.outcome, Outcome::succeeded);
  EXPECT_FALSE(ready.nic.link->physical);

  const std::string applied = nic_state();
  EXPECT_TRUE(set_up().value().changes.empty());
  EXPECT_EQ(nic_state(), applied);

  EXPECT_EQ(revert_nic_setup(kNic).value().size(), size_t{kSteps});
  expect_factory_state();
  EXPECT_EQ(blockers_of(probe_actively()), bare);
}

TEST_F(NicSetup, ASignalAfterAnyStepRestoresEverything) {
  constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGINT};
  for (int step = 1; const int signal : kSignals) {
    EXPECT_EQ(signalled_set_up(step++, signal), signal);
    expect_factory_state();
  }
}

TEST_F(NicSetup, AFullRuleTableUndoesOnlyTheSetUpThatMetIt) {
  ASSERT_OK(set_up());
  const std::string first = nic_state();

  const auto second = apply_nic_setup({kNic, {1, 2, 3, 4, 5, 6, 7, 8}});
  ASSERT_EQ(errno_of(second), ENOSPC);
  EXPECT_TRUE(second.error().message().contains("fix: delete a rule that `ethtool -n zc0` lists"));
  EXPECT_TRUE(second.error().message().starts_with("cannot steer tcp4 port 8 to queue 3"));
  EXPECT_EQ(nic_state(), first);
}

TEST_F(NicSetup, EarlierRulesAndRssWeightsSurvive) {
  ASSERT_TRUE(
      shell("ethtool -K zc0 ntuple on; ethtool -X zc0 weight 4 0 1 3;"
            "ethtool -N zc0 flow-type tcp4 dst-port 22 action 0 >/dev/null"));
  const std::string theirs = nic_state();
  ASSERT_OK(set_up());
  const NicFacts during = read_nic_facts(kNic);
  EXPECT_EQ(during.rules.value().front().port, 22);
  EXPECT_EQ(std::ranges::count(during.rss.value(), 1U), 0);
  ASSERT_OK(revert_nic_setup(kNic));
  EXPECT_EQ(nic_state(), theirs);
  ASSERT_TRUE(shell("ethtool -K zc0 ntuple off; ethtool -X zc0 default"));
}

TEST_F(NicSetup, LaterRulesAndRssWeightsSurvive) {
  ASSERT_OK(set_up());
  ASSERT_TRUE(
      shell("ethtool -X zc0 equal 2;"
            "ethtool -N zc0 flow-type tcp4 dst-port 22 action 0 >/dev/null"));
  const RssTable theirs = read_nic_facts(kNic).rss.value();
  ASSERT_OK(revert_nic_setup(kNic));
  const NicFacts after = read_nic_facts(kNic);
  ASSERT_EQ(after.rules.value().size(), 1U);
  EXPECT_EQ(after.rules->front().port, 22);
  EXPECT_EQ(after.rss.value(), theirs);
  EXPECT_EQ(after.rings.value().header_split, false);
  ASSERT_TRUE(shell("ethtool -K zc0 ntuple off; ethtool -X zc0 default"));
}

TEST_F(NicSetup, TheDriverOwnsItsRssTableAgainAfterARevert) {
  ASSERT_OK(set_up());
  ASSERT_OK(revert_nic_setup(kNic));
  ASSERT_TRUE(shell("ethtool -L zc0 combined 6"));
  EXPECT_EQ(std::ranges::max(read_nic_facts(kNic).rss.value()), 5U);
  ASSERT_TRUE(shell("ethtool -L zc0 combined 4"));
}

TEST_F(NicSetup, TheRssIoctlOfOlderKernelsWritesAndResets) {
  Nic nic = Nic::open(kNic).value();
  const RssTable ones(nic.rss().value().size(), 1);
  ASSERT_OK(set_rss_by_ioctl(nic, ones));
  EXPECT_EQ(nic.rss().value(), ones);
  ASSERT_OK(set_rss_by_ioctl(nic, {}));
}

TEST_F(NicSetup, RevertChangesNothingWhileTheQueueIsBound) {
  ASSERT_OK(set_up());
  const Binding binding;
  const std::string bound = nic_state();
  EXPECT_EQ(errno_of(revert_nic_setup(kNic)), EBUSY);
  EXPECT_EQ(nic_state(), bound);

  const ZcrxFacts second = probe_actively();
  EXPECT_EQ(second.registration.why.code, EEXIST);
  EXPECT_EQ(blockers_of(second), "zcrx.queue-owner zcrx.registration");
}

TEST_F(NicSetup, AnActiveProbeSparesAQueueThatOthersUse) {
  ASSERT_OK(set_up());
  EXPECT_EQ(probe_actively(0).registration.outcome, Outcome::not_attempted);
}

TEST_F(NicSetup, XdpBlocksTheSetUpAndIsNamed) {
  const Fd xdp = attach_xdp(read_link(kNic).value().index);
  ASSERT_TRUE(xdp);
  EXPECT_TRUE(blockers_of(probe_actively()).starts_with("zcrx.xdp"));
  const auto plan = set_up();
  EXPECT_TRUE(!plan && plan.error().detail.ends_with("[zcrx.xdp]"));
}

TEST_F(NicSetup, AJournalOfAnotherBootOrNicUndoesNothing) {
  ASSERT_OK(set_up());
  const std::string applied = nic_state();
  const Journal real = *JournalFile::lock(default_journal_path(kNic)).value().read().value();
  const std::filesystem::path copy = testing::TempDir() + "journal.json";

  Journal other = real;
  other.network_namespace += 1;
  ASSERT_OK(JournalFile::lock(copy).value().write(other));
  EXPECT_FALSE(revert_nic_setup(kNic, copy));

  other.boot_id = "an earlier boot";
  ASSERT_OK(JournalFile::lock(copy).value().write(other));
  EXPECT_TRUE(revert_nic_setup(kNic, copy).value().at(0).starts_with("dropped the journal"));
  EXPECT_EQ(nic_state(), applied);
}

}  // namespace
}  // namespace ferrings::fixtures
