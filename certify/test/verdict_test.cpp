#include "ferrings/certify/verdict.h"

#include <gtest/gtest.h>

#include <algorithm>

#include <nlohmann/json.hpp>
#include "ferrings/certify/claim.h"
#include "ferrings/certify/fingerprint.h"
#include "ferrings/certify/preflight.h"
#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/nic/test/fixtures.h"
#include "ferrings/reports/text.h"

namespace ferrings::certify {
namespace {

using namespace reports;

// All were written by real runs: in the lab, or over a veth.
std::string sample_text(const std::string& name) {
  return read_file(FERRINGS_SOURCE_DIR "/certify/test/samples/" + name, kFileBytesMax).value();
}
Certificate zcrx_sample() {
  return parse_certificate(sample_text("zcrx-v2.json")).value();
}
Certificate default_sample() {
  return parse_certificate(sample_text("default-v1.json")).value();
}

ClaimCheck check_certificate(const Certificate& certificate, const Fingerprint& host) {
  const Claim claim = claim_of(certificate);
  return check_claim(claim, host, claim.physical, {}, claim.time);
}

class Judging : public testing::Test {
 protected:
  Stage& step(std::string_view name) {
    return *std::ranges::find(evidence.stages, name, &Stage::name);
  }
  Traffic& traffic(std::string_view name) { return *step(name).traffic; }
  void lose_the_probe() {
    step("copy-probe") = {"copy-probe", StepStatus::warning, "refused with EPERM"};
    for (Stage& one : evidence.stages) {
      if (one.traffic && one.traffic->zcrx) one.traffic->zcrx->copied_bytes.reset();
    }
  }

