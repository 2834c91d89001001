#pragma once

// What `doctor` and `fleet` share: the options that make a gate, and those that choose reports.

#include <functional>

#include "ferrings/doctor/cli/common.h"

namespace ferrings::cli {

std::vector<Option> gate_options();
// Its gate is absent when nothing asks for one. It borrows `advisories`.
doctor::Rules chosen_rules(const Arguments& arguments, const AdvisoryFile& advisories);

std::vector<Option> report_options(const std::vector<std::string>& formats);

// Where each format goes: --format to --output, and each --write FORMAT=FILE.
class ReportTargets {
 public:
  // A bad choice ends the command here, before any work.
  ReportTargets(const Arguments& arguments, const std::vector<std::string>& formats);

  // Writes all that it can, and then fails if one could not be written.
  void write(
      const std::function<std::string(const std::string& format, bool colour)>& render) const;

 private:
  struct Target {
    std::string format;
    std::optional<std::string> file;
    bool colour = false;
  };

  std::vector<Target> targets_;
};

}  // namespace ferrings::cli
