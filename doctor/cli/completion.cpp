// Shell completion. The scripts only pass the line back to ferrings, so they never go stale.

#include <fmt/core.h>
#include <net/if.h>

#include <algorithm>
#include <set>

#include "ferrings/doctor/cli/common.h"
#include "ferrings/doctor/cli/parser.h"
#include "ferrings/reports/text.h"

namespace ferrings::cli {
namespace {

using Words = std::vector<std::string>;

// An answer that tells the script to complete file names itself.
constexpr const char* kFiles = "<files>";

constexpr std::string_view kBash = R"sh(# bash completion for ferrings
_ferrings() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    if [[ $word == '<files>' ]]; then
      compopt -o default 2>/dev/null
    else
      printf -v word %q "$word"
      COMPREPLY+=("${word//\\,/,}")
    fi
  done < <("${COMP_WORDS[0]}" completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  return 0
}
complete -F _ferrings ferrings
)sh";

constexpr std::string_view kZsh = R"sh(#compdef ferrings
_ferrings() {
  local -a found
  compset -P '--*='
  found=(${(f)"$(${words[1]} completion words -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ ${found[1]} == '<files>' ]]; then _files; else compadd -- ${found#--*=}; fi
}
if [[ ${funcstack[1]} == _ferrings ]]; then _ferrings "$@"; else compdef _ferrings ferrings; fi
)sh";

constexpr std::string_view kFish = R"sh(# fish completion for ferrings
function __ferrings_complete
    set -l before (commandline -opc)
    set -l current (commandline -ct)
    set -l found (command $before[1] completion words -- $before[2..] "$current" 2>/dev/null)
    if test "$found[1]" = '<files>'
        __fish_complete_path "$current"
    else
        string join \n -- $found
    end
end
complete -c ferrings -f -a '(__ferrings_complete)'
)sh";

Words interface_names() {
  Words names;
  auto* interfaces = if_nameindex();
  if (interfaces == nullptr) return names;
  for (const auto* entry = interfaces; entry->if_name != nullptr; ++entry) {
    names.emplace_back(entry->if_name);
  }
  if_freenameindex(interfaces);
  return names;
}

Words value_candidates(Value value, Words choices, std::string_view typed) {
  if (value == Value::file || value == Value::folder) return {kFiles};
  if (value == Value::interface) return interface_names();
  if (value == Value::list) {
    for (std::string& choice : choices) choice.insert(0, typed.substr(0, typed.rfind(',') + 1));
  }
  return choices;
}

// The word that follows `prefix` in each command's name.
Words command_words(const std::string& prefix) {
  Words words;
  for (const Command& command : all_commands()) {
    if (command.hidden || !command.name.starts_with(prefix)) continue;
    const std::string rest = command.name.substr(prefix.size());
    words.push_back(rest.substr(0, rest.find(' ')));
  }
  return words;
}

const Option* option_taking_value(const Command& command, std::string_view word) {
  for (const Option& option : command.options) {
    const Words names = spellings(option);
    if (option.value != Value::none && std::ranges::count(names, word) != 0) return &option;
  }
  return nullptr;
}

Words candidates(std::span<const std::string> before, const std::string& typed) {
  if (before.empty()) return command_words("");
  const Command& command = take_command(before);
  if (command.name == "help") return command_words(before.empty() ? "" : before[0] + " ");
  // bash splits --format=json into three words; the other shells keep it whole.
  if (!before.empty() && before.back() == "=") before = before.first(before.size() - 1);
  if (const Option* option =
          before.empty() ? nullptr : option_taking_value(command, before.back())) {
    return value_candidates(option->value, option->choices, typed);
  }
  const size_t equals = typed.find('=');
  if (const Option* option = option_taking_value(command, typed.substr(0, equals));
      option != nullptr && equals != std::string::npos) {
    Words values = value_candidates(option->value, option->choices, typed.substr(equals + 1));
    for (std::string& value : values) {
      if (value != kFiles) value.insert(0, typed.substr(0, equals + 1));
    }
    return values;
  }
  Words words = before.empty() ? command_words(command.name + " ") : Words();
  if (!typed.starts_with('-') && command.operands.max > 0) {
    return value_candidates(command.operands.value, command.operands.choices, typed);
  }
  for (const Option& option : command.options) words.push_back("--" + option.name);
  words.emplace_back("--help");
  return words;
}

Exit run_words(const Arguments& arguments) {
  Words words = arguments.operands;
  if (words.back() == "=") words.emplace_back();
  const std::string& typed = words.back();
  const Words found = candidates(std::span(words).first(words.size() - 1), typed);
  std::string lines;
  for (const std::string& word : std::set(found.begin(), found.end())) {
    if (word == kFiles || word.starts_with(typed)) lines += reports::printable(word) + "\n";
  }
  emit(arguments, lines);
  return Exit::success;
}

Exit run_script(const Arguments& arguments) {
  const std::string& shell = arguments.operands[0];
  if (shell != "bash" && shell != "zsh" && shell != "fish") {
    usage_error(fmt::format("there is completion for bash, zsh and fish, not for \"{}\"", shell));
  }
  emit(arguments, shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish);
  return Exit::success;
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .summary = "Print the completion script for bash, zsh or fish",
          .operands = {"SHELL", Value::text, 1, 1, {"bash", "fish", "zsh"}},
          .options = {output_option()},
          .examples = {"source <(ferrings completion bash)"},
          .run = run_script};
}

Command completion_words_command() {
  return {.name = "completion words",
          .summary = "Complete the last WORD of a command line",
          .operands = {"WORD", Value::text, 1, SIZE_MAX},
          .hidden = true,
          .run = run_words};
}

}  // namespace ferrings::cli
