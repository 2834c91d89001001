#include "ferrings/probe/advisories/import.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

namespace ferrings {
namespace {

using reports::Field;

std::vector<Field> items_at(const Field& parent, std::string_view key) {
  const auto list = parent.find(key);
  return list ? list->items() : std::vector<Field>();
}

// The entry whose default is "affected" holds the mainline's story and the stable fixes. The other
// has commit hashes, and ranges for stable branches that took the bug. `cpeApplicability` is left
// alone: its ranges overlap, and would flag fixed releases.
void read_versions(const Field& entry, ReleaseHistory& history) {
  const bool mainline = entry.text_at("defaultStatus") == "affected";
  for (const Field& item : items_at(entry, "versions")) {
    const std::string type = item.text_at("versionType");
    const auto version = KernelVersion::parse(item.text_at("version"));
    if (type == "git" || !version) continue;
    const std::string status = item.text_at("status");
    const std::string up_to = item.text_at("lessThanOrEqual");
    const auto below = KernelVersion::parse(item.text_at("lessThan"));
    if (status == "affected" && mainline && !below && up_to.empty()) {
      history.introduced_mainline = version;
    } else if (status == "affected" && below && *version < *below) {
      history.backports.push_back({*version, below});
    } else if (status == "unaffected" && (type == "original_commit_for_fix" || up_to == "*")) {
      history.fixed_mainline = version;
    } else if (status == "unaffected" && up_to.ends_with(".*")) {
      history.stable_fixes.push_back(*version);
    }
  }
  // Without a start, the bug is as old as the history that the record looked at.
  if (mainline && !history.introduced_mainline)
    history.introduced_mainline = KernelVersion{2, 6, 12};
}

CveRecord read_record(const Field& root) {
  const Field metadata = root.at("cveMetadata");
  // Records in the kernel's own repository once spelled it cveID.
  const auto old_id = metadata.find("cveID");
  const Field id = old_id ? *old_id : metadata.at("cveId");
  CveRecord record{.id = id.text(),
                   .updated = metadata.text_at("dateUpdated"),
                   .rejected = metadata.text_at("state") == "REJECTED"};
  if (!record.id.starts_with("CVE-") ||
      record.id.find_first_not_of("0123456789-", 3) != std::string::npos) {
    id.reject("expected an id such as CVE-2026-43121");
  }
  if (record.rejected) return record;

  const Field cna = root.at("containers").at("cna");
  record.title = cna.text_at("title");
  for (const Field& entry : items_at(cna, "affected")) {
    if (entry.text_at("vendor") != "Linux" || entry.text_at("product") != "Linux") continue;
    for (const Field& file : items_at(entry, "programFiles")) record.files.push_back(file.text());
    read_versions(entry, record.history);
  }
  // Each gives at most one range, and so does the mainline.
  if (record.history.backports.size() + record.history.stable_fixes.size() >= kRangesMax) {
    cna.at("affected").reject(fmt::format("more than {} stable releases", kRangesMax - 1));
  }
  for (const Field& metric : items_at(cna, "metrics")) {
    if (const auto cvss = metric.find("cvssV3_1")) record.cvss = cvss->at("baseScore").number();
  }
  return record;
}

KernelVersion next_series(const KernelVersion& version) {
  const bool last_of_major =
      version.major == 4 ? version.minor == 20 : version.major <= 6 && version.minor == 19;
  return last_of_major ? KernelVersion{version.major + 1, 0}
                       : KernelVersion{version.major, version.minor + 1};
}

std::optional<KernelVersion> fix_on_branch(const ReleaseHistory& history,
                                           const KernelVersion& branch) {
  const auto fix = std::ranges::find(history.stable_fixes, branch.series(), &KernelVersion::series);
  return fix == history.stable_fixes.end() ? std::nullopt : std::optional(*fix);
}

bool has_backport(const ReleaseHistory& history, const KernelVersion& branch) {
  return std::ranges::any_of(history.backports, [&](const VersionRange& range) {
    return range.introduced.series() == branch.series();
  });
}

void keep_local_branches(ReleaseHistory& history, const Advisory& local) {
  if (!history.fixed_mainline) history.fixed_mainline = local.fixed_mainline;
  for (const VersionRange& range : local.ranges) {
    if (range.fixed && range.fixed->patch != 0 && !fix_on_branch(history, *range.fixed)) {
      history.stable_fixes.push_back(*range.fixed);
    }
    if (range.introduced.patch != 0 && !has_backport(history, range.introduced)) {
      history.backports.push_back({range.introduced, next_series(range.introduced)});
    }
  }
}

// Sorted, with ranges that touch made one.
std::vector<VersionRange> merged(std::vector<VersionRange> ranges) {
  std::erase_if(ranges, [](const VersionRange& range) {
    return range.fixed && *range.fixed <= range.introduced;
  });
  std::ranges::sort(ranges, {}, &VersionRange::introduced);
  std::vector<VersionRange> out;
  for (const VersionRange& range : ranges) {
    if (out.empty() || (out.back().fixed && *out.back().fixed < range.introduced)) {
      out.push_back(range);
    } else if (out.back().fixed && (!range.fixed || *range.fixed > *out.back().fixed)) {
      out.back().fixed = range.fixed;
    }
  }
  return out;
}

std::vector<VersionRange> ranges_of(ReleaseHistory history) {
  std::ranges::sort(history.stable_fixes);
  std::vector<VersionRange> ranges;
  for (const VersionRange& backport : history.backports) {
    const auto fix = fix_on_branch(history, backport.introduced);
    ranges.push_back({backport.introduced, fix ? fix : backport.fixed});
  }
  if (!history.introduced_mainline) return merged(ranges);

  KernelVersion start = *history.introduced_mainline;
  for (const KernelVersion& fix : history.stable_fixes) {
    if (fix.series() >= start.series()) {
      ranges.push_back({start, fix});
      start = next_series(fix);
    } else if (!has_backport(history, fix)) {
      // The branch needed the fix, so it took the bug at some release that is not on record.
      ranges.push_back({fix.series(), fix});
    }
  }
  ranges.push_back({start, history.fixed_mainline});
  return merged(ranges);
}

bool touches(const CveRecord& record, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(record.files, [&](const std::string& file) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return file.starts_with(prefix); });
  });
}

