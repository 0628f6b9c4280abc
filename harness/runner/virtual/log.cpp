#include "harness/runner/virtual/log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "harness/base/limits.hpp"
#include "harness/base/text.hpp"
#include "harness/base/users_json.hpp"

namespace recrash {
namespace {

template <class... Kinds>
void read_kind(const Json& json, std::variant<Kinds...>& what) {
  const std::string kind = json.at("kind");
  if (((kind != Kinds::kKind) && ...)) throw std::invalid_argument(kind);
  ((kind == Kinds::kKind ? void(what = json.get<Kinds>()) : void()), ...);
}

LogRecord record_in(std::string_view line) try {
  const Json json = parse_users_json(line, "the line", {kDeepestNesting});
  LogRecord record{json.at("process"), json.at("seconds"), {}, std::string(line)};
  read_kind(json, record.what);
  return record;
} catch (const std::exception&) {
  return {.what = vgpu::LoggedRefusal{
              fmt::format("a line of the virtual GPU's log cannot be read, as when TMPDIR is full: {:.100}", line)}};
}

}  // namespace

VirtualLog::VirtualLog(const Path& folder, Listener listener)
    : file_(absolute(folder) / "log.jsonl"),
      reader_(open(file_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), file_.c_str()),
      listener_(std::move(listener)) {}

void VirtualLog::follow() {
  std::array<char, 64_KiB> buffer{};
  for (ssize_t count = 0; (count = read(reader_.number(), buffer.data(), buffer.size())) > 0;) {
    unfinished_line_.append(buffer.data(), count);
    const std::size_t whole = unfinished_line_.rfind('\n') + 1;
    for (const std::string_view line : split(std::string_view(unfinished_line_).substr(0, whole), '\n')) {
      if (!line.empty()) listener_(record_in(line));
    }
    unfinished_line_.erase(0, whole);
  }
}

void VirtualLog::finish() {
  follow();
  if (!unfinished_line_.empty()) listener_(record_in(std::exchange(unfinished_line_, "")));
}

}  // namespace recrash
