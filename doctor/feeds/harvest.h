#pragma once

// The vendors' statements that an import has found so far.

#include <set>
#include <string>
#include <utility>

#include "ferrings/probe/advisories/advisories.h"

namespace ferrings::feeds {

class Harvest {
 public:
  // Keeps only what is about the advisories of `file`.
  explicit Harvest(const AdvisoryFile& file);

  [[nodiscard]] bool wants(const std::string& id) const { return wanted_.contains(id); }
  [[nodiscard]] const StatementsById& statements() const { return statements_; }

  void add(const std::string& id, VendorStatement statement);
  // The same for a package's version, which also gives the branch and, by default, the release.
  void add_fix(const std::string& id, VendorStatement statement, std::string_view version);
  // The record holds all that the vendor says about `id`, so earlier imports no longer count.
  void supersede(const std::string& id, const std::string& vendor);

  // Statements that a user wrote stay as they are.
  void merge_into(StatementsById& known) const;

 private:
  std::set<std::string> wanted_;
  std::set<std::pair<std::string, std::string>> superseded_;
  StatementsById statements_;
};

}  // namespace ferrings::feeds
