#include "ferrings/probe/capabilities.h"

#include <dirent.h>
#include <gtest/gtest.h>
#include <liburing.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "ferrings/probe/host/child.h"
#include "seccomp_filter.h"

namespace ferrings {
namespace {

using enum Feature;

Capabilities probe_all(const FeatureSet& disabled = {}) {
  return probe_capabilities(FeatureSet::all(), disabled);
}

// One letter per feature, for comparing whole results.
std::string summary(const Capabilities& found) {
  std::string letters;
  for (const FeatureResult& result : found.results) {
    letters += "?ny"[static_cast<size_t>(result.support)];
  }
  return letters;
}

// A filter binds only the thread that installs it.
Capabilities probe_filtered(uint32_t call, int code, std::optional<uint32_t> opcode = {}) {
  Capabilities found;
  std::thread([&] {
    ASSERT_TRUE(
        test::filter_system_call(call, SECCOMP_RET_ERRNO | static_cast<uint32_t>(code), opcode));
    found = probe_all();
  }).join();
  return found;
}

int open_descriptors() {
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) return -1;
  int count = 0;
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}

TEST(Names, AreThoseOfTheCLibrary) {
#ifndef __GLIBC__
  GTEST_SKIP() << "only glibc has the names to compare with";
#else
  for (int number = 1; number < 200; ++number) {
    const char* error = strerrorname_np(number);
    EXPECT_EQ(errno_name(number), error != nullptr ? error : "errno " + std::to_string(number));
    const char* signal = sigabbrev_np(number);
    EXPECT_EQ(signal_name(number),
              signal != nullptr ? std::string("SIG") + signal : "signal " + std::to_string(number));
  }
#endif
}

TEST(Features, NamesGoBothWays) {
  for (size_t index = 0; index < kFeatureCount; ++index) {
    const auto feature = static_cast<Feature>(index);
    EXPECT_EQ(feature_named(feature_name(feature)), feature);
  }
  EXPECT_EQ(feature_name(send_zc_report), "send-zc-report");
}

TEST(Features, AListIgnoresSpacesAndNamesWhatIsUnknown) {
  const auto features = parse_feature_list(" send-zc, ,cqe32,");
  ASSERT_TRUE(features);
  EXPECT_TRUE(features->contains(send_zc) && features->contains(cqe32));
  EXPECT_FALSE(features->contains(Feature::send));
  EXPECT_TRUE(parse_feature_list("sendzc").error().message().contains("\"sendzc\""));
}

// Debian 12's own kernel has all of these.
TEST(Probe, ProvesWhatLinux61Has) {
  const Capabilities found = probe_all();
  for (const Feature feature :
       {io_uring, Feature::accept, Feature::recv, Feature::send, provided_buffers, multishot_accept,
        multishot_recv, buffer_ring, send_zc, registered_send, registered_files, linked_operations,
        cqe32, coop_taskrun, defer_taskrun, sqpoll, fast_poll}) {
    EXPECT_TRUE(found.has(feature)) << feature_name(feature) << found[feature].why.message();
  }
  for (const FeatureResult& result : found.results) {
    // A kernel may lack a feature, but wrong bytes or a hang here would be the trial's own fault.
    for (const int fault : {EBADMSG, EPROTO, ETIMEDOUT}) {
      EXPECT_NE(result.why.code, fault) << result.why.message();
    }
  }
}

TEST(Probe, TriesOnlyWhatIsWantedAndWhatThatNeeds) {
  const Capabilities found = probe_capabilities({registered_send}, {});
  EXPECT_TRUE(found.has(registered_send) && found.has(send_zc) && found.has(Feature::send));
  EXPECT_EQ(found[sqpoll].support, Support::not_tested);
  EXPECT_FALSE(found[sqpoll].disabled);
}

TEST(Probe, DisablingAFeatureDisablesWhatBuildsOnIt) {
  const Capabilities found = probe_all({send_zc, buffer_ring});
  for (const Feature feature : {send_zc, registered_send, send_zc_report, recv_bundle}) {
    EXPECT_EQ(found[feature].support, Support::not_tested);
    EXPECT_TRUE(found[feature].disabled);
  }
  EXPECT_TRUE(found.has(multishot_recv));
}

TEST(Probe, MultishotReceiveNeedsEitherKindOfBuffers) {
  EXPECT_TRUE(probe_all({provided_buffers}).has(multishot_recv));
  EXPECT_TRUE(probe_all({provided_buffers, buffer_ring})[multishot_recv].disabled);
}

TEST(Probe, DisablingIoUringLooksLikeAKernelWithoutIt) {
  const Capabilities found = probe_all({io_uring});
  EXPECT_EQ(summary(found), summary(probe_filtered(SYS_io_uring_setup, ENOSYS)));
  EXPECT_EQ(found[io_uring].why.code, ENOSYS);
}

TEST(Probe, NamesTheRefusedCallAndTestsNothingElse) {
  for (const auto& [number, name] : {std::pair<uint32_t, const char*>{SYS_io_uring_setup, "setup"},
                                     {SYS_io_uring_enter, "enter"},
                                     {SYS_io_uring_register, "register"}}) {
    for (const int code : {EPERM, ENOSYS, EACCES, EOPNOTSUPP, EINVAL, ENOMEM}) {
      const Capabilities found = probe_filtered(number, code);
      EXPECT_EQ(summary(found), "n" + std::string(kFeatureCount - 1, '?'));
      EXPECT_EQ(found[io_uring].why.code, code);
      EXPECT_EQ(found[io_uring].why.step, std::string("io_uring_") + name);
    }
  }
}

TEST(Probe, BrokenBufferRingsLeaveTheRestWorking) {
  const Capabilities found =
      probe_filtered(SYS_io_uring_register, EINVAL, IORING_REGISTER_PBUF_RING);
  EXPECT_EQ(found[buffer_ring].support, Support::no);
  EXPECT_EQ(found[buffer_ring].why.code, EINVAL);
  EXPECT_EQ(found[recv_bundle].support, Support::not_tested);
  EXPECT_TRUE(found.has(multishot_recv) && found.has(multishot_accept) && found.has(send_zc));
}

// The control for every trial: a registration that claims success and does nothing is caught.
TEST(Probe, ARegistrationThatOnlyClaimsSuccessProvesNothing) {
  for (const auto& [feature, opcode] :
       {std::pair<Feature, uint32_t>{buffer_ring, IORING_REGISTER_PBUF_RING},
        {registered_files, IORING_REGISTER_FILES},
        {registered_send, IORING_REGISTER_BUFFERS_UPDATE},
        {napi_busy_poll, 27},
        {zcrx, 32}}) {
    EXPECT_EQ(probe_filtered(SYS_io_uring_register, 0, opcode)[feature].support, Support::no)
        << feature_name(feature);
  }
}

TEST(Probe, WithoutLoopbackFeaturesAreNotTested) {
  const Capabilities found = probe_filtered(SYS_connect, ENETUNREACH);
  EXPECT_EQ(summary(found), "y" + std::string(kFeatureCount - 1, '?'));
  EXPECT_EQ(found[Feature::recv].why.code, ENETUNREACH);
}

TEST(Probe, LeavesNoDescriptorAndAgreesWithItselfUnderSignals) {
  const std::string expected = summary(probe_all());
  const int before = open_descriptors();
  struct sigaction interrupt{};
  interrupt.sa_handler = [](int) {};
  sigaction(SIGALRM, &interrupt, nullptr);
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  for (int round = 0; round < 20; ++round) EXPECT_EQ(summary(probe_all()), expected);
  const itimerval never{};
  setitimer(ITIMER_REAL, &never, nullptr);
  EXPECT_EQ(open_descriptors(), before);
}

std::string probe_within_tight_limits() {
  constexpr uid_t kUserOfItsOwn = 64321;  // Locked memory is summed over a user's processes.
  const rlimit descriptors{64, 64};
  const rlimit memlock{65536, 65536};
  setrlimit(RLIMIT_NOFILE, &descriptors);
  setrlimit(RLIMIT_MEMLOCK, &memlock);
  if (getuid() == 0 && setuid(kUserOfItsOwn) != 0) return "setuid failed";
  const Capabilities found =
      probe_capabilities({multishot_recv, coop_taskrun, registered_send}, {});
  for (const Feature feature : {multishot_recv, coop_taskrun, registered_send}) {
    if (!found.has(feature)) return found[feature].why.message();
  }
  return "works";
}

TEST(Probe, WorksUnprivilegedWithinTightLimits) {
  const auto outcome = run_in_child(probe_within_tight_limits, std::chrono::seconds(60));
  EXPECT_EQ(outcome.output.value_or("no answer"), "works");
}

}  // namespace
}  // namespace ferrings
