#include "harness/commands/build/unit.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "harness/base/installation.hpp"
#include "harness/base/process.hpp"
#include "harness/base/text.hpp"

namespace recrash::extension {
namespace {

constexpr int64_t kLargestText = 1_GiB;
constexpr const char* kNamesMacro = "-DHOSTCUDA_NAMES_";

std::string binding_in(const std::string& bytes) {
  constexpr std::string_view kPrefix = "PyInit_";
  for (std::size_t at = bytes.find(kPrefix); at != std::string::npos; at = bytes.find(kPrefix, at + 1)) {
    const std::string name = &bytes[at + kPrefix.size()];
    if (bytes[at - 1] == '\0' || bytes[at - 1] == '.') return name.substr(0, name.find('.'));
  }
  return "";
}

// The compiler's errors, and the lines of the user's own that led to them.
std::string errors_in(const std::string& text, const Path& log) {
  constexpr std::size_t kMostLines = 20, kLongestLine = 400;
  std::string errors;
  std::size_t count = 0;
  for (const std::string_view line : split(text, '\n')) {
    const auto has = [&](std::string_view words) { return line.find(words) != std::string_view::npos; };
    const bool telling = has("error") || has("Error") || has("required from here") ||
                         line.starts_with("In file included") || trimmed(line).starts_with("from ");
    if (telling && !has(" note: ") && count++ < kMostLines) errors += printable(line.substr(0, kLongestLine)) + "\n";
  }
  return errors + fmt::format("The compiler's whole output is in {}\n", printable(log.string()));
}

// From the rule for Make that -MMD writes, which leaves out the system's headers.
std::set<std::string> prerequisites_in(std::string_view rule) {
  std::set<std::string> files;
  std::string file;
  for (std::size_t at = rule.find(':') + 1; at < rule.size(); ++at) {
    const std::string_view two = rule.substr(at, 2);
    if (two == "\\ " || two == "\\#" || two == "$$") {
      file += rule[++at];
    } else if (two[0] != ' ' && two[0] != '\n' && two != "\\\n") {
      file += two[0];
    } else if (!file.empty()) {
      files.insert(std::exchange(file, ""));
    }
  }
  return files;
}

// ccache's direct mode would miss a new header that hides another. So it is also given a digest of the names in the
// folders that the preprocessor searches. Nothing if they hold too many to list quickly.
std::optional<std::string> digest_of_names(const BuildRequest& request, const Path& source, const Path& last_rule) try {
  namespace fs = std::filesystem;
  constexpr std::size_t kMostNames = 5000;
  std::set<Path> folders(request.includes.begin(), request.includes.end());
  folders.insert(source.parent_path());
  for (const std::string& file : prerequisites_in(exists(last_rule) ? read_text(last_rule) : ""))
    folders.insert(Path(file).parent_path());
  const std::set<Path> no_headers{".git", "__pycache__", ".py", ".recrash"};  // as a name, or an extension
  std::set<std::string> names;
  for (const Path& folder : folders) {
    fs::recursive_directory_iterator entry(fs::canonical(folder), fs::directory_options::follow_directory_symlink);
    for (; entry != end(entry); ++entry) {
      if (no_headers.contains(entry->path().filename()) || no_headers.contains(entry->path().extension())) {
        entry.disable_recursion_pending();
      } else if (names.insert(entry->path()).second && names.size() > kMostNames) {
        return std::nullopt;
      }
    }
  }
  return digest_of({names.begin(), names.end()});
} catch (const std::filesystem::filesystem_error&) {
  return std::nullopt;
}

// Through hostcuda-compile, and through a cache of the module's own, on which the user's settings for ccache have no
// bearing. ccache says in the file `hits` whether it had the object.
Printed compile(const Words& words, const std::string& ccache, const Path& hits, bool may_skip_preprocessing) {
  const Path wrapper = installation::programs() / "hostcuda-compile";
  Command command{words, {{"LC_ALL", "C"}}};  // its messages are read
  command.words.insert(command.words.begin(), exists(Path(ccache)) ? ccache : wrapper.string());
  for (const auto& [name, value] : inherited_variables()) {
    if (name.starts_with("CCACHE_")) command.variables[name] = std::nullopt;
  }
  // By descriptor, since ccache would split a path at a space, and expand a dollar sign in it.
  const Descriptor program(open(wrapper.c_str(), O_RDONLY | O_CLOEXEC), "hostcuda-compile");
  const Descriptor folder(open(hits.parent_path().c_str(), O_RDONLY | O_CLOEXEC), "the module's cache");
  const auto path_of = [](const Descriptor& file) { return fmt::format("/proc/{}/fd/{}", getpid(), file.number()); };
  for (const auto& [name, value] : Variables{{may_skip_preprocessing ? "CCACHE_DIRECT" : "CCACHE_NODIRECT", "1"},
                                             {"CCACHE_PREFIX", path_of(program)},
                                             {"CCACHE_NAMESPACE", digest_of({read_text(wrapper)})},
                                             {"CCACHE_CONFIGPATH", "/dev/null"},
                                             {"CCACHE_DIR", path_of(folder) + "/ccache"},
                                             {"CCACHE_STATSLOG", path_of(folder) + "/" + hits.filename().string()},
                                             {"CCACHE_MAXSIZE", "1G"},
                                             {"CCACHE_NOHASHDIR", "1"}})
    command.variables[name] = value;
  write_text(hits, "");
  return run_to_its_end(command);
}

}  // namespace

Unit build_unit(const Toolchain& tools, const BuildRequest& request, const Path& source) {
  const std::string stem = request.folder() / "cache" / (as_file_name(source.filename()) + "-" + digest_of({source}));
  Unit unit{.object = stem + ".o"};
  Words words = tools.compile(request, source);
  words.insert(words.end(), {"-MMD", "-MF", stem + ".d", "-MT", "object", "-c", source, "-o", unit.object});
  const std::optional<std::string> names = digest_of_names(request, source, stem + ".d");
  words.push_back(kNamesMacro + names.value_or(""));
  const Printed printed = compile(words, tools.ccache, stem + ".hits", names.has_value());
  write_text(stem + ".log", printed.text);
  if (!printed.succeeded) {
    unit.errors = errors_in(printed.text, stem + ".log");
    return unit;
  }
  const std::string bytes = read_text(unit.object, kLargestText);
  unit.digest = digest_of({bytes});
  unit.own_files = prerequisites_in(read_text(stem + ".d"));
  unit.binding = binding_in(bytes);
  unit.compiled = read_text(stem + ".hits").find("_cache_hit") == std::string::npos;
  // The source may have read from more folders than were known. Telling ccache now keeps the next build quick.
  if (const auto all_names = digest_of_names(request, source, stem + ".d"); all_names && all_names != names) {
    words.back() = kNamesMacro + *all_names;
    if (!compile(words, tools.ccache, stem + ".hits", true).succeeded) unit.errors = "it changed as it was compiled\n";
  }
  return unit;
}

}  // namespace recrash::extension
