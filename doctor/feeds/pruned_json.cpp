#include "ferrings/doctor/feeds/pruned_json.h"

#include <fmt/core.h>

#include <istream>
#include <nlohmann/json.hpp>
#include <set>

#include "ferrings/doctor/feeds/readers.h"

namespace ferrings::feeds {
namespace {

using reports::Json;

constexpr size_t kKeptBytesMax = size_t{128} << 20;
constexpr size_t kMembersMax = 5000;

bool is_used_key(std::string_view key) {
  // clang-format off
  static const std::set<std::string_view> keys{
      // OSV
      "id", "withdrawn", "affected", "package", "ecosystem", "name", "ranges", "events", "fixed",
      // CSAF
      "document", "publisher", "namespace", "category", "tracking", "product_tree", "branches",
      "product", "product_id", "product_identification_helper", "purl", "vulnerabilities", "cve",
      "product_status", "first_fixed", "recommended", "known_affected", "known_not_affected",
      "under_investigation",
      // Debian
      "Header", "ID", "Annotations", "Type", "Release", "Package", "Kind", "Version", "Bugs",
      "releases", "status", "fixed_version", "repositories"};
  // clang-format on
  return keys.contains(key);
}

class Pruner {
 public:
  Pruner(Document& document, const Harvest& harvest) : document_(document), harvest_(harvest) {}

  Json take() { return std::move(root_); }

  bool null() { return scalar(nullptr); }
  bool boolean(bool value) { return scalar(value); }
  bool number_integer(int64_t value) { return scalar(value); }
  bool number_unsigned(uint64_t value) { return scalar(value); }
  bool number_float(double value, const std::string& /*text*/) { return scalar(value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_object(size_t /*size*/) { return open(Json::value_t::object); }
  bool start_array(size_t /*size*/) { return open(Json::value_t::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool string(std::string& value) {
    document_.note_token();
    // Most of a CSAF file is lists of other packages.
    if (!keeps_next() || (is_inside("product_status", 2) && !names_kernel_package(value)))
      return true;
    return add(std::move(value));
  }

  bool key(std::string& name) {
    document_.note_token();
    if (skipped_depth_ != 0) return true;
    key_kept_ = is_wanted_key(name);
    if (key_kept_) open_.back().key = name;
    return true;
  }

  static bool parse_error(size_t /*offset*/, const std::string& /*token*/,
                          const Json::exception& error) {
    // The library's text reads "[id] parse error at line 1, column 2: cause; last read: token".
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read")).substr(cause.find("] ") + 2, 200);
    throw FeedError(fmt::format("not valid JSON: {}", cause));
  }

 private:
  struct Container {
    Json value;
    std::string key;  // Of the member that is being read.
  };

  // Whether the open container is `levels` below a member with this name.
  [[nodiscard]] bool is_inside(std::string_view name, size_t levels) const {
    return open_.size() > levels && open_[open_.size() - 1 - levels].key == name;
  }

  [[nodiscard]] bool is_wanted_key(const std::string& name) const {
    if (open_.size() == 1) return is_debian_kernel(name) || is_used_key(name);
    if (open_.size() == 2 && is_debian_kernel(open_[0].key)) return harvest_.wants(name);
    return is_inside("releases", 1) || is_inside("repositories", 1) || is_used_key(name);
  }

  [[nodiscard]] bool keeps_next() const {
    return skipped_depth_ == 0 && (open_.empty() || open_.back().value.is_array() || key_kept_);
  }

  bool scalar(Json value) {
    document_.note_token();
    return !keeps_next() || add(std::move(value));
  }

  bool open(Json::value_t type) {
    document_.note_token();
    if (open_.size() + skipped_depth_ == reports::kJsonDepthMax) {
      throw FeedError(fmt::format("nested more than {} levels deep", reports::kJsonDepthMax));
    }
    // No record is a list.
    if (keeps_next() && (!open_.empty() || type == Json::value_t::object)) {
      open_.push_back({Json(type)});
    } else {
      ++skipped_depth_;
    }
    return true;
  }

  bool close() {
    if (skipped_depth_ != 0) {
      --skipped_depth_;
      return true;
    }
    Json value = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(value));
  }

  bool add(Json value) {
    constexpr size_t kValueBytes = 128;  // With its key and what the allocator adds.
    kept_bytes_ += kValueBytes + (value.is_string() ? value.get_ref<std::string&>().size() : 0) +
                   (open_.empty() ? 0 : open_.back().key.size());
    if (kept_bytes_ > kKeptBytesMax) {
      throw FeedError(fmt::format("more than {} MiB of it is about kernels", kKeptBytesMax >> 20));
    }
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Container& parent = open_.back(); parent.value.is_array()) {
      parent.value.push_back(std::move(value));
    } else if (parent.value.size() < kMembersMax) {
      parent.value[parent.key] = std::move(value);
    } else {
      throw FeedError(fmt::format("an object has more than {} members", kMembersMax));
    }
    return true;
  }

  Document& document_;
  const Harvest& harvest_;
  std::vector<Container> open_;
  size_t skipped_depth_ = 0;
  bool key_kept_ = false;
  size_t kept_bytes_ = 0;
  Json root_;
};

const Json& member_like(const Json* empty, const Json& object, const char* key) {
  if (!object.is_object()) {
    throw FeedError(
        fmt::format("expected an object with \"{}\", found {}", key, object.type_name()));
  }
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return *empty;
  if (found->type() == empty->type()) return *found;
  throw FeedError(
      fmt::format("\"{}\": expected {}, found {}", key, empty->type_name(), found->type_name()));
}

}  // namespace

Json read_pruned_json(Document& document, const Harvest& harvest) {
  Pruner pruner(document, harvest);
  std::istream input(&document);
  Json::sax_parse(input, &pruner);
  // The parser takes a NUL for the end of the file.
  if (document.sgetc() != Document::traits_type::eof())
    throw FeedError("not valid JSON: a NUL byte");
  return pruner.take();
}

std::string text_in(const Json& object, const char* key) {
  static const Json empty = "";
  return member_like(&empty, object, key).get<std::string>();
}

const Json& list_in(const Json& object, const char* key) {
  static const Json empty = Json::array();
  return member_like(&empty, object, key);
}

const Json& object_in(const Json& object, const char* key) {
  static const Json empty = Json::object();
  return member_like(&empty, object, key);
}

}  // namespace ferrings::feeds
