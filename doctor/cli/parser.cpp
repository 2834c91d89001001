#include "ferrings/doctor/cli/parser.h"

#include <fmt/core.h>

// In this order: App.hpp declares what the other two define.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <ranges>

#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

[[noreturn]] void reject(const Option& option, std::string_view problem) {
  const std::string or_variable = option.variable.empty() ? "" : " or " + option.variable;
  usage_error(fmt::format("--{}{} {}", option.name, or_variable, problem));
}

std::string switch_value(const Option& option, const std::string& setting) {
  const bool on = setting == "true" || setting == "1";
  if (!on && setting != "false" && setting != "0") reject(option, "takes true, false, 1 or 0");
  return on ? "true" : "false";
}

const Option& option_spelled(const Command& command, const std::string& word) {
  std::vector<std::string> known;
  for (const Option& option : command.options) {
    if (contains(spellings(option), word)) return option;
    known.push_back("--" + option.name);
  }
  usage_error(reports::unknown_name("option", word, known));
}

// CLI11 reads "-i=lo" as the value "=lo", "--x=" as asking for the next word, and an unknown option
// as an operand. This settles those cases first.
std::vector<std::string> normalised(const Command& command, std::span<const std::string> words) {
  std::vector<std::string> out;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (word == "--") {
      out.insert(out.end(), words.begin() + static_cast<ptrdiff_t>(at), words.end());
      break;
    }
    if (!word.starts_with('-') || word == "-") {
      out.push_back(word);
      continue;
    }
    const size_t equals = word.find('=');
    const Option& option = option_spelled(command, word.substr(0, equals));
    std::optional<std::string> value;
    if (equals != std::string::npos) value = word.substr(equals + 1);
    if (option.value == Value::none) {
      value = switch_value(option, value.value_or("true"));
    } else if (!value && at + 1 < words.size()) {
      value = words[++at];
    }
    const bool is_stream = value == "-" && option.value == Value::file;
    if (!value || (value->starts_with('-') && !is_stream)) reject(option, "needs a value");
    out.push_back("--" + option.name);
    out.push_back(*value);
  }
  return out;
}

void check_value(const Option& option, const std::string& value) {
  if (CLI::detail::trim_copy(value).empty()) {
    reject(option, "needs a value");
  }
  if (option.value == Value::number || option.value == Value::numbers) {
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || *end != '\0' || number < option.min || number > option.max) {
      reject(option, fmt::format("takes a whole number from {} to {}, not \"{}\"", option.min,
                                 option.max, value));
    }
  }
  if (option.value == Value::choice && !contains(option.choices, value)) {
    reject(option, fmt::format("takes one of {}: {}", reports::joined(option.choices, ", "),
                               reports::unknown_name("value", value, option.choices)));
  }
}

std::vector<std::string> checked_values(const Option& option, std::vector<std::string> values) {
  if (option.value == Value::file && values.size() > 1) reject(option, "may be given only once");
  if (option.value == Value::list || option.value == Value::numbers) {
    const std::string all = reports::joined(values, ",");
    values.clear();
    for (const auto part : std::views::split(all, ',')) {
      values.push_back(CLI::detail::trim_copy({part.begin(), part.end()}));
    }
    if (values.empty()) reject(option, "needs a value");
  }
  for (const std::string& value : values) check_value(option, value);
  return values;
}

void check_operands(const Command& command, const std::vector<std::string>& operands) {
  if (operands.size() < command.operands.min) {
    usage_error(fmt::format("{} needs {}", command.name, command.operands.placeholder));
  }
  if (operands.size() > command.operands.max) {
    usage_error(fmt::format("unexpected argument \"{}\"", operands[command.operands.max]));
  }
}

}  // namespace

std::vector<std::string> spellings(const Option& option) {
  std::vector<std::string> names = option.aliases;
  const auto is_long = [](const std::string& name) { return name.starts_with("--"); };
  names.insert(std::ranges::find_if(names, is_long), "--" + option.name);
  return names;
}

const Command& take_command(std::span<const std::string>& words) {
  std::vector<std::string> known;
  for (size_t count = std::min<size_t>(2, words.size()); count > 0; --count) {
    const std::string name = reports::joined(words.first(count), " ");
    for (const Command& command : all_commands()) {
      known.push_back(command.name);
      if (command.name != name && !contains(command.aliases, name)) continue;
      words = words.subspan(count);
      return command;
    }
  }
  usage_error(reports::unknown_name("command", words.front(), known));
}

std::optional<Arguments> parse_arguments(const Command& command,
                                         std::span<const std::string> words) {
  const auto options_end = std::ranges::find(words, "--");
  const auto is_help = [](const std::string& word) { return word == "-h" || word == "--help"; };
  if (std::any_of(words.begin(), options_end, is_help)) return std::nullopt;

  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const Option& option : command.options) app.add_option("--" + option.name)->take_all();
  std::vector<std::string> stack = normalised(command, words);
  std::ranges::reverse(stack);
  try {
    app.parse(stack);
  } catch (const CLI::ParseError& error) {
    usage_error(error.what());
  }

  Arguments arguments{.operands = app.remaining()};
  if (options_end != words.end()) {
    arguments.operands.erase(std::ranges::find(arguments.operands, "--"));
  }
  check_operands(command, arguments.operands);
  for (const Option& option : command.options) {
    std::vector<std::string> values = app.get_option("--" + option.name)->results();
    const char* set = option.variable.empty() ? nullptr : std::getenv(option.variable.c_str());
    if (values.empty() && set != nullptr && *set != '\0') {
      values = {option.value == Value::none ? switch_value(option, set) : set};
      arguments.from_environment.insert(option.name);
    }
    if (!values.empty()) arguments.values[option.name] = checked_values(option, values);
  }
  return arguments;
}

}  // namespace ferrings::cli
