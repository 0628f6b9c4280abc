#include "harness/commands/completion.hpp"

#include <algorithm>
#include <set>

#include "harness/base/text.hpp"
#include "harness/commands/commands.hpp"
#include "harness/runner/sanitizer/command.hpp"

namespace recrash {
namespace {

using Candidates = std::vector<std::string>;

CaseLibrary cases_named_in(const Candidates& words) {
  const auto option = std::find(words.begin(), words.end() - 1, "--cases");
  return CaseLibrary(option + 1 < words.end() ? std::optional<Path>(option[1]) : std::nullopt);
}

Candidates values_of(const std::string& option, const Candidates& words) {
  if (option == "--gpu") return names_in(cases_named_in(words).profiles()->all());
  if (option == "--impl") return kNamedImplementations;
  if (option == "--device") return {"auto", "host", "virtual", "cuda"};
  if (option == "--checks") return kChecks;
  if (option == "--sanitizer-tools") return kSanitizerTools;
  if (option == "--std") return {"c++17", "c++20"};
  return {};
}

Candidates targets(const Candidates& words) {
  const CaseLibrary cases = cases_named_in(words);
  const std::size_t slash = words.back().find('/');
  if (slash == std::string::npos) return cases.names();
  const Case loaded = cases.select(words.back().substr(0, slash)).front().found;
  Candidates addresses = names_in(loaded.scenarios);
  for (std::string& address : addresses) address.insert(0, loaded.name + "/");
  return addresses;
}

Candidates candidates(const CLI::App& app, const Candidates& words) {
  const CLI::App& command = words.size() > 1 ? *app.get_subcommand(words.front()) : app;
  Candidates found;
  if (words.back().starts_with('-')) {
    for (const CLI::Option* const option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) found.push_back("--" + name);
    }
    return found;
  }
  if (words.size() == 1) {
    for (const CLI::App* const each : app.get_subcommands({})) found.push_back(each->get_name());
    return found;
  }
  const std::string& previous = words[words.size() - 2];
  if (previous.starts_with('-') && command.get_option(previous)->get_items_expected_min() > 0) {
    found = values_of(previous, words);
    for (std::string& value : found) value.insert(0, words.back().substr(0, words.back().rfind(',') + 1));
    return found;
  }
  if (words.front() == "completion") return {"bash", "zsh"};
  return command.get_option_no_throw("target") != nullptr ? targets(words) : found;
}

}  // namespace

std::string completion_script(const std::string& shell) {
  if (shell == "zsh") {
    return R"zsh(#compdef recrash
_recrash() {
  local -a found=(${(f)"$(${(Q)words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -- $found || _files
}
if [[ $funcstack[1] == _recrash ]]; then _recrash "$@"; else compdef _recrash recrash; fi
)zsh";
  }
  return R"bash(_recrash() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    printf -v word %q "$word"
    COMPREPLY+=("${word//\\,/,}")
  done < <("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _recrash recrash
)bash";
}

Candidates completions(const CLI::App& app, const Candidates& words) try {
  Candidates found = words.empty() ? Candidates() : candidates(app, words);
  std::erase_if(found,
                [&](const std::string& word) { return !word.starts_with(words.back()) || printable(word) != word; });
  return found;
} catch (const std::exception&) {
  return {};  // a half-typed line is often wrong
}

}  // namespace recrash
