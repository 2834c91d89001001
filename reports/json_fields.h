#pragma once

// Writes and reads a struct from one list of its fields, so that the two cannot drift apart.
// This header is slow to compile: include it from source files only.

#include <array>
#include <concepts>
#include <expected>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ferrings/reports/json.h"

namespace ferrings::reports {

// A struct gives `static void list(auto& field, auto& point) { field("x", point.x); }`, and also
// its `kind` if it is an alternative of a variant. An enum gives `names`, in the order of its
// values. Any other shape gives its own `write` and `read`.
template <typename T>
struct JsonFields {};

template <typename T, template <typename...> typename Template>
inline constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <typename T>
Json write_value(const T& value);

template <typename T>
void write_members(Json& object, const T& value) {
  auto field = [&](const char* name, const auto& member) { object[name] = write_value(member); };
  JsonFields<T>::list(field, value);
}

// An absent optional is null. A failure is {"error": ...}, and a success without a value is true.
template <typename T>
Json write_value(const T& value) {
  if constexpr (requires { JsonFields<T>::write(value); }) {
    return JsonFields<T>::write(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return JsonFields<T>::names.at(static_cast<size_t>(value));
  } else if constexpr (kIs<T, std::optional>) {
    return value ? write_value(*value) : Json();
  } else if constexpr (kIs<T, std::expected>) {
    if (!value) return Json::object({{"error", write_value(value.error())}});
    if constexpr (std::is_void_v<typename T::value_type>) {
      return true;
    } else {
      return write_value(*value);
    }
  } else if constexpr (kIs<T, std::vector>) {
    Json array = Json::array();
    for (const auto& element : value) array.push_back(write_value(element));
    return array;
  } else if constexpr (kIs<T, std::variant>) {
    return std::visit([](const auto& alternative) { return write_value(alternative); }, value);
  } else {
    Json object = Json::object();
    if constexpr (requires { JsonFields<T>::kind; }) object["kind"] = JsonFields<T>::kind;
    write_members(object, value);
    return object;
  }
}

// Ignores members that it does not know, since a later version may add some.
template <typename T>
T read_value(const Field& from);

template <typename T>
T read_members(const Field& from) {
  T value{};
  auto field = [&]<typename Member>(const char* name, Member& member) {
    if constexpr (kIs<Member, std::optional>) {
      const auto found = from.find(name);
      member = found ? Member(read_value<typename Member::value_type>(*found)) : std::nullopt;
    } else {
      member = read_value<Member>(from.at(name));
    }
  };
  JsonFields<T>::list(field, value);
  return value;
}

template <typename T>
T read_expected(const Field& from) {
  if (const auto error = from.is_object() ? from.find("error") : std::nullopt) {
    return std::unexpected(read_value<typename T::error_type>(*error));
  }
  if constexpr (std::is_void_v<typename T::value_type>) {
    if (from.json() != true) from.reject("expected true or an error");
    return {};
  } else {
    return read_value<typename T::value_type>(from);
  }
}

template <typename... Alternatives>
auto read_variant(const Field& from, std::type_identity<std::variant<Alternatives...>> /*type*/) {
  using Variant = std::variant<Alternatives...>;
  using Reader = Variant (*)(const Field&);
  static constexpr std::array kKinds{JsonFields<Alternatives>::kind...};
  static constexpr std::array<Reader, kKinds.size()> kReaders{
      [](const Field& field) { return Variant(read_members<Alternatives>(field)); }...};
  return kReaders.at(from.at("kind").choice(kKinds))(from);
}

template <typename T>
T read_value(const Field& from) {
  if constexpr (requires { JsonFields<T>::read(from); }) {
    return JsonFields<T>::read(from);
  } else if constexpr (std::same_as<T, bool>) {
    return from.boolean();
  } else if constexpr (std::integral<T>) {
    return static_cast<T>(from.natural(std::numeric_limits<T>::max()));
  } else if constexpr (std::same_as<T, std::string>) {
    return from.text();
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(from.choice(JsonFields<T>::names));
  } else if constexpr (kIs<T, std::expected>) {
    return read_expected<T>(from);
  } else if constexpr (kIs<T, std::variant>) {
    return read_variant(from, std::type_identity<T>());
  } else if constexpr (kIs<T, std::vector>) {
    T list;
    for (const Field& item : from.items()) list.push_back(read_value<typename T::value_type>(item));
    return list;
  } else {
    return read_members<T>(from);
  }
}

}  // namespace ferrings::reports
