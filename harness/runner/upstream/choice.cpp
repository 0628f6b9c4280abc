#include "harness/runner/upstream/choice.hpp"

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"

namespace recrash {
namespace {

bool is_one_of_ours(const Case& owner) {
  std::error_code absent;
  return equivalent(owner.file, installation::root() / "cases" / owner.name / "case.toml", absent);
}

UpstreamEntry entry_at(UpstreamName name, const std::string& version, const Case& owner) try {
  name.version = version;
  return find_upstream_entry(name);
} catch (const BadInput& error) {
  throw BadInput("{}: {}", owner.file.string(), error.what());
}

// From the release that mends the fault on, the original must do what `mended` does.
void move_to_release(Task& task, const UpstreamName& name, const std::string& version, const Case& owner,
                     const Scenario& scenario) {
  const UpstreamEntry& entry = task.upstream.emplace(entry_at(name, version, owner));
  if (!owner.mended_in || entry.position < entry_at(name, *owner.mended_in, owner).position) return;
  const auto mended = std::ranges::find(scenario.expectations, kMended, &Expectation::impl);
  if (mended == scenario.expectations.end()) return;
  task.expectation = *mended;
  task.expectation.impl = "original";
}

}  // namespace

bool choose_release(Task& task, const Request& request, const Case& owner, const Scenario& scenario,
                    const Op::Original* op_original) {
  const bool is_mended = task.expectation.impl == kMended;
  const std::optional<UpstreamName> name = op_original != nullptr ? op_original->upstream : owner.upstream;
  if (!name) {
    if (is_mended) throw BadInput("{}: mended_in needs an original from upstream/packages.toml", owner.file.string());
    return true;
  }
  const UpstreamEntry faulty = entry_at(*name, name->version, owner);
  const UpstreamEntry mended = entry_at(*name, owner.mended_in.value_or(name->version), owner);
  if (owner.mended_in && mended.position <= faulty.position)
    throw BadInput("{}: mended_in must be a later release than {}", owner.file.string(), faulty.release());
  task.upstream = is_mended ? mended : faulty;
  if (request.upstream && request.upstream->package == name->package) {
    if (is_mended && request.impls.empty()) return false;
    if (!is_mended) move_to_release(task, *name, request.upstream->version, owner, scenario);
    task.provenance.clear();  // so that no reconstruction stands in for the release that was named
  }
  // An op's own originals are recrash's choice. Any other release is the case file's.
  if ((is_mended || op_original == nullptr) && !is_one_of_ours(owner) && !request.impl_from_case) {
    task.left_out = {Outcome::skipped,
                     fmt::format("this case is not one of recrash's own, so {} is downloaded and run only with "
                                 "--impl-from-case",
                                 task.upstream->release())};
  }
  return true;
}

}  // namespace recrash
