#include "emulators/virtual/checks/site_roles.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>
#include <tuple>

namespace recrash::vgpu {
namespace {

bool is_volatile_access(const Instruction& instruction) {
  return (instruction.verb() == "ld" || instruction.verb() == "st") &&
         (has_modifier(instruction, "volatile") || has_modifier(instruction, "cg") || has_modifier(instruction, "cv"));
}

// How a routine uses the values that it loads.
class ValueUses {
 public:
  explicit ValueUses(const FunctionBody& body)
      : is_read_(body.registers.size()), decides_(body.registers.size()), is_stored_(body.registers.size()) {
    for (const Instruction& instruction : body.instructions) {
      for (const Operand& operand : std::span(instruction.operands).subspan(instruction.has_result() ? 1 : 0))
        for_each_register(operand, [&](std::size_t reg) { is_read_[reg] = true; });
      if (instruction.guard) for_each_register(*instruction.guard, [&](std::size_t reg) { decides_[reg] = true; });
      if (instruction.verb() != "st" || instruction.operands.size() < 2) continue;
      // What a function returns may decide a branch.
      std::vector<bool>& used = instruction.opcode.starts_with("st.param") ? decides_ : is_stored_;
      for_each_register(instruction.operands[1], [&](std::size_t reg) { used[reg] = true; });
    }
    if (std::ranges::none_of(body.instructions, is_volatile_access)) return;
    follow_back(body, decides_);
    follow_back(body, is_stored_);
    for (const Instruction& each : body.instructions) {
      if (is_volatile_access(each) && has_result_in(each, is_stored_)) stored_.insert(address_in(each));
    }
    for (std::size_t end = 0; end < body.instructions.size(); ++end) {
      const Instruction& branch = body.instructions[end];
      if (branch.verb() == "bra" && !branch.operands.empty() && std::cmp_less_equal(branch.operands[0].value, end))
        find_spins(std::span(body.instructions).first(end).subspan(branch.operands[0].value));
    }
  }

  [[nodiscard]] bool is_read(const Instruction& load) const { return has_result_in(load, is_read_); }
  [[nodiscard]] bool decides_a_branch(const Instruction& load) const { return has_result_in(load, decides_); }
  // These go by the address, since each use of a volatile is a load of its own, and nvcc often peels a loop's first
  // turn.
  [[nodiscard]] bool is_stored(const Instruction& load) const { return stored_.contains(address_in(load)); }
  [[nodiscard]] bool spins(const Instruction& load) const { return polled_.contains(address_in(load)); }

 private:
  using Address = std::tuple<int64_t, std::string_view, int64_t>;

  static Address address_in(const Instruction& load) {
    if (load.operands.size() < 2 || load.operands[1].items.empty()) return {};
    return {load.operands[1].items[0].value, load.operands[1].items[0].name, load.operands[1].value};
  }

  static bool has_result_in(const Instruction& instruction, const std::vector<bool>& registers) {
    bool found = false;
    if (instruction.has_result())
      for_each_register(instruction.operands[0], [&](std::size_t reg) { found |= registers[reg]; });
    return found;
  }

  // Adds the registers that those are worked out from.
  static void follow_back(const FunctionBody& body, std::vector<bool>& registers) {
    bool grew = true;
    const auto add = [&](std::size_t reg) {
      grew |= !registers[reg];
      registers[reg] = true;
    };
    while (std::exchange(grew, false)) {
      for (const Instruction& instruction : body.instructions | std::views::reverse) {
        if (!has_result_in(instruction, registers)) continue;
        for (const Operand& operand : std::span(instruction.operands).subspan(1)) {
          if (operand.kind != Operand::Kind::address) for_each_register(operand, add);
        }
      }
    }
  }

  void find_spins(std::span<const Instruction> loop) {
    if (std::ranges::any_of(loop, [](const Instruction& each) { return each.verb() == "st"; })) return;
    for (const Instruction& each : loop) {
      if (is_volatile_access(each) && decides_a_branch(each)) polled_.insert(address_in(each));
    }
  }

  std::vector<bool> is_read_, decides_, is_stored_;
  std::set<Address> polled_, stored_;
};

SiteRole role_of(const AccessSite& site, const ValueUses& uses) {
  using enum SiteRole::Strength;
  const Instruction& instruction = *site.instruction;
  const auto has = [&](std::string_view modifier) { return has_modifier(instruction, modifier); };
  SiteRole role{.writes = site.write,
                .acquires = has("acquire") || has("acq_rel"),
                .releases = has("release") || has("acq_rel"),
                .is_block_scoped = has("cta"),
                .is_compare_and_swap = has("cas"),
                .is_asynchronous = site.write && instruction.verb() == "cp"};
  const bool updates = instruction.verb() == "atom" || instruction.verb() == "red";
  role.strength = updates || has("relaxed") || role.acquires || role.releases ? atomic
                  : is_volatile_access(instruction)                           ? is_volatile
                                                                              : weak;
  role.observes = role.is_strong() && (role.acquires || uses.is_read(instruction));
  const bool steers = !site.write && role.is_strong() && uses.decides_a_branch(instruction);
  role.spins = (!site.write && role.is_atomic()) || (steers && uses.spins(instruction));
  role.reads_a_flag = role.spins || (steers && !uses.is_stored(instruction));
  return role;
}

}  // namespace

bool has_modifier(const Instruction& instruction, std::string_view modifier) {
  for (std::string_view rest = instruction.opcode; rest.find('.') != std::string_view::npos;) {
    rest.remove_prefix(rest.find('.') + 1);
    if (rest.substr(0, rest.find('.')) == modifier) return true;
  }
  return false;
}

SiteRoles::SiteRoles(const KernelProgram& program) {
  const auto add_fence = [&](bool is_block_scoped) {
    has_fences = true;
    orders_blocks |= !is_block_scoped;
  };
  std::vector<ValueUses> uses;
  uses.reserve(program.routines.size());
  for (const auto& routine : program.routines) {
    uses.emplace_back(routine->body);
    for (const Instruction& instruction : routine->body.instructions) {
      if (instruction.verb() == "membar" || instruction.verb() == "fence") add_fence(has_modifier(instruction, "cta"));
    }
  }
  for (const AccessSite& site : program.sites) {
    const SiteRole& role = sites.emplace_back(role_of(site, uses[site.routine->index]));
    has_block_scopes |= role.is_block_scoped;
    if (role.acquires || role.releases) add_fence(role.is_block_scoped);
  }
}

}  // namespace recrash::vgpu
