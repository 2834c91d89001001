#include "ferrings/doctor/feeds/harvest.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "ferrings/doctor/feeds/download.h"
#include "ferrings/probe/advisories/vendor_build.h"

namespace ferrings::feeds {
namespace {

auto subject_of(const VendorStatement& statement) {
  return std::tie(statement.vendor, statement.release, statement.flavour, statement.branch);
}

void keep_weightier(std::vector<VendorStatement>& list, VendorStatement statement,
                    const std::string& id) {
  const auto same = std::ranges::find_if(list, [&](const VendorStatement& other) {
    return !other.source.empty() && subject_of(other) == subject_of(statement);
  });
  if (same != list.end()) {
    if (outweighs(statement, *same)) *same = std::move(statement);
  } else if (list.size() < kStatementsMax) {
    list.push_back(std::move(statement));
  } else {
    throw FeedError(fmt::format("more than {} statements about {}", kStatementsMax, id));
  }
}

}  // namespace

Harvest::Harvest(const AdvisoryFile& file) {
  for (const Advisory& advisory : file.advisories) wanted_.insert(advisory.id);
}

void Harvest::add(const std::string& id, VendorStatement statement) {
  constexpr size_t kNamesBytesMax = 200;
  if (!wants(id)) return;
  // Without a source, it would pass for a user's own.
  if (statement.source.empty()) throw FeedError("the record has no id");
  if (statement.source.size() + statement.release.size() + statement.flavour.size() >
      kNamesBytesMax) {
    throw FeedError(fmt::format("an id or a name is longer than {} bytes", kNamesBytesMax));
  }
  keep_weightier(statements_[id], std::move(statement), id);
}

void Harvest::add_fix(const std::string& id, VendorStatement statement, std::string_view version) {
  if (!wants(id)) return;
  version.remove_prefix(version.find(':') + 1);  // The epoch, if there is one.
  statement.branch = package_branch(version);
  if (!statement.branch) {
    throw FeedError(
        fmt::format("{}: \"{}\" is not a kernel's version", id, version.substr(0, 100)));
  }
  statement.status = VendorStatement::Status::fixed;
  statement.fixed = version;
  if (statement.release.empty()) statement.release = package_release(statement.vendor, version);
  add(id, std::move(statement));
}

void Harvest::supersede(const std::string& id, const std::string& vendor) {
  if (wants(id)) superseded_.emplace(id, vendor);
}

void Harvest::merge_into(StatementsById& known) const {
  for (auto& [id, list] : known) {
    std::erase_if(list, [&, &about = id](const VendorStatement& statement) {
      return !statement.source.empty() && superseded_.contains({about, statement.vendor});
    });
  }
  for (const auto& [id, found] : statements_) {
    std::vector<VendorStatement>& list = known[id];
    for (const VendorStatement& statement : found) keep_weightier(list, statement, id);
    std::ranges::stable_sort(list, {}, subject_of);
  }
}

}  // namespace ferrings::feeds
