#pragma once

// Writes and reads a struct from one list of its fields, so that the two cannot drift apart:
//
//   template <> struct JsonFields<Point> {
//     static void list(auto& field, auto& point) { field("x", point.x); field("y", point.y); }
//   };
//
// An enum gives `names`, in the order of its values, instead, and each alternative of a variant
// adds its `kind`. This header is slow to compile: include it from source files only.

#include <array>
#include <concepts>
#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ferrings/probe/kernel/result.h"
#include "ferrings/probe/nic/facts.h"

namespace ferrings {

template <typename T>
struct JsonFields;

template <>
struct JsonFields<Error> {
  static void list(auto& field, auto& error) {
    field("errno", error.code);
    field("step", error.step);
    field("detail", error.detail);
  }
};

template <>
struct JsonFields<FlowType> {
  static constexpr std::array names{"tcp4", "tcp6", "other"};
};

namespace json_fields {

using Json = nlohmann::ordered_json;

template <typename T, template <typename...> typename Template>
inline constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

// An absent optional is null. A failed Result is {"error": ...}, and a Result<> that held is true.
template <typename T>
Json write(const T& value) {
  if constexpr (std::integral<T> || std::same_as<T, std::string>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return JsonFields<T>::names.at(static_cast<size_t>(value));
  } else if constexpr (kIs<T, std::optional>) {
    return value ? write(*value) : Json();
  } else if constexpr (kIs<T, std::expected>) {
    if (!value) return Json::object({{"error", write(value.error())}});
    if constexpr (std::same_as<T, Result<>>) {
      return true;
    } else {
      return write(*value);
    }
  } else if constexpr (kIs<T, std::vector>) {
    Json array = Json::array();
    for (const auto& element : value) array.push_back(write(element));
    return array;
  } else if constexpr (kIs<T, std::variant>) {
    return std::visit([](const auto& alternative) { return write(alternative); }, value);
  } else {
    Json object = Json::object();
    if constexpr (requires { JsonFields<T>::kind; }) object["kind"] = JsonFields<T>::kind;
    auto field = [&](const char* name, const auto& member) { object[name] = write(member); };
    JsonFields<T>::list(field, value);
    return object;
  }
}

// Keeps the first fault that it finds. Fields that it does not know are ignored.
class Reader {
 public:
  template <typename T>
  void read(const Json& json, const std::string& path, T& value) {
    if constexpr (std::same_as<T, bool>) {
      if (expect(json.is_boolean(), path, "true or false")) value = json.get<bool>();
    } else if constexpr (std::integral<T>) {
      constexpr auto kMax = static_cast<uint64_t>(std::numeric_limits<T>::max());
      const bool whole = json.is_number_unsigned() || (json.is_number_integer() && json >= 0);
      if (expect(whole && json.get<uint64_t>() <= kMax, path,
                 "a whole number from 0 to " + std::to_string(kMax))) {
        value = json.get<T>();
      }
    } else if constexpr (std::same_as<T, std::string>) {
      if (expect(json.is_string(), path, "a string")) value = json.get<std::string>();
    } else if constexpr (std::is_enum_v<T>) {
      read_enum(json, path, value);
    } else if constexpr (kIs<T, std::optional>) {
      if (!json.is_null()) read(json, path, value.emplace());
    } else if constexpr (kIs<T, std::expected>) {
      read_result(json, path, value);
    } else if constexpr (kIs<T, std::variant>) {
      read_variant(json, path, value);
    } else if constexpr (kIs<T, std::vector>) {
      if (!expect(json.is_array(), path, "a list")) return;
      for (size_t i = 0; i < json.size() && !fault_; ++i) {
        read(json[i], path + "[" + std::to_string(i) + "]", value.emplace_back());
      }
    } else {
      if (!expect(json.is_object(), path, "an object")) return;
      auto field = [&](const char* name, auto& member) {
        const auto found = json.find(name);
        read(found != json.end() ? *found : null_, path + "." + name, member);
      };
      JsonFields<T>::list(field, value);
    }
  }

  [[nodiscard]] const std::optional<std::string>& fault() const { return fault_; }

 private:
  bool expect(bool holds, const std::string& path, const std::string& wanted) {
    if (!holds && !fault_) fault_ = path + " must be " + wanted;
    return holds;
  }

  template <typename T>
  void read_enum(const Json& json, const std::string& path, T& value) {
    std::string choices = "one of";
    for (size_t i = 0; i < JsonFields<T>::names.size(); ++i) {
      const std::string name = JsonFields<T>::names[i];
      choices += (i == 0 ? " " : ", ") + name;
      if (json == name) {
        value = static_cast<T>(i);
        return;
      }
    }
    expect(false, path, choices);
  }

  template <typename... Alternatives>
  void read_variant(const Json& json, const std::string& path,
                    std::variant<Alternatives...>& value) {
    const Json& kind = json.contains("kind") ? json["kind"] : null_;
    const auto read_as = [&]<typename T>(std::type_identity<T>) {
      if (kind != JsonFields<T>::kind) return false;
      read(json, path, value.template emplace<T>());
      return true;
    };
    expect((read_as(std::type_identity<Alternatives>{}) || ...), path + ".kind", "a known kind");
  }

  template <typename T>
  void read_result(const Json& json, const std::string& path, Result<T>& value) {
    if (json.is_object() && json.contains("error")) {
      Error error;
      read(json["error"], path + ".error", error);
      value = std::unexpected(std::move(error));
    } else if constexpr (std::is_void_v<T>) {
      if (expect(json == true, path, "true or an error")) value = {};
    } else {
      value = T{};
      read(json, path, *value);
    }
  }

  const Json null_;
  std::optional<std::string> fault_;
};

// `name` begins the path in a message, as in "facts.nic.link.mtu must be ...".
template <typename T>
Result<T> read(const Json& json, const char* step, const char* name) {
  T value{};
  Reader reader;
  reader.read(json, name, value);
  if (reader.fault()) return failure(step, 0, *reader.fault());
  return value;
}

}  // namespace json_fields
}  // namespace ferrings
