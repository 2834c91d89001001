#include "ferrings/doctor/feeds/import.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "ferrings/doctor/feeds/pruned_json.h"
#include "ferrings/doctor/feeds/readers.h"
#include "ferrings/probe/advisories/vendor_build.h"
#include "ferrings/reports/text.h"

namespace ferrings::feeds {
namespace {

enum class Found : uint8_t { nothing, kernel_record, vendor_record };

// The CVE in a name such as UBUNTU-CVE-2025-40046.json or cve-2025-40046.json. Otherwise empty.
std::string cve_in_name(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  if (name.starts_with("UBUNTU-")) name.remove_prefix(sizeof "UBUNTU-" - 1);
  if (!(name.starts_with("CVE-") || name.starts_with("cve-")) || !name.ends_with(".json"))
    return {};
  name = name.substr(3, name.size() - sizeof "CVE.json" + 1);
  return name.find_first_not_of("-0123456789") == std::string_view::npos ? "CVE" + std::string(name)
                                                                         : "";
}

bool is_cve_record(std::string_view start) {
  return start.contains("\"cveMetadata\"") ||
         (start.contains("\"containers\"") && start.contains("\"cna\""));
}

CveRecord read_cve_record(Document& document, const std::string& root) {
  std::string bytes(document.block());
  while (bytes.size() <= reports::kFileBytesMax && document.read_block()) {
    document.note_token();
    bytes += document.block();
  }
  auto record = parse_cve_record(bytes);
  if (!record) throw FeedError(record.error());
  // The kernel's repository moves a rejected record without changing it.
  const std::string inside = "/" + document.name().substr(root.size());
  record->rejected |= inside.contains("/rejected/");
  return std::move(*record);
}

bool read_vendor_record(Document& document, Harvest& harvest) {
  const std::string_view start = reports::without_byte_order_mark(document.block());
  if (reports::trimmed(start).starts_with('<')) return read_amazon_updateinfo(document, harvest);
  // A vendor's archive holds gigabytes about other CVEs.
  if (const std::string id = cve_in_name(document.name()); !id.empty() && !harvest.wants(id)) {
    return true;
  }
  const reports::Json record = read_pruned_json(document, harvest);
  return read_debian_tracker(record, harvest) || read_debian_entry(record, harvest) ||
         read_csaf(record, harvest) || read_ubuntu_osv(record, harvest);
}

struct Reading {
  Harvest harvest;
  std::vector<CveRecord> records;
  std::vector<std::string> vendor_paths;
  std::vector<std::string> notes;
};

void read_path(const std::string& path, Reading& reading) {
  std::map<Found, size_t> counts;
  for_each_document(path, [&](Document& document) {
    if (!is_cve_record(document.block())) {
      ++counts[read_vendor_record(document, reading.harvest) ? Found::vendor_record
                                                             : Found::nothing];
      return;
    }
    ++counts[Found::kernel_record];
    CveRecord record = read_cve_record(document, path);
    if (record.concerns_us() || reading.harvest.wants(record.id)) {
      reading.records.push_back(std::move(record));
    }
  });
  if (counts[Found::vendor_record] != 0) {
    reading.vendor_paths.push_back(path);
  } else if (counts[Found::kernel_record] == 0) {
    throw FeedError(path +
                    ": found no CVE record, UBUNTU-CVE record in OSV, Red Hat or SUSE CSAF, "
                    "Debian tracker JSON or Amazon updateinfo.xml");
  }
  if (counts[Found::nothing] != 0) {
    reading.notes.push_back(
        fmt::format("{}: files in other formats skipped: {}", path, counts[Found::nothing]));
  }
}

// The first reading kept nothing about the advisories that the kernel's records have since added.
Harvest read_again(const std::vector<std::string>& paths, const AdvisoryFile& file) {
  Harvest harvest(file);
  for (const std::string& path : paths) {
    std::error_code error;
    if (std::filesystem::is_other(path, error)) {
      throw FeedError(path + ": a pipe cannot be read twice; import the kernel's records first");
    }
    for_each_document(path, [&](Document& document) {
      if (!is_cve_record(document.block())) read_vendor_record(document, harvest);
    });
  }
  return harvest;
}

std::map<std::string, size_t> count_advisories_by_vendor(const StatementsById& statements) {
  std::map<std::string, size_t> counts;
  for (const auto& [id, list] : statements) {
    std::set<std::string> vendors;
    for (const VendorStatement& statement : list) {
      if (!statement.source.empty()) vendors.insert(statement.vendor);
    }
    for (const std::string& vendor : vendors) ++counts[vendor];
  }
  return counts;
}

void note_harvest(const Harvest& harvest, Import& result) {
  for (const auto& [vendor, count] : count_advisories_by_vendor(harvest.statements())) {
    result.notes.push_back(fmt::format("{}: statements about {} of {} advisories",
                                       vendor_title(vendor), count, result.file.advisories.size()));
  }
  if (harvest.statements().empty()) {
    result.notes.emplace_back("the vendors' records say nothing about any advisory on the list");
  }
}

void drop_unchanged_built_ins(AdvisoryFile& file, const AdvisoryFile& own) {
  std::erase_if(file.advisories, [&](const Advisory& advisory) {
    return std::ranges::count(own.advisories, advisory.id, &Advisory::id) == 0 &&
           std::ranges::count(built_in_advisories().advisories, advisory) != 0;
  });
}

// The user's own words, and then the count, in place of an earlier import's.
std::string coverage_of(const AdvisoryFile& file, std::string_view earlier) {
  constexpr std::string_view kLead = "Imported: ";
  std::string own(earlier);
  for (size_t start = 0; (start = own.find(kLead, start)) != std::string::npos; ++start) {
    const std::string sentence = own.substr(start, own.find('.', start) - start);
    if (sentence.ends_with(" added or changed") || sentence.contains("'s word on ")) {
      own.erase(start, sentence.size() + 1);
    }
  }
  own = std::string(reports::trimmed(own));
  std::vector<std::string> parts;
  if (!file.advisories.empty())
    parts.push_back(fmt::format("{} added or changed", file.advisories.size()));
  for (const auto& [vendor, count] : count_advisories_by_vendor(file.statements)) {
    parts.push_back(fmt::format("{}'s word on {}", vendor_title(vendor), count));
  }
  if (parts.empty()) return own;
  return fmt::format("{}{}{}{}.", own, own.empty() ? "" : " ", kLead, reports::joined(parts, ", "));
}

Import import_or_throw(std::span<const std::string> paths, const AdvisoryFile& own,
                       const std::string& today) {
  const AdvisoryFile base = with_built_in_advisories(own);
  Reading reading{Harvest(base)};
  for (const std::string& path : paths) read_path(path, reading);
  Import result = import_advisories(base, std::move(reading.records), today);
  result.notes.insert(result.notes.begin(), reading.notes.begin(), reading.notes.end());
  if (!reading.vendor_paths.empty()) {
    const auto is_new = [&](const Advisory& advisory) {
      return !reading.harvest.wants(advisory.id);
    };
    if (std::ranges::any_of(result.file.advisories, is_new)) {
      reading.harvest = read_again(reading.vendor_paths, result.file);
    }
    reading.harvest.merge_into(result.file.statements);
    note_harvest(reading.harvest, result);
  }
  for (const std::string& id : result.file.withdrawn) result.file.statements.erase(id);
  drop_unchanged_built_ins(result.file, own);
  result.file.coverage = coverage_of(result.file, own.coverage);
  // Servers refuse to start with a file that they cannot read.
  if (const auto again = parse_advisory_file(advisory_file_text(result.file)); !again) {
    throw FeedError("the result would be beyond an advisory file's limits: " + again.error());
  }
  return result;
}

}  // namespace

reports::Parsed<Import> import_feeds(std::span<const std::string> paths, const AdvisoryFile& own,
                                     const std::string& today) {
  try {
    return import_or_throw(paths, own, today);
  } catch (const FeedError& error) {
    return std::unexpected(error.what());
  }
}

}  // namespace ferrings::feeds
