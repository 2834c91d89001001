#pragma once

// The one reader of the JSON files that users save, and the one writer.

#include <cstdint>
#include <expected>
#include <functional>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferrings::reports {

using Json = nlohmann::ordered_json;

inline constexpr size_t kFileBytesMax = size_t{16} << 20;
inline constexpr size_t kJsonDepthMax = 64;
// A value takes far more memory than its text. A doctor's report has about a thousand.
inline constexpr size_t kJsonValuesMax = 500'000;

// A value, or what is wrong with the file: its line and the cause.
template <typename T = void>
using Parsed = std::expected<T, std::string>;

// A value inside a document that read_json() is reading. Asking it for what it is not ends the
// reading, with an error that gives the line and the path.
class Field {
 public:
  Field(const Json& value, std::string path) : value_(&value), path_(std::move(path)) {}

  [[nodiscard]] const Json& json() const { return *value_; }
  [[nodiscard]] bool is_object() const;

  [[nodiscard]] Field at(std::string_view key) const;
  // Absent for null too.
  [[nodiscard]] std::optional<Field> find(std::string_view key) const;
  [[nodiscard]] std::vector<Field> items(size_t count_max = SIZE_MAX) const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> members() const;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] int64_t integer(int64_t min = INT64_MIN, int64_t max = INT64_MAX) const;
  [[nodiscard]] uint64_t natural(uint64_t max) const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::string date() const;  // YYYY-MM-DD.
  // The index of this text among `names`.
  [[nodiscard]] size_t choice(std::span<const char* const> names) const;
  // Empty, or false, when the key is absent.
  [[nodiscard]] std::string text_at(std::string_view key) const;
  [[nodiscard]] bool flag_at(std::string_view key) const;

  // For files that people write, where a mistyped key must not be ignored.
  void allow_only(std::initializer_list<std::string> keys) const;
  // The same where later versions may add keys: only one that is nearly among `keys` is refused.
  void refuse_misspellings(std::initializer_list<std::string> keys) const;
  // An absent "schemaVersion" means 1.
  void require_schema_version(int64_t newest) const;
  [[noreturn]] void reject(std::string cause) const;

 private:
  const Json* value_;
  std::string path_;
};

// Parses a file's bytes, in any encoding of decode_text() and with // or /* */ comments, and hands
// the document to `read`. Refuses a repeated key, and a file beyond the three limits above.
Parsed<> visit_json(std::string_view bytes, const std::function<void(const Field&)>& read);

template <typename Read>
auto read_json(std::string_view bytes, Read read) {
  using Value = std::invoke_result_t<Read, const Field&>;
  std::optional<Value> value;
  auto visited = visit_json(bytes, [&](const Field& root) { value.emplace(read(root)); });
  return visited ? Parsed<Value>(std::move(*value)) : std::unexpected(std::move(visited.error()));
}

// Ends with a newline. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json, bool compact);

}  // namespace ferrings::reports
