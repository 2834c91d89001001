#include "ferrings/reports/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include <ranges>
#include "ferrings/reports/text.h"

namespace ferrings::reports {
namespace {

// Thrown by Field and caught by visit_json(); it never leaves this file.
struct FieldError : std::exception {
  FieldError(std::string where, std::string why) : path(std::move(where)), cause(std::move(why)) {}
  std::string path;
  std::string cause;
};

std::string member_path(std::string_view parent, std::string_view key) {
  return parent.empty() ? std::string(key) : fmt::format("{}.{}", parent, key);
}

std::string item_path(std::string_view parent, size_t index) {
  return fmt::format("{}[{}]", parent, index);
}

void expect(const Field& field, bool holds, std::string_view wanted) {
  if (!holds) field.reject(fmt::format("expected {}, found {}", wanted, field.json().type_name()));
}

// What to do about a character that editors, chat windows and other formats leave in JSON.
const char* advice_at(std::string_view rest) {
  if (rest.starts_with('`')) return "remove the Markdown fence";
  if (rest.starts_with('#')) return "a comment starts with //";
  if (rest.starts_with("\u00a0")) return "replace the no-break space with a plain one";
  const bool quote =
      rest.starts_with('\'') || rest.starts_with("\u201c") || rest.starts_with("\u2018");
  return quote ? "use straight double quotes" : nullptr;
}

// Whether the first line that is no comment starts a YAML document, mapping or list.
bool is_yaml(std::string_view text) {
  for (const auto part : std::views::split(text, '\n')) {
    const std::string_view line = trimmed({part.begin(), part.end()});
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with("---") || line.starts_with("%YAML") || line.starts_with("- ")) return true;
    const size_t colon = line.find(':');
    return colon != std::string_view::npos &&
           (colon + 1 == line.size() || line[colon + 1] == ' ') &&
           line.substr(0, colon).find_first_of("{[/ ") == std::string_view::npos &&
           // A tool's error, such as "ssh: connect to host", is no mapping of ours.
           !line.substr(colon + 1).contains(": ");
  }
  return false;
}

// Builds a document from the parser's events. The library's own builder has no depth limit, lets a
// repeated key win silently, knows no positions, and takes quadratic time over a large object.
class Builder {
 public:
  // With `sought`, the parse stops at that path, and offset() is where it is.
  explicit Builder(const std::string& text, std::optional<std::string> sought = {})
      : input_(text), sought_(std::move(sought)) {}

  bool parse() {
    constexpr bool kStrict = true;
    constexpr bool kIgnoreComments = true;
    return Json::sax_parse(input_, this, Json::input_format_t::json, kStrict, kIgnoreComments);
  }
  [[nodiscard]] const Json& document() const { return document_; }
  [[nodiscard]] size_t offset() const { return offset_; }
  [[nodiscard]] const std::string& cause() const { return cause_; }

  bool null() { return arrive() && add(nullptr); }
  bool boolean(bool value) { return arrive() && add(value); }
  bool number_integer(int64_t value) { return arrive() && add(value); }
  bool number_unsigned(uint64_t value) { return arrive() && add(value); }
  // Some tools write 1 as 1.0. Beyond 2^53 a double no longer tells whole numbers apart.
  bool number_float(double value, const std::string& /*text*/) {
    const bool whole = std::abs(value) <= 0x1p53 && value == std::floor(value);
    return arrive() && add(whole ? Json(static_cast<int64_t>(value)) : Json(value));
  }
  bool string(std::string& value) { return arrive() && add(std::move(value)); }
  static bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_object(size_t /*size*/) { return open(); }
  bool start_array(size_t /*size*/) { return open(); }

  bool key(std::string& name) {
    open_.back().keys.push_back({std::move(name), position()});
    return true;
  }

  bool end_array() {
    Json array(std::move(open_.back().values));
    open_.pop_back();
    return add(std::move(array));
  }

  bool end_object() {
    Container& container = open_.back();
    if (const Key* repeated = repeated_key(container.keys)) {
      return stop(repeated->offset, fmt::format("\"{}\" appears twice", repeated->name));
    }
    Json object = Json::object();
    auto& members = object.get_ref<Json::object_t&>();
    members.reserve(container.keys.size());
    for (size_t index = 0; index < container.keys.size(); ++index) {
      members.emplace_back(std::move(container.keys[index].name),
                           std::move(container.values[index]));
    }
    open_.pop_back();
    return add(std::move(object));
  }