  [[nodiscard]] testing::AssertionResult gives(Verdict verdict, std::string_view reason) const {
    const Judgement judgement = judge(evidence);
    const std::string text = judgement.headline + ": " + joined(judgement.reasons, "; ");
    if (judgement.verdict == verdict && text.contains(reason)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << text;
  }

  Evidence evidence = zcrx_sample().evidence;
};

TEST_F(Judging, CertifiesABoundQueueWithExactBytesAndNoCopy) {
  EXPECT_TRUE(gives(Verdict::certified, "CERTIFIED ON A VIRTUAL DEVICE: zero-copy receive on zc0"));
  evidence.physical = true;
  EXPECT_TRUE(gives(Verdict::certified, "CERTIFIED: zero-copy receive on zc0, queue 3"));
}

TEST_F(Judging, OneCopiedByteInAnyStageIsCopied) {
  for (const char* name : {"zcrx-bulk", "zcrx-flows", "zcrx-requests", "zcrx-churn"}) {
    evidence = zcrx_sample().evidence;
    traffic(name).zcrx->copied_bytes = 1;
    EXPECT_TRUE(gives(Verdict::copied, name + std::string(": the kernel copied 1 of")));
  }
}

TEST_F(Judging, WithoutTheProbeAZeroFromTheKernelProvesNothing) {
  lose_the_probe();
  ASSERT_EQ(traffic("zcrx-bulk").zcrx->kernel_copied_bytes, 0U);
  EXPECT_TRUE(gives(Verdict::inconclusive, "refused with EPERM"));
}

TEST_F(Judging, WithoutTheProbeACopyCanStillBeProved) {
  lose_the_probe();
  traffic("zcrx-flows").zcrx->kernel_copied_bytes = 4096;
  EXPECT_TRUE(gives(Verdict::copied, "copied 4096"));
  traffic("zcrx-flows").zcrx->kernel_copied_bytes.reset();
  traffic("zcrx-flows").queues = {{1, 10, 5000}};
  EXPECT_TRUE(gives(Verdict::copied, "other queues than 3"));
}

TEST_F(Judging, AProbeThatMissedAnyOfTheControlProvesNothing) {
  *traffic("control").zcrx->copied_bytes -= 1;
  EXPECT_TRUE(gives(Verdict::inconclusive, "proves nothing"));
  traffic("control").zcrx->copied_bytes = 0;
  EXPECT_TRUE(gives(Verdict::inconclusive, "proves nothing"));
}

TEST_F(Judging, SoDoesOneThatMissedTheLinearPartOrHadNoChanceToSeeIt) {
  traffic("control-linear").zcrx->copied_bytes = 0;
  EXPECT_TRUE(
      gives(Verdict::inconclusive, "the control-linear run copied 1000 bytes and the probe saw 0"));
  step("control-linear") = {"control-linear", StepStatus::warning, "setsockopt: EPERM"};
  EXPECT_TRUE(gives(Verdict::inconclusive, "control-linear could not run: setsockopt: EPERM"));
}

TEST_F(Judging, AnUnboundQueueOrAContradictionIsInconclusive) {
  traffic("zcrx-churn").zcrx->queue_bound = false;
  EXPECT_TRUE(gives(Verdict::inconclusive, "zcrx-churn: the kernel did not show the queue"));
  traffic("zcrx-bulk").queues = {{0, 10, 5000}};
  EXPECT_TRUE(gives(Verdict::inconclusive, "zcrx-bulk: no copy was seen, yet"));
  traffic("zcrx-flows").zcrx.reset();
  EXPECT_TRUE(gives(Verdict::inconclusive, "zcrx-flows: the probe could not be read"));
}

TEST_F(Judging, AMissingByteFailsEvenIfNothingWasCopied) {
  traffic("zcrx-bulk").inbound_verified -= 1;
  EXPECT_TRUE(gives(Verdict::failed, "zcrx-bulk: not every byte"));
}

TEST_F(Judging, NoStageCanBeLeftOut) {
  const Evidence whole = evidence;
  for (const Stage& missing : whole.stages) {
    if (missing.name == "setup" || missing.name == "revert") continue;
    evidence = whole;
    std::erase_if(evidence.stages, [&](const Stage& one) { return one.name == missing.name; });
    EXPECT_TRUE(gives(Verdict::failed, missing.name + ": the stage did not run"));
  }
  evidence = whole;
  step("control").traffic.reset();
  EXPECT_TRUE(gives(Verdict::failed, "control: the stage did not run"));
}

TEST_F(Judging, AFailedRevertOrAnInterruptionFails) {
  step("revert") = {"revert", StepStatus::failed, "the queue is still bound"};
  EXPECT_TRUE(gives(Verdict::failed, "revert: the queue is still bound"));
  evidence.finished = false;
  EXPECT_TRUE(gives(Verdict::failed, "interrupted"));
  EXPECT_TRUE(gives(Verdict::failed, "revert: the queue is still bound"));
}

TEST_F(Judging, AVirtualDeviceIsBlockedUnlessAllowed) {
  evidence.allow_virtual = false;
  EXPECT_TRUE(gives(Verdict::blocked, "zc0 is not a physical device"));
}

TEST_F(Judging, TheDefaultProfileSaysWhetherSendZcCopied) {
  evidence = default_sample().evidence;
  EXPECT_TRUE(gives(Verdict::certified, "where SEND_ZC copies"));
  traffic("default-send").transport->send_zc_copied = 0;
  EXPECT_EQ(judge(evidence).features.back().proof, FeatureProof::zero_copy);
  traffic("default-send").transport->send_zc_copied.reset();
  EXPECT_EQ(judge(evidence).features.back().proof, FeatureProof::proved);
  traffic("default-send").transport->send_zc_notifications = 0;
  EXPECT_TRUE(gives(Verdict::inconclusive, "send-zc was not proved"));
}

TEST_F(Judging, TheDefaultProfileNeedsEachFeatureInUseOrExcluded) {
  evidence = default_sample().evidence;
  traffic("default-churn").transport->buffer_ring = false;
  EXPECT_TRUE(gives(Verdict::inconclusive, "buffer-ring was not proved"));
  evidence.excluded_features = {"buffer-ring"};
  EXPECT_TRUE(gives(Verdict::certified, "without buffer-ring"));
  for (Stage& one : evidence.stages) {
    if (one.traffic)
      one.traffic->transport->bundle_buffers = one.traffic->transport->bundle_completions;
  }
  EXPECT_TRUE(gives(Verdict::inconclusive, "recv-bundle was not proved"));
}

TEST(CertificateFile, VersionOneOpensWholeAndStillPasses) {
  for (const char* name : {"zcrx-v1.json", "default-v1.json"}) {
    const Certificate certificate = parse_certificate(sample_text(name)).value();
    const Json written = Json::parse(certificate_json(certificate)).flatten();
    const Json saved = Json::parse(sample_text(name)).flatten();
    for (const auto& [place, value] : saved.items()) EXPECT_EQ(written.at(place), value) << place;
    EXPECT_TRUE(check_certificate(certificate, certificate.fingerprint).holds);
  }
}

TEST(CertificateFile, VersionTwoReadsBackAsItWasWritten) {
  EXPECT_EQ(certificate_json(zcrx_sample()), sample_text("zcrx-v2.json"));
}

TEST(CertificateFile, AFaultIsNamedWithItsLine) {
  const auto fault = [](std::string_view from, std::string_view to) {
    std::string text = sample_text("zcrx-v1.json");
    return parse_certificate(text.replace(text.find(from), from.size(), to)).error();
  };
  EXPECT_EQ(fault("\"certified\"", "\"certifed\""),
            "line 2: verdict: unknown value \"certifed\"; did you mean \"certified\"? (the values "
            "are certified, copied, inconclusive, blocked, failed)");
  EXPECT_TRUE(fault("\"schemaVersion\": 1", "\"schemaVersion\": 3").contains("upgrade"));
  EXPECT_TRUE(fault("\"certify\"", "\"doctor\"").contains("not the certificate.json"));
  EXPECT_TRUE(fault("\"queueBound\"", "\"bound\"").contains("\"queueBound\" is missing"));
}

class Matching : public testing::Test {
 protected:
  [[nodiscard]] Fingerprint host() const { return fingerprint_of("web-1", kernel, nic, {3}); }
  [[nodiscard]] std::string objection() const {
    const ClaimCheck check = check_certificate(certificate, host());
    return check.holds ? "" : check.evidence;
  }
  void SetUp() override {
    certificate.fingerprint = host();
    certificate.reverted_fingerprint.reset();
  }

