// Both vendors write a product's id as PRODUCT:PACKAGE, where the package has a version if it is a
// fix.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "ferrings/doctor/feeds/pruned_json.h"
#include "ferrings/doctor/feeds/readers.h"
#include "ferrings/probe/advisories/vendor_build.h"

namespace ferrings::feeds {
namespace {

using reports::Json;
using std::string_view;
using StatementStatus = VendorStatement::Status;
using PurlsById = std::map<std::string, std::string, std::less<>>;

constexpr std::array<std::pair<const char*, StatementStatus>, 6> kProductStatuses{{
    {"fixed", StatementStatus::fixed},
    {"first_fixed", StatementStatus::fixed},
    {"recommended", StatementStatus::fixed},
    {"known_affected", StatementStatus::affected},
    {"known_not_affected", StatementStatus::not_affected},
    {"under_investigation", StatementStatus::investigating},
}};

struct Rpm {
  std::string name;
  std::string version;  // With its release. Empty if all versions are meant.
};

string_view digits_at(string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789"));
}

// From "kernel-rt-0:5.14.0-427.el9.x86_64", "kernel/kernel-rt" or "kernel.src".
Rpm rpm_named(string_view text) {
  text.remove_prefix(text.rfind('/') + 1);
  for (const string_view machine :
       {".src", ".nosrc", ".noarch", ".x86_64", ".aarch64", ".ppc64le", ".s390x"}) {
    if (text.ends_with(machine)) text.remove_suffix(machine.size());
  }
  for (size_t dash = text.find('-'); dash != string_view::npos; dash = text.find('-', dash + 1)) {
    const string_view rest = text.substr(dash + 1);
    const string_view number = digits_at(rest);
    if (!number.empty() && rest.find_first_of(".:") == number.size()) {
      return {std::string(text.substr(0, dash)), std::string(rest)};
    }
  }
  return {std::string(text)};
}

Rpm rpm_of_component(string_view component, const PurlsById& purls) {
  Rpm rpm = rpm_named(component);
  const auto found = purls.find(component);
  if (!rpm.version.empty() || found == purls.end()) return rpm;
  const string_view purl = string_view(found->second).substr(0, found->second.find('?'));
  if (purl.contains('@')) rpm.version = purl.substr(purl.find('@') + 1);
  return rpm;
}

void collect_purls(const Json& branch, PurlsById& purls) {
  const Json& product = object_in(branch, "product");
  std::string purl = text_in(object_in(product, "product_identification_helper"), "purl");
  if (purl.contains("/kernel")) purls[text_in(product, "product_id")] = std::move(purl);
  for (const Json& child : list_in(branch, "branches")) collect_purls(child, purls);
}

// "9" or "9.4" from the start of "9", "9.4.z.eus" or "7-els".
std::string release_at(string_view text) {
  const string_view major = digits_at(text);
  const string_view rest = text.substr(major.size());
  const string_view minor = rest.starts_with('.') ? digits_at(rest.substr(1)) : "";
  return major.empty() || minor.empty() ? std::string(major) : fmt::format("{}.{}", major, minor);
}

std::string red_hat_release(string_view product) {
  for (const string_view prefix : {"rhel-", "red_hat_enterprise_linux_"}) {
    if (product.starts_with(prefix)) return release_at(product.substr(prefix.size()));
  }
  return {};
}

// Later minor releases inherit the fixes of this stream, but not those of extended support.
bool is_main_stream(string_view product) {
  if (product.contains(".MAIN") || product.ends_with(".GA")) return true;
  const std::string plain = "rhel-" + red_hat_release(product);
  return product == plain || product == plain + ".0" || product == plain + ".z" ||
         product == plain + ".0.z";
}

void read_red_hat_product(const std::string& id, string_view product_id, VendorStatement statement,
                          const PurlsById& purls, Harvest& harvest) {
  const string_view product = product_id.substr(0, product_id.find(':'));
  // A repository may come between them, as in rhel-9.7.z::baseos:kernel/kernel-0:5.14.0-611.el9_7.
  const Rpm rpm = rpm_of_component(product_id.substr(product_id.find(":kernel") + 1), purls);
  if (rpm.name != "kernel" && rpm.name != "kernel-rt") return;
  statement.flavour = rpm.name == "kernel" ? "default" : "rt";
  if (statement.status != StatementStatus::fixed) {
    // With a version, it is about one build that an advisory ships, and not about the stream.
    statement.release = rpm.version.empty() ? red_hat_release(product) : "";
    if (!statement.release.empty()) harvest.add(id, statement);
    return;
  }
  const std::string release = package_release("redhat", rpm.version);
  if (release.empty()) return;
  const bool main = is_main_stream(product);
  if (release.contains('.') || main) harvest.add_fix(id, statement, rpm.version);
  statement.release = digits_at(release);
  if (main) harvest.add_fix(id, statement, rpm.version);
}

// "15.6" for "SUSE Linux Enterprise Server 15 SP6-LTSS" and for "openSUSE Leap 15.6".
std::string suse_product_release(string_view product) {
  const bool enterprise =
      product.starts_with("SUSE Linux Enterprise ") && !product.contains("Micro");
  const size_t at = product.find_first_of("0123456789");
  if ((!enterprise && !product.starts_with("openSUSE Leap 1")) || at == string_view::npos)
    return {};
  const std::string release = release_at(product.substr(at));
  const string_view rest = product.substr(at + release.size());
  if (rest.starts_with(" SP")) return fmt::format("{}.{}", release, digits_at(rest.substr(3)));
  return release.contains('.') ? release : release + ".0";
}

void read_suse_product(const std::string& id, string_view product_id, VendorStatement statement,
                       const PurlsById& purls, Harvest& harvest) {
  constexpr auto kKernels =
      std::to_array<string_view>({"kernel-default", "kernel-azure", "kernel-rt", "kernel-64kb",
                                  "kernel-kvmsmall", "kernel-preempt"});
  // The name of a container has colons of its own.
  const string_view product = product_id.substr(0, product_id.rfind(':'));
  const Rpm rpm = rpm_of_component(product_id.substr(product_id.rfind(':') + 1), purls);
  if (std::ranges::count(kKernels, rpm.name) == 0 || product.contains("Tumbleweed")) return;
  statement.flavour = rpm.name.substr(rpm.name.find('-') + 1);
  if (statement.status == StatementStatus::fixed) {
    if (!rpm.version.empty()) harvest.add_fix(id, statement, rpm.version);
    return;
  }
  statement.release = suse_product_release(product);
  if (!statement.release.empty()) harvest.add(id, statement);
}

}  // namespace

bool names_kernel_package(std::string_view product_id) {
  constexpr std::array kParts{"-debug", "-devel", "-modules", "-core", "-tools", "-livepatch"};
  const size_t at = product_id.rfind("kernel");
  return at != string_view::npos && std::ranges::none_of(kParts, [&](const char* part) {
           return product_id.substr(at).contains(part);
         });
}

bool read_csaf(const Json& record, Harvest& harvest) {
  if (!record.contains("document") || !record["document"].is_object()) return false;
  const Json& document = record["document"];
  const Json& publisher = object_in(document, "publisher");
  const std::string who = text_in(publisher, "name") + " " + text_in(publisher, "namespace");
  const bool red_hat = who.starts_with("Red Hat") || who.contains("redhat.com");
  if (!red_hat && !who.starts_with("SUSE") && !who.contains("suse.com")) return false;
  VendorStatement statement{.vendor = red_hat ? "redhat" : "suse",
                            .source = text_in(object_in(document, "tracking"), "id")};
  const bool vex =
      text_in(document, "category") == "csaf_vex" && statement.source.starts_with("CVE-");
  if (vex) statement.source = "VEX for " + statement.source;
  PurlsById purls;
  collect_purls(object_in(record, "product_tree"), purls);

  const auto read_product = red_hat ? read_red_hat_product : read_suse_product;
  for (const Json& vulnerability : list_in(record, "vulnerabilities")) {
    const std::string id = text_in(vulnerability, "cve");
    if (!harvest.wants(id)) continue;
    if (vex) harvest.supersede(id, statement.vendor);
    for (const auto& [key, status] : kProductStatuses) {
      statement.status = status;
      for (const Json& product : list_in(object_in(vulnerability, "product_status"), key)) {
        if (!product.is_string()) throw FeedError(fmt::format("\"{}\": expected product ids", key));
        read_product(id, product.get_ref<const std::string&>(), statement, purls, harvest);
      }
    }
  }
  return true;
}

}  // namespace ferrings::feeds
