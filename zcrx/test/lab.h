#pragma once

// The software NIC of a ci/lab guest, as plug_nic leaves it.

#include <gtest/gtest.h>

#include <sys/wait.h>
#include "ferrings/probe/kernel/file.h"
#include "ferrings/probe/kernel/ring.h"
#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/links.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/probe/nic/test/fixtures.h"
#include "ferrings/zcrx/gather.h"
#include "ferrings/zcrx/journal.h"
#include "ferrings/zcrx/nic_settings.h"
#include "ferrings/zcrx/setup.h"

#define ASSERT_OK(result)                                \
  do {                                                   \
    const auto& asserted = (result);                     \
    ASSERT_TRUE(asserted) << asserted.error().message(); \
  } while (false)

namespace ferrings::fixtures {

inline constexpr const char* kNic = "zc0";
inline constexpr uint16_t kPort = 5000;
inline constexpr uint32_t kQueue = 3;

inline const Capabilities& lab_capabilities() {
  static const Capabilities capabilities = probe_capabilities(FeatureSet::all(), {});
  return capabilities;
}

// Everything that the NIC says about its settings.
inline std::string nic_state() {
  return zcrx_probe_json_text({.nic = read_nic_facts(kNic)}, {});
}

inline bool is_the_labs_nic() {
  const NicFacts nic = read_nic_facts(kNic);
  return nic.driver && nic.driver->firmware == "zcnic";
}

// Each test starts from the factory settings, and has to leave them behind.
class LabTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(is_the_labs_nic()) << "this runs only in a guest of ci/lab";
    for (int i = 0; i < 500 && read_nic_facts(kNic).link->operstate != "up"; ++i) usleep(10'000);
    factory_state_ = nic_state();
  }

  void TearDown() override {
    if (factory_state_.empty()) return;
    ASSERT_OK(revert_nic_setup(kNic));
    expect_factory_state();
  }

  void expect_factory_state() const {
    EXPECT_EQ(nic_state(), factory_state_);
    EXPECT_FALSE(std::filesystem::exists(default_journal_path(kNic)));
  }

 private:
  std::string factory_state_;
};

// Writes a file of /proc or /sys, for as long as this lives.
class KernelSetting {
 public:
  KernelSetting(std::string path, const std::string& value)
      : path_(std::move(path)), old_(read_setting(path_).value_or("")) {
    EXPECT_TRUE(std::ofstream(path_) << value << std::flush) << path_;
  }
  ~KernelSetting() { std::ofstream(path_) << old_; }

 private:
  std::string path_;
  std::string old_;
};

class DriverParameter : KernelSetting {
 public:
  explicit DriverParameter(const std::string& name, int value = 1)
      : KernelSetting("/sys/module/zcnic/parameters/" + name, std::to_string(value)) {}
};

inline Result<SetupPlan> set_up(const SetupObserver& observer = {}) {
  return apply_nic_setup({kNic, {kPort}}, {}, observer);
}

// Calls `interrupt` after that many changes.
inline SetupObserver after_step(int step, const std::function<Result<>()>& interrupt) {
  return {.on_change = [=](const NicChange&) mutable {
    return --step == 0 ? interrupt() : Result<>{};
  }};
}

// Runs a set-up in a child that sends itself `signal`, and returns the signal that ended it.
inline int signalled_set_up(int step, int signal) {
  const pid_t child = fork();
  if (child == 0) {
    std::signal(signal, SIG_DFL);
    const auto plan = set_up(after_step(step, [=] { return kill(getpid(), signal), Result<>{}; }));
    _exit(plan ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

inline ZcrxFacts probe_actively(uint32_t queue = kQueue) {
  return gather_zcrx_facts({.interface = kNic, .rx_queue = queue, .active = true, .area_bytes = 1},
                           lab_capabilities(), {});
}

// Keeps the queue bound.
struct Binding {
  explicit Binding(uint32_t queue = kQueue)
      : registration(register_zcrx(std::bind_front(&Ring::register_resource, &ring),
                                   {.interface_index = read_link(kNic).value().index,
                                    .rx_queue = queue,
                                    .area_bytes = 16 << 20})
                         .value()) {}

  Ring ring = Ring::create(8, kZcrxRingFlags).value();
  ZcrxRegistration registration;
};

}  // namespace ferrings::fixtures
