// libFuzzer's mutator for JSON files. Changed bytes rarely leave valid JSON, so most mutations
// change a value instead, and reach the readers behind the syntax.

#include <nlohmann/json.hpp>
#include <random>

#include "ferrings/reports/json.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t size_max);

namespace ferrings {
namespace {

using reports::Json;

// files_fuzzer.cpp looks for <fuzz> and for the control characters in what is rendered.
const Json& odd_values() {
  static const Json values = Json::parse(R"([
    null, true, false, 0, 1, -1, 0.5, 1e308, 65535, 65536, 2147483647, 4294967295, 4294967296,
    9223372036854775807, 18446744073709551615, "", "*", "<fuzz>\u001b[2J\r\n::fuzz", "0.0",
    "6.12", "6.12.9", "7.0-rc1", "4294967295.4294967295", "2024-02-29", "0000-01-01", [], {},
    {"error": {"errno": 95, "step": "<fuzz>", "detail": "\u001b"}}])");
  return values;
}

void collect(Json& value, std::vector<Json*>& all) {
  all.push_back(&value);
  if (!value.is_structured()) return;
  for (Json& child : value) collect(child, all);
}

std::string mutated_text(std::string text) {
  const size_t size = text.size();
  text.resize(size + 16);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  return text;
}

void mutate(Json& document, std::minstd_rand& random) {
  std::vector<Json*> all;
  collect(document, all);
  Json& value = *all[random() % all.size()];
  const Json& other = *all[random() % all.size()];
  const bool filled = value.is_structured() && !value.empty();
  if (random() % 4 == 0) {
    value = odd_values()[random() % odd_values().size()];
  } else if (filled) {
    const auto child = std::next(value.begin(), static_cast<ptrdiff_t>(random() % value.size()));
    if (value.is_array() && random() % 2 == 0) {
      value.push_back(Json(*child));
    } else {
      value.erase(child);
    }
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else if (value.type() == other.type() || value.is_null()) {
    value = Json(other);
  } else if (value.is_string()) {
    value = mutated_text(value.get<std::string>());
  } else {
    value = random() % 8;
  }
}

}  // namespace
}  // namespace ferrings

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t size_max,
                                          unsigned seed) {
  using namespace ferrings::reports;
  std::minstd_rand random(seed);
  const auto document = read_json({reinterpret_cast<const char*>(data), size},
                                  [](const Field& root) { return root.json(); });
  if (!document || random() % 5 == 0) return LLVMFuzzerMutate(data, size, size_max);
  Json changed = *document;
  ferrings::mutate(changed, random);
  return json_text(changed, true).copy(reinterpret_cast<char*>(data), size_max);
}
