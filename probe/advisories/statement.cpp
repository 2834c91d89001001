#include "ferrings/probe/advisories/statement.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <tuple>

#include "ferrings/probe/advisories/vendor_build.h"

namespace ferrings {
namespace {

constexpr std::array kStatementStatuses{"not-affected", "investigating", "affected", "fixed"};

// The 52 of 6.8.0-52.53.
std::string_view build_number(std::string_view version) {
  const std::string_view rest = version.substr(version.find('-') + 1);
  return rest.substr(0, rest.find_first_not_of("0123456789"));
}

bool is_abi_name(std::string_view version) {
  return version.contains(".0-");
}

// Ubuntu counts generic builds from 1 and those of other flavours from 1000, and SUSE from 150000.
bool counted_alike(std::string_view left, std::string_view right) {
  const auto digits = [](std::string_view version) {
    return std::max<size_t>(build_number(version).size(), 3);
  };
  return digits(left) == digits(right);
}

bool matches(const VendorStatement& statement, const VendorBuild& build) {
  if (statement.branch && statement.branch != build.branch) return false;
  if (!statement.vendor.empty() && statement.vendor != build.vendor) return false;
  if (!statement.flavour.empty() && statement.flavour != build.flavour) return false;
  if (!statement.release.empty() && statement.release != build.release &&
      !build.release.starts_with(statement.release + ".")) {
    return false;
  }
  const bool counts_as_ubuntu = build.vendor == "ubuntu" || build.vendor == "debian";
  if (statement.vendor.empty()) {
    return (counts_as_ubuntu || build.vendor.empty()) && !build.abi.empty() &&
           counted_alike(statement.fixed, build.abi);
  }
  const bool any_ubuntu = build.vendor == "ubuntu" && statement.flavour.empty();
  return !any_ubuntu || statement.fixed.empty() || counted_alike(statement.fixed, build.abi);
}

auto specificity(const VendorStatement& statement) {
  return std::tuple(statement.source.empty(), statement.release.size(), !statement.flavour.empty(),
                    statement.branch.has_value());
}

}  // namespace

bool outweighs(const VendorStatement& left, const VendorStatement& right) {
  if (left.status != right.status) return left.status > right.status;
  const auto order = compare_packages(left.vendor, left.fixed, right.fixed);
  // SUSE lists each product and image with its own first kernel, though they share one line of
  // builds. Elsewhere a second fix may mean that the first fell short.
  return left.vendor == "suse" ? order < 0 : order > 0;
}

const VendorStatement* statement_for(std::span<const VendorStatement> statements,
                                     const VendorBuild& build) {
  const VendorStatement* best = nullptr;
  for (const VendorStatement& statement : statements) {
    if (!matches(statement, build)) continue;
    if (best == nullptr || specificity(statement) > specificity(*best) ||
        (specificity(statement) == specificity(*best) && outweighs(statement, *best))) {
      best = &statement;
    }
  }
  return best;
}

std::optional<bool> has_fix(const VendorBuild& build, std::string_view fixed) {
  // Debian's 6.1.0-59 is the name of a package whose version is 6.1.174-1.
  const bool by_name = build.vendor == "debian" && is_abi_name(fixed);
  std::string_view version = by_name ? build.abi : build.version;
  if (version.empty()) return std::nullopt;
  // A rebuild for an older release, such as -1~bpo13+1, sorts before the package that it copies.
  const size_t tilde = version.find('~', version.rfind('-'));
  if (!fixed.contains('~')) version = version.substr(0, tilde);

  if (fixed.starts_with(version) && fixed.size() > version.size()) {
    const std::string_view rest = fixed.substr(version.size());
    if (rest.starts_with('-')) return std::nullopt;
    // uname -r leaves out Ubuntu's upload number and SUSE's rebuild number.
    if (build.vendor == "ubuntu" && version == build.abi && rest.starts_with('.')) return true;
    if (build.vendor == "suse" && rest.rfind('.') == 0) return true;
  }
  if (compare_packages(build.vendor, version, fixed) < 0) return false;
  // CentOS Stream counts ahead of every minor release, without always having their fixes.
  if (build.vendor == "redhat" && !build.release.contains('.') && fixed.contains('_') &&
      build_number(version) != build_number(fixed)) {
    return std::nullopt;
  }
  return true;
}

std::optional<VendorStatement> statement_fixed_in(const std::string& version) {
  constexpr size_t kSuseDigits = 6;
  const auto branch = package_branch(version);
  if (!branch || !version.contains('-') || build_number(version).empty()) return std::nullopt;
  VendorStatement statement{
      .branch = branch, .status = VendorStatement::Status::fixed, .fixed = version};
  if (const VendorBuild build = identify_build({.release = version}); !build.vendor.empty()) {
    statement.vendor = build.vendor;
    statement.flavour = build.flavour;
    statement.fixed = build.vendor == "debian" ? build.abi : build.version;
    if (statement.fixed.empty()) statement.fixed = version;
    // Their releases count builds apart, so a higher number in another proves nothing.
    if (build.vendor != "ubuntu" && build.vendor != "debian") statement.release = build.release;
  } else if (build_number(version).size() == kSuseDigits) {
    statement.vendor = "suse";
    statement.release = package_release("suse", version);
  } else if (!is_abi_name(version)) {
    statement.vendor = "debian";
  }
  return statement;
}

VendorStatement read_statement(const reports::Field& field) {
  field.allow_only({"vendor", "release", "flavour", "branch", "status", "fixed", "source"});
  VendorStatement statement{.release = field.text_at("release"),
                            .flavour = field.text_at("flavour"),
                            .status = VendorStatement::Status::fixed,
                            .source = field.text_at("source")};
  if (const auto status = field.find("status")) {
    statement.status = static_cast<VendorStatement::Status>(status->choice(kStatementStatuses));
  }
  if (const auto branch = field.find("branch")) {
    statement.branch = KernelVersion::parse(branch->text());
    if (!statement.branch || statement.branch != statement.branch->series()) {
      branch->reject("expected a branch such as 6.8");
    }
  }
  std::optional<VendorStatement> implied;
  if (statement.status == VendorStatement::Status::fixed) {
    statement.fixed = field.at("fixed").text();
    const auto branch = package_branch(statement.fixed);
    if (!branch) field.at("fixed").reject("expected a package's version such as 6.8.0-52.53");
    if (statement.branch && statement.branch != branch)
      field.reject("the fix is not on this branch");
    statement.branch = branch;
    implied = statement_fixed_in(statement.fixed);
  } else if (field.find("fixed")) {
    field.at("fixed").reject("this goes only with the status \"fixed\"");
  }
  if (implied && !field.find("vendor")) {
    statement.vendor = implied->vendor;
  } else {
    const auto vendors = std::span(kKernelVendors).first(kKernelVendors.size() - 1);
    statement.vendor = vendors[field.at("vendor").choice(vendors)];
  }
  if (implied && implied->vendor == statement.vendor && statement.source.empty()) {
    statement.fixed = implied->fixed;
    if (statement.flavour.empty()) statement.flavour = implied->flavour;
    if (statement.release.empty()) statement.release = implied->release;
  }
  return statement;
}

reports::Json statement_json(const VendorStatement& statement) {
  reports::Json object = reports::Json::object();
  const auto put = [&](const char* key, const std::string& text) {
    if (!text.empty()) object[key] = text;
  };
  put("vendor", statement.vendor);
  put("release", statement.release);
  put("flavour", statement.flavour);
  if (statement.fixed.empty()) {
    if (const auto& branch = statement.branch) {
      put("branch", fmt::format("{}.{}", branch->major, branch->minor));
    }
    put("status", kStatementStatuses[static_cast<size_t>(statement.status)]);
  }
  put("fixed", statement.fixed);
  put("source", statement.source);
  return object;
}

}  // namespace ferrings
