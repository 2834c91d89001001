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

bool is_option(std::string_view word) {
  return word.starts_with('-') && word.find_first_not_of("0123456789", 1) != std::string_view::npos;
}

// Only whole names pass: CLI11 would read "-output" as "-o utput", and "-i=lo" as the value "=lo".
std::string by_long_name(const Command& command, const std::string& word) {
  const size_t equals = std::min(word.find('='), word.size());
  const Option& option = option_spelled(command, word.substr(0, equals));
  if (option.value == Value::none && equals < word.size()) {
    return fmt::format("--{}={}", option.name, switch_value(option, word.substr(equals + 1)));
  }
  // CLI11 would take the next word in its place.
  if (equals + 1 == word.size()) reject(option, "needs a value");
  return "--" + option.name + word.substr(equals);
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
  for (std::string& value : values) {
    if (option.value == Value::none) value = switch_value(option, value);
    check_value(option, value);
  }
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
  for (const Option& option : command.options) {
    const std::string name = "--" + option.name;
    (option.value == Value::none ? app.add_flag(name) : app.add_option(name))->take_all();
  }
  // CLI11 takes them from the back.
  std::vector<std::string> stack;
  for (const std::string& word : std::span(words.begin(), options_end)) {
    stack.insert(stack.begin(), is_option(word) ? by_long_name(command, word) : word);
  }
  try {
    app.parse(std::vector(stack));
  } catch (const CLI::ArgumentMismatch&) {
    reject(option_spelled(command, stack.front()), "needs a value");
  } catch (const CLI::ParseError& error) {
    usage_error(error.what());
  }

  Arguments arguments{.operands = app.remaining()};
  if (options_end != words.end()) {
    arguments.operands.insert(arguments.operands.end(), options_end + 1, words.end());
  }
  for (const Option& option : command.options) {
    std::vector<std::string> values = app.get_option("--" + option.name)->results();
    for (const std::string& value : values) {
      const bool is_stream = value == "-" && option.value == Value::file;
      if (value.starts_with('-') && !is_stream) reject(option, "needs a value");
    }
    const char* set = option.variable.empty() ? nullptr : std::getenv(option.variable.c_str());
    if (values.empty() && set != nullptr && *set != '\0') {
      values = {set};
      arguments.from_environment.insert(option.name);
    }
    if (!values.empty()) arguments.values[option.name] = checked_values(option, values);
  }
  check_operands(command, arguments.operands);
  return arguments;
}

}  // namespace ferrings::cli