bool is_in_io_uring(const CveRecord& record) {
  return touches(record, {"io_uring/", "fs/io_uring.c"});
}

bool is_in_queue_memory(const CveRecord& record) {
  return touches(record, {"net/core/page_pool", "include/net/page_pool", "include/net/netmem.h",
                          "net/core/netdev_rx_queue.c", "net/core/netdev_queues.c"});
}

bool is_in_devmem(const CveRecord& record) {
  return touches(record, {"net/core/devmem.", "net/core/mp_dmabuf_devmem.h"});
}

// A driver's or the stack's files hold much else, so there only the title can tell.
bool is_titled_as_zcrx(const CveRecord& record) {
  constexpr std::array kTerms{
      "zcrx",       "devmem",        "netmem",       "net_iov",      "memory provider",
      "unreadable", "shampo",        "header split", "header-split", "data split",
      "data-split", "queue restart", "queue reset",  "queue api",    "queue_mem_",
      "queue_mgmt"};
  std::string title = record.title;
  for (char& letter : title) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return touches(record, {"drivers/net/ethernet/", "net/core/", "net/ethtool/", "net/ipv4/tcp"}) &&
         std::ranges::any_of(kTerms, [&](const char* term) { return title.contains(term); });
}

bool lies_under_zcrx(const CveRecord& record) {
  return !is_in_io_uring(record) &&
         (is_in_queue_memory(record) || is_in_devmem(record) || is_titled_as_zcrx(record));
}

// The page pool and the drivers are older than zero-copy receive, which cannot reach them there.
constexpr KernelVersion kFirstWithZcrx{6, 15};

std::vector<VersionRange> since_zcrx(std::vector<VersionRange> ranges) {
  for (VersionRange& range : ranges) range.introduced = std::max(range.introduced, kFirstWithZcrx);
  return merged(std::move(ranges));
}

