#include "harness/commands/new_case.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "harness/base/bad_input.hpp"
#include "harness/base/text.hpp"
#include "harness/model/toml.hpp"

namespace recrash {
namespace {

std::string toml_string(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value(text), toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string case_text(const NewCase& about) {
  std::string text = fmt::format(
      "format_version = 1\ntitle = {}\ncause = \"unknown\" # or probable, confirmed\n# report = "
      "\"owner/repository#123\"\n",
      toml_string(about.title));
  if (about.original) text += fmt::format("original = {}\n", toml_string(*about.original));
  text += fmt::format("\n[scenario.fault]\nfixture = \"fault.h5\"\ngpus = [\"{}\"]\n", kDefaultProfile);
  if (about.memory) text += fmt::format("memory = [\"{}\"]\n", exact_size(*about.memory));
  for (const Expectation& expectation : about.expectations) {
    text += fmt::format("expect.{} = {{ outcome = \"{}\"",
                        is_users(expectation.impl) ? toml_string(expectation.impl) : expectation.impl,
                        to_text(expectation.outcome));
    if (expectation.kernel) text += ", kernel = " + toml_string(*expectation.kernel);
    if (expectation.access) text += ", access = " + toml_string(*expectation.access);
    text += " }\n";
  }
  return text;
}

}  // namespace

void require_new_case(const Path& cases, const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  const std::string ending = lower_case(Path(name).extension().string());
  if (name.empty() || name.size() > 100 || !std::ranges::all_of(name, allowed) || name[0] == '.' || name[0] == '-' ||
      ending == ".h5" || ending == ".hdf5") {
    throw BadInput("'{:.120}' cannot name a case: use up to 100 letters, digits, '-', '_' and '.', as in pool-overflow",
                   name);
  }
  std::error_code absent;
  if (exists(symlink_status(cases / name, absent))) throw BadInput("{}: exists already", (cases / name).string());
}

void write_case(const Path& folder, const NewCase& about) {
  const Path partial = folder.parent_path() / fmt::format(".{}.{}.partial", folder.filename().string(), getpid());
  require_writable_folder(partial);
  try {
    std::filesystem::copy_file(about.fixture, partial / "fault.h5");
    write_text(partial / "README.md",
               fmt::format("# {}\n\n## Symptom\n\n## Cause\n\n## How sure\n\n## Fix\n", folder.filename().string()));
    write_text(partial / "case.toml", case_text(about));
    std::filesystem::rename(partial, folder);
  } catch (const std::exception& error) {
    std::error_code ignored;
    std::filesystem::remove_all(partial, ignored);
    throw BadInput("{}: cannot be written: {}", folder.string(), error.what());
  }
}

}  // namespace recrash