  bool parse_error(size_t offset, const std::string& /*token*/, const Json::exception& error) {
    // The library's text reads "[id] parse error at line 1, column 2: syntax error ... - cause".
    std::string_view cause = error.what();
    const size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find("] ") + 2);
    const std::string_view before = input_.view().substr(0, offset - 1);
    const size_t previous = before.find_last_not_of(" \t\r\n");
    const bool closes = cause.starts_with("unexpected ']'") || cause.starts_with("unexpected '}'");
    if (closes && previous != std::string_view::npos && before[previous] == ',') {
      return stop(previous + 1, "not valid JSON: remove the comma after the last item");
    }
    if (cause.starts_with("invalid literal")) {
      if (const char* advice = advice_at(input_.view().substr(before.size()))) cause = advice;
    }
    return stop(offset, fmt::format("not valid JSON: {}", cause));
  }

 private:
  struct Key {
    std::string name;
    size_t offset;
  };
  struct Container {
    std::vector<Key> keys;  // Empty for an array.
    Json::array_t values;
  };

  static const Key* repeated_key(const std::vector<Key>& keys) {
    std::vector<const Key*> sorted;
    sorted.reserve(keys.size());
    for (const Key& key : keys) sorted.push_back(&key);
    std::ranges::sort(sorted, {}, &Key::name);
    const auto pair = std::ranges::adjacent_find(sorted, {}, &Key::name);
    return pair == sorted.end() ? nullptr : std::max(pair[0], pair[1]);
  }

  size_t position() {
    return static_cast<size_t>(input_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
  }

  bool stop(size_t offset, std::string cause) {
    offset_ = offset;
    cause_ = std::move(cause);
    return false;
  }

  // Called where a value starts.
  bool arrive() {
    if (!sought_) return true;
    std::string path;
    for (const Container& container : open_) {
      // A long key is not copied for each value under it.
      const bool in_object = !container.keys.empty();
      if (in_object && container.keys.back().name.size() > sought_->size()) return true;
      path = in_object ? member_path(path, container.keys.back().name)
                       : item_path(path, container.values.size());
      if (!sought_->starts_with(path)) return true;
    }
    return path != *sought_ || stop(position(), {});
  }

  bool open() {
    if (open_.size() == kJsonDepthMax) {
      return stop(position(), fmt::format("nested more than {} levels deep", kJsonDepthMax));
    }
    if (!arrive()) return false;
    open_.emplace_back();
    return true;
  }

  bool add(Json value) {
    if (++values_ > kJsonValuesMax) {
      return stop(position(), fmt::format("more than {} values in one file", kJsonValuesMax));
    }
    if (open_.empty()) {
      document_ = std::move(value);
    } else {
      open_.back().values.push_back(std::move(value));
    }
    return true;
  }

  std::istringstream input_;
  std::optional<std::string> sought_;
  std::vector<Container> open_;
  Json document_;
  size_t values_ = 0;
  size_t offset_ = 0;
  std::string cause_;
};

// `offset` counts the bytes read, so the last of them is the one at fault.
std::unexpected<std::string> problem(std::string_view text, size_t offset, std::string_view cause) {
  constexpr size_t kCauseBytesMax = 400;
  const std::string_view before = text.substr(0, std::clamp<size_t>(offset, 1, text.size()) - 1);
  return std::unexpected(fmt::format("line {}: {}", std::ranges::count(before, '\n') + 1,
                                     printable(cause.substr(0, kCauseBytesMax))));
}

}  // namespace

Parsed<> visit_json(std::string_view bytes, const std::function<void(const Field&)>& read) {
  if (bytes.size() > kFileBytesMax) return std::unexpected("larger than 16 MiB");
  const auto text = decode_text(bytes);
  if (!text) return std::unexpected(text.error());
  if (trimmed(*text).empty()) {
    return std::unexpected("line 1: the file is empty");
  }
  // The parser would take a NUL for the end of the file and ignore the rest.
  if (const size_t nul = text->find('\0'); nul != std::string::npos) {
    return problem(*text, nul + 1, "not valid JSON: a NUL byte");
  }
  Builder builder(*text);
  if (!builder.parse()) {
    return problem(
        *text, builder.offset(),
        is_yaml(*text)
            ? "this looks like YAML, and ferrings reads JSON; convert it, as with `yq -o json`"
            : builder.cause());
  }
  try {
    read(Field(builder.document(), ""));
  } catch (const FieldError& error) {
    Builder locator(*text, error.path);
    locator.parse();
    return problem(*text, locator.offset(),
                   error.path.empty() ? error.cause : error.path + ": " + error.cause);
  }
  return {};
}