  KernelNames kernel{"7.3.8", "#1 SMP"};
  NicFacts nic = fixtures::ready_host().nic;
  Certificate certificate = zcrx_sample();
};

TEST_F(Matching, SaysEachThingThatChanged) {
  EXPECT_EQ(objection(), "");
  kernel.release = "7.3.9";
  nic.driver->firmware = "232.0.1.0";
  nic.rss->back() = 3;
  nic.rules->pop_back();
  EXPECT_EQ(objection(),
            R"(the host no longer matches the certificate: kernel was "7.3.8" and is "7.3.9"; )"
            R"(firmware was "231.0.153.0" and is "232.0.1.0"; rssQueues was "0-2" and is "0-3"; )"
            R"(steering was "tcp4, tcp6" and is "tcp4")");
}

TEST_F(Matching, AServicesOwnPortStillMatches) {
  for (SteeringRule& rule : *nic.rules) rule.port = 443;
  EXPECT_EQ(objection(), "");
}

TEST_F(Matching, AcceptsTheStateAfterTheRunsOwnRevertButNoMixture) {
  nic.rings->header_split = false;
  nic.rules->clear();
  EXPECT_NE(objection(), "");
  certificate.reverted_fingerprint = host();
  EXPECT_EQ(objection(), "");
  nic.rings->header_split = true;
  EXPECT_NE(objection(), "");
}

TEST_F(Matching, AnEditedVerdictOrAnEmptyFingerprintDoesNotHold) {
  certificate.fingerprint.clear();
  EXPECT_TRUE(objection().contains("kernel is not in the certificate"));
  certificate.evidence.finished = false;
  EXPECT_EQ(objection(), "the file says certified, but its evidence gives failed");
  certificate.judgement.verdict = Verdict::failed;
  EXPECT_TRUE(objection().starts_with("the certificate is not a pass"));
}

TEST(Placing, FollowsTheNicsRuleUnlessToldOtherwise) {
  NicFacts nic = fixtures::ready_host().nic;
  nic.rules->insert(nic.rules->begin(), {7, FlowType::tcp4, 22, true, 0});
  const auto placed = [&](const Request& request) {
    const Lane placement = place(request, nic).back();
    return std::pair(placement.rx_queue.value_or(99), int{placement.port});
  };
  const Result<Token> none = failure("token", 0);
  EXPECT_EQ(placed({.token = none}), std::pair(3U, 5000));
  EXPECT_EQ(placed({.token = none, .ports = {80}}), std::pair(3U, 80));
  EXPECT_EQ(placed({.token = none, .rx_queues = {2}}), std::pair(2U, 9471));
  EXPECT_EQ(placed({.token = none, .rx_queues = {3, 2}}), std::pair(2U, 9472));
  EXPECT_EQ(placed({.token = none, .setup = true}), std::pair(3U, 9471));
  EXPECT_EQ(placed({.profile = Path::standard, .token = none}), std::pair(99U, 9471));
}

TEST(Preflight, PrintsNoFixThatCannotWork) {
  const auto fixes = [](const ZcrxFacts& facts) {
    std::string all;
    for (const auto& check : judge_preflight({.token = failure("token", 0)}, {.zcrx = facts}))
      all += check.fix + "\n";
    return all;
  };
  ZcrxFacts facts = fixtures::ready_host();
  facts.nic.rings->header_split = false;
  EXPECT_TRUE(fixes(facts).contains("pass --setup"));
  facts.nic.offloads->ntuple = {};
  EXPECT_FALSE(fixes(facts).contains("setup")) << fixes(facts);
  facts.nic.link = LinkFacts{.name = "veth0", .kind = "veth"};
  EXPECT_FALSE(fixes(facts).contains("setup"));
  EXPECT_TRUE(fixes(facts).contains("pass --profile default --allow-virtual"));
}

}  // namespace
}  // namespace ferrings::certify
