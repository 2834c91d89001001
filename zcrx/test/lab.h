#pragma once

// The software NIC of a ci/lab guest, as plug_nic leaves it.

#include <gtest/gtest.h>

#include "ferrings/probe/nic/json.h"
#include "ferrings/probe/nic/nic.h"
#include "ferrings/probe/nic/test/fixtures.h"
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

// Each test starts from the factory settings, and has to leave them behind.
class LabTest : public testing::Test {
 protected:
  void SetUp() override {
    const NicFacts nic = read_nic_facts(kNic);
    ASSERT_TRUE(nic.driver && nic.driver->name == "zcnic") << "this runs only in a guest of ci/lab";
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

// Sets a parameter of the driver for as long as this lives.
class DriverParameter {
 public:
  explicit DriverParameter(const std::string& name, int value = 1)
      : path_("/sys/module/zcnic/parameters/" + name) {
    EXPECT_TRUE(std::ofstream(path_) << value << std::flush);
  }
  ~DriverParameter() { std::ofstream(path_) << "0"; }

 private:
  std::string path_;
};

}  // namespace ferrings::fixtures
