#include "ferrings/doctor/cli/help.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/cli/parser.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

constexpr size_t kWidth = 100;
constexpr std::string_view kTagline = "find out what this host's io_uring can really do";

Rows exit_codes() {
  return {{"0", "Success, or no gate was asked for"},
          {"1", "A run failed, or an unexpected error"},
          {"2", "A gate is not met; the report is still printed"},
          {"64", "A bad argument or input file"}};
}

Rows environment() {
  return {
      {"FERRINGS_DISABLE", "Features to switch off, separated by commas"},
      {"FERRINGS_ZCRX_ALLOW_KERNEL_SECURITY_RISK", "CVEs that may not block ZCRX, or 1 for all"},
      {"FERRINGS_ADVISORIES", "The advisory file, in place of /etc/ferrings/advisories.json"},
      {"NO_COLOR", "Unless empty, turns colour off"}};
}

std::string usage(const Command& command) {
  std::string line = "ferrings " + command.name;
  if (!command.options.empty()) line += " [OPTIONS]";
  const Operands& operands = command.operands;
  if (operands.max == 0) return line;
  const std::string shown = operands.placeholder + (operands.max > 1 ? "..." : "");
  return line + (operands.min == 0 ? " [" + shown + "]" : " " + shown);
}

Rows option_rows(const Command& command) {
  Rows rows;
  for (const Option& option : command.options) {
    std::string names = reports::joined(spellings(option), ", ");
    if (option.value != Value::none) names += " " + option.placeholder;
    std::string help = option.help;
    if (option.value == Value::choice) help += ": " + reports::joined(option.choices, ", ");
    if (!option.variable.empty()) help += " [" + option.variable + "]";
    rows.emplace_back(names, help);
  }
  return rows;
}

std::vector<std::string> paragraphs(const Command& command) {
  std::vector<std::string> texts{command.summary + "."};
  for (const auto part : std::views::split(command.description, '\n')) {
    if (!part.empty()) texts.emplace_back(part.begin(), part.end());
  }
  if (!command.aliases.empty()) {
    texts.push_back("Also spelled: " + reports::joined(command.aliases, ", "));
  }
  return texts;
}

std::string section(std::string_view title, const Rows& rows) {
  if (rows.empty()) return {};
  size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size());
  std::string text = fmt::format("\n{}:\n", title);
  for (const auto& [term, meaning] : rows) {
    text += fmt::format("  {:{}}  {}\n", term, width, reports::wrapped(meaning, width + 4, kWidth));
  }
  return text;
}

// The leading \& keeps a line that starts with a dot from being read as a request.
std::string roff(std::string_view text) {
  std::string out = "\\&";
  for (const char letter : text) {
    out += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string(1, letter);
  }
  return out;
}

std::string roff_rows(const Rows& rows) {
  std::string text;
  for (const auto& [term, meaning] : rows) {
    text += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(term), roff(meaning));
  }
  return text;
}

Exit run_help(const Arguments& arguments) {
  std::span<const std::string> words = arguments.operands;
  emit(arguments, words.empty() ? general_help() : command_help(take_command(words)));
  return Exit::success;
}

Exit run_manual(const Arguments& arguments) {
  emit(arguments, manual_page());
  return Exit::success;
}

Exit run_version(const Arguments& arguments) {
  emit(arguments, "ferrings " FERRINGS_VERSION "\n");
  return Exit::success;
}

}  // namespace

std::string general_help() {
  Rows commands;
  for (const Command& command : all_commands()) {
    if (!command.hidden) commands.emplace_back(command.name, command.summary);
  }
  return fmt::format(
      "ferrings: {}\n\nUsage: ferrings [COMMAND] [OPTIONS]\n{}{}{}\n"
      "Start with \"ferrings doctor\". \"ferrings help COMMAND\" lists a command's options.\n",
      kTagline, section("Commands", commands), section("Exit codes", exit_codes()),
      section("Environment", environment()));
}

std::string command_help(const Command& command) {
  std::string text = fmt::format("Usage: {}\n", usage(command));
  for (const std::string& paragraph : paragraphs(command)) {
    text += fmt::format("\n{}\n", reports::wrapped(paragraph, 0, kWidth));
  }
  text += section("Options", option_rows(command));
  if (!command.examples.empty()) {
    text += fmt::format("\nExamples:\n  {}\n", reports::joined(command.examples, "\n  "));
  }
  return text;
}

std::string manual_page() {
  std::string page = fmt::format(
      ".TH FERRINGS 1 \"\" \"ferrings {}\" \"User Commands\"\n.nh\n.ad l\n"
      ".SH NAME\nferrings \\- {}\n"
      ".SH SYNOPSIS\n.B ferrings\n[\\fICOMMAND\\fR] [\\fIOPTIONS\\fR]\n"
      ".SH DESCRIPTION\nA value follows its option after a space or an equals sign.\n"
      "A switch also takes =true, =false, =1 or =0.\n"
      "Reports go to standard output and errors to standard error.\n"
      ".SH COMMANDS\n",
      FERRINGS_VERSION, kTagline);
  for (const Command& command : all_commands()) {
    if (command.hidden) continue;
    page += fmt::format(".SS \"{}\"\n", roff(usage(command)));
    for (const std::string& paragraph : paragraphs(command))
      page += ".PP\n" + roff(paragraph) + "\n";
    page += roff_rows(option_rows(command));
    for (const std::string& example : command.examples) page += ".PP\n$ " + roff(example) + "\n";
  }
  return page + ".SH \"EXIT STATUS\"\n" + roff_rows(exit_codes()) + ".SH ENVIRONMENT\n" +
         roff_rows(environment()) + ".SH \"SEE ALSO\"\n.BR io_uring (7),\n.BR seccomp (2)\n";
}

Command help_command() {
  return {.name = "help",
          .aliases = {"--help", "-h"},
          .summary = "Show the commands, or one command's options",
          .operands = {"COMMAND", Value::text, 0, 2},
          .run = run_help};
}

Command manual_command() {
  return {.name = "manual",
          .summary = "Print the manual page",
          .options = {output_option()},
          .examples = {"ferrings manual | man -l -"},
          .run = run_manual};
}

Command version_command() {
  return {.name = "version",
          .aliases = {"--version", "-v"},
          .summary = "Print the version",
          .run = run_version};
}

}  // namespace ferrings::cli