std::string json_text(const Json& json, bool compact) {
  return json.dump(compact ? -1 : 2, ' ', false, Json::error_handler_t::replace) + "\n";
}

bool Field::is_object() const {
  return value_->is_object();
}

Field Field::at(std::string_view key) const {
  auto field = find(key);
  if (!field) reject(fmt::format("\"{}\" is missing", key));
  return std::move(*field);
}

std::optional<Field> Field::find(std::string_view key) const {
  expect(*this, value_->is_object(), "an object");
  for (const auto& [name, value] : value_->get_ref<const Json::object_t&>()) {
    if (name == key && !value.is_null()) return Field(value, member_path(path_, key));
  }
  return std::nullopt;
}

std::vector<Field> Field::items(size_t count_max) const {
  expect(*this, value_->is_array(), "a list");
  if (value_->size() > count_max) reject(fmt::format("more than {} items", count_max));
  std::vector<Field> fields;
  for (const Json& item : *value_) fields.emplace_back(item, item_path(path_, fields.size()));
  return fields;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  expect(*this, value_->is_object(), "an object");
  std::vector<std::pair<std::string, Field>> fields;
  for (const auto& [name, value] : value_->get_ref<const Json::object_t&>()) {
    fields.emplace_back(name, Field(value, member_path(path_, name)));
  }
  return fields;
}

std::string Field::text() const {
  expect(*this, value_->is_string(), "text in quotes");
  return value_->get<std::string>();
}

bool Field::boolean() const {
  expect(*this, value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

int64_t Field::integer(int64_t min, int64_t max) const {
  expect(*this, value_->is_number(), "a whole number");
  const bool whole = value_->is_number_unsigned() ? value_->get<uint64_t>() <= INT64_MAX
                                                  : value_->is_number_integer();
  const int64_t value = whole ? value_->get<int64_t>() : 0;
  if (!whole || value < min || value > max) {
    reject(fmt::format("expected a whole number from {} to {}", min, max));
  }
  return value;
}

uint64_t Field::natural(uint64_t max) const {
  expect(*this, value_->is_number(), "a whole number");
  const bool whole =
      value_->is_number_unsigned() || (value_->is_number_integer() && value_->get<int64_t>() >= 0);
  if (!whole || value_->get<uint64_t>() > max) {
    reject(fmt::format("expected a whole number from 0 to {}", max));
  }
  return value_->get<uint64_t>();
}

double Field::number() const {
  expect(*this, value_->is_number(), "a number");
  return value_->get<double>();
}

std::string Field::date() const {
  std::string day = text();
  if (!is_date(day)) reject(fmt::format("expected a date as YYYY-MM-DD, found \"{}\"", day));
  return day;
}

size_t Field::choice(std::span<const char* const> names) const {
  const std::string name = text();
  const auto found = std::ranges::find(names, std::string_view(name));
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  const std::vector<std::string> known(names.begin(), names.end());
  reject(fmt::format("{} (the values are {})", unknown_name("value", name, known),
                     joined(known, ", ")));
}

std::string Field::text_at(std::string_view key) const {
  const auto field = find(key);
  return field ? field->text() : std::string();
}

bool Field::flag_at(std::string_view key) const {
  const auto field = find(key);
  return field && field->boolean();
}

void Field::allow_only(std::initializer_list<std::string> keys) const {
  for (const auto& [name, field] : members()) {
    if (std::ranges::find(keys, name) != keys.end()) continue;
    field.reject(
        fmt::format("{} (the keys are {})", unknown_name("key", name, keys), joined(keys, ", ")));
  }
}

void Field::refuse_misspellings(std::initializer_list<std::string> keys) const {
  for (const auto& [name, field] : members()) {
    if (std::ranges::find(keys, name) != keys.end()) continue;
    const auto is_meant = [&](const std::string& key) { return is_slip_for(name, key); };
    if (std::ranges::any_of(keys, is_meant)) field.reject(unknown_name("key", name, keys));
  }
}

void Field::require_schema_version(int64_t newest) const {
  const auto version = find("schemaVersion");
  if (version && version->integer(1, INT32_MAX) > newest) {
    version->reject(fmt::format("this ferrings reads versions up to {}; upgrade it", newest));
  }
}

void Field::reject(std::string cause) const {
  throw FieldError(path_, std::move(cause));
}

}  // namespace ferrings::reports