Advisory new_advisory(const CveRecord& record) {
  const auto all_in = [&](std::string_view prefix) {
    return std::ranges::all_of(record.files,
                               [&](const std::string& file) { return file.starts_with(prefix); });
  };
  const bool zcrx = record.title.starts_with("io_uring/zcrx") ||
                    touches(record, {"io_uring/zcrx."}) || lies_under_zcrx(record);
  Advisory advisory{.id = record.id,
                    .title = record.title.empty() ? record.id : record.title,
                    .component = record.files.front(),
                    .zcrx = zcrx,
                    .sources = {"Linux kernel CNA"}};
  if (all_in("io_uring/notif.")) advisory.feature = Feature::send_zc;
  if (all_in("net/core/devmem.")) advisory.condition = "a dma-buf bound to a queue";
  return advisory;
}

// The newest copy of each record. A rejection always stands.
std::map<std::string, CveRecord> by_id(std::vector<CveRecord> records) {
  std::ranges::stable_sort(records, [](const CveRecord& left, const CveRecord& right) {
    return std::tie(left.rejected, left.updated) < std::tie(right.rejected, right.updated);
  });
  std::map<std::string, CveRecord> newest;
  for (const CveRecord& record : records) newest[record.id] = record;
  return newest;
}

// False, with the advisory unchanged, if the record names no affected release.
bool take_releases(Advisory& advisory, const CveRecord& record, std::vector<std::string>& notes) {
  ReleaseHistory history = record.history;
  if (ranges_of(history).empty()) return false;
  keep_local_branches(history, advisory);
  std::vector<VersionRange> ranges = ranges_of(history);
  if (advisory.zcrx && lies_under_zcrx(record)) {
    ranges = since_zcrx(std::move(ranges));
    if (auto& first = history.introduced_mainline) first = std::max(*first, kFirstWithZcrx);
  }
  if (ranges.empty()) return false;
  if (ranges != advisory.ranges) {
    notes.push_back(
        fmt::format("{}: {}", record.id, advisory.ranges.empty() ? "added" : "updated"));
  }
  if (!ranges.back().fixed) {
    notes.push_back(record.id + ": no mainline fix is on record, so every later release matches");
  }
  advisory.ranges = std::move(ranges);
  advisory.introduced_mainline = history.introduced_mainline;
  advisory.fixed_mainline = history.fixed_mainline;
  if (record.cvss) advisory.cvss = record.cvss;
  return true;
}

}  // namespace

bool CveRecord::concerns_us() const {
  return is_in_io_uring(*this) || lies_under_zcrx(*this);
}

reports::Parsed<CveRecord> parse_cve_record(std::string_view bytes) {
  return reports::read_json(bytes, read_record);
}

Import import_advisories(const AdvisoryFile& base, std::vector<CveRecord> records,
                         const std::string& today) {
  std::map<std::string, CveRecord> pending = by_id(std::move(records));
  Import result{.file = {.compiled = today,
                         .statements = base.statements,
                         .withdrawn = base.withdrawn,
                         .own_keys = base.own_keys}};
  for (Advisory advisory : base.advisories) {
    const auto entry = pending.extract(advisory.id);
    if (entry && advisory.pinned) {
      result.notes.push_back(advisory.id + ": pinned, so left as it is");
    } else if (entry && entry.mapped().rejected) {
      result.notes.push_back(advisory.id + ": rejected, so removed");
      result.file.withdrawn.insert(advisory.id);
      continue;
    } else if (entry) {
      take_releases(advisory, entry.mapped(), result.notes);
    }
    result.file.advisories.push_back(std::move(advisory));
  }
  for (const auto& [id, record] : pending) {
    if (record.rejected || base.withdrawn.contains(id) || !record.concerns_us()) continue;
    Advisory advisory = new_advisory(record);
    if (take_releases(advisory, record, result.notes)) {
      result.file.advisories.push_back(std::move(advisory));
    } else if (is_in_io_uring(record)) {
      result.notes.push_back(id + ": names no affected release, so left out");
    }
  }
  return result;
}

}  // namespace ferrings
