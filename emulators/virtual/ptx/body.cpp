#include <algorithm>
#include <charconv>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "emulators/virtual/ptx/declarations.hpp"

namespace recrash::vgpu {
namespace {

// The names that one pair of braces declares.
struct NameScope {
  std::size_t first_instruction = 0;
  std::unordered_map<std::string_view, Operand> names = {};
  std::unordered_map<std::string_view, std::pair<Scalar, uint64_t>> register_ranges = {};  // %r<8>
  std::unordered_map<std::string_view, std::size_t> labels = {};
};

class BodyReader {
 public:
  explicit BodyReader(const FunctionHead& head) : tokens_(head.body) {
    tokens_.expect("{");
    scopes_.emplace_back();
    for (const Variable& variable : head.results) declare(variable);
    for (const Variable& variable : head.parameters) declare(variable);
  }

  FunctionBody read() && {
    while (!scopes_.empty()) statement();
    body_.instructions.push_back({.opcode = "ret", .line = line_, .is_labelled = labelled_});
    return std::move(body_);
  }

 private:
  static constexpr std::size_t kDeepest = 64;

  void statement() {
    if (tokens_.accept("{")) {
      if (scopes_.size() == kDeepest) tokens_.fail("less nesting");
      scopes_.push_back({body_.instructions.size()});
    } else if (tokens_.accept("}")) {
      close_scope();
    } else if (tokens_.accept(".reg")) {
      declare_registers();
    } else if (tokens_.accept(".loc")) {
      locate();
    } else if (tokens_.accept(".pragma")) {
      tokens_.skip_past(";");
    } else if (const auto space = space_declared_by(tokens_.peek())) {
      tokens_.next();
      for (const Variable& variable : read_variables(tokens_, *space)) declare(variable);
      tokens_.expect(";");
    } else if (!tokens_.accept(";")) {
      const std::optional<Operand> guard = tokens_.accept("@") ? std::optional(atom()) : std::nullopt;
      const std::string_view word = tokens_.name();
      !guard&& tokens_.accept(":") ? label(word) : instruction(word, guard);
    }
  }

  void declare(const Variable& variable) {
    scopes_.back().names[variable.name] = {.kind = Operand::Kind::variable, .value = std::ssize(body_.variables)};
    body_.variables.push_back(variable);
  }

  Operand new_register(NameScope& scope, std::string_view name, Scalar type) {
    body_.registers.push_back(type);
    return scope.names[name] = {.kind = Operand::Kind::reg, .value = std::ssize(body_.registers) - 1, .name = name};
  }

  void declare_registers() {
    const auto type = tokens_.peek().starts_with('.') ? scalar_named(tokens_.peek().substr(1)) : std::nullopt;
    if (!type) tokens_.fail("a scalar type");
    tokens_.next();
    do {
      const std::string_view name = tokens_.name();
      if (tokens_.accept("<")) {
        scopes_.back().register_ranges[name] = {*type, tokens_.count(UINT32_MAX)};
        tokens_.expect(">");
      } else {
        new_register(scopes_.back(), name, *type);
      }
    } while (tokens_.accept(","));
    tokens_.expect(";");
  }

  // An inlined call is named by the file, line and column of an earlier .loc.
  void locate() {
    const auto place = [&] { return std::array{tokens_.integer(), tokens_.integer(), tokens_.integer()}; };
    const std::array here = place();
    LineEntry entry{here[0], here[1]};
    while (tokens_.accept(",")) {
      if (tokens_.name() != "inlined_at") {
        atom();
        continue;
      }
      const std::array call = place();
      if (latest_lines_.try_emplace(call, body_.lines.size()).second) body_.lines.push_back({call[0], call[1]});
      entry.inlined_at = latest_lines_.at(call);
    }
    line_ = latest_lines_[here] = static_cast<int>(body_.lines.size());
    body_.lines.push_back(entry);
  }

  void label(std::string_view name) {
    if (tokens_.accept(".callprototype") || tokens_.accept(".calltargets")) {
      tokens_.skip_past(";");
    } else if (tokens_.accept(".branchtargets")) {
      scopes_.back().names[name] = list(";");
    } else {
      scopes_.back().labels[name] = body_.instructions.size();
      labelled_ = true;
    }
  }

  static void resolve_labels(Operand& operand, const NameScope& scope) {
    for (Operand& item : operand.items) resolve_labels(item, scope);
    if (operand.kind != Operand::Kind::name) return;
    if (const auto label = scope.labels.find(operand.name); label != scope.labels.end())
      operand = {.kind = Operand::Kind::label, .value = static_cast<int64_t>(label->second)};
  }

  void close_scope() {
    const NameScope& scope = scopes_.back();
    for (std::size_t index = scope.first_instruction; !scope.labels.empty() && index < body_.instructions.size();
         ++index) {
      for (Operand& operand : body_.instructions[index].operands) resolve_labels(operand, scope);
    }
    scopes_.pop_back();
  }

  Operand named(std::string_view name) {
    const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    uint64_t number = UINT64_MAX;
    std::from_chars(name.begin() + stem.size(), name.end(), number);
    for (NameScope& scope : std::views::reverse(scopes_)) {
      if (const auto known = scope.names.find(name); known != scope.names.end()) return known->second;
      const auto range = scope.register_ranges.find(stem);
      if (range != scope.register_ranges.end() && number < range->second.second)
        return new_register(scope, name, range->second.first);
    }
    if (name == "WARP_SZ") return {.kind = Operand::Kind::integer, .value = 32};
    return {.kind = name == "_" ? Operand::Kind::sink : Operand::Kind::name, .name = name};
  }

  Operand atom() {
    if (tokens_.at_number() || tokens_.peek() == "(") return tokens_.expression();
    const bool negated = tokens_.accept("!");
    Operand found = named(tokens_.name());
    found.negated = negated;
    if (tokens_.accept("+") || tokens_.peek() == "-") found.offset = tokens_.expression().value;
    return found;
  }

  Operand list(std::string_view end) {
    Operand all{.kind = Operand::Kind::list};
    if (tokens_.accept(end)) return all;
    do {
      all.items.push_back(atom());
      if (all.items.back().kind == Operand::Kind::list) tokens_.fail("no list in a list");
    } while (tokens_.accept(","));
    tokens_.expect(end);
    return all;
  }

  Operand operand(bool is_call) {
    if (is_call && tokens_.accept("(")) return list(")");
    if (tokens_.accept("[")) {
      Operand address{.kind = Operand::Kind::address, .items = {atom()}};
      address.value = std::exchange(address.items[0].offset, 0);
      if (tokens_.peek() == ",") address.items.clear();  // a texture's coordinates, which nothing here runs
      tokens_.skip_past("]");
      return address;
    }
    const Operand first = tokens_.accept("{") ? list("}") : atom();
    return tokens_.accept("|") ? Operand{.kind = Operand::Kind::pair, .items = {first, atom()}} : first;
  }

  void instruction(std::string_view opcode, const std::optional<Operand>& guard) {
    Instruction made{.opcode = opcode, .guard = guard, .line = line_, .is_labelled = std::exchange(labelled_, false)};
    if (tokens_.peek() != ";") {
      do {
        made.operands.push_back(operand(made.verb() == "call"));
      } while (tokens_.accept(","));
    }
    tokens_.expect(";");
    body_.instructions.push_back(std::move(made));
  }

  PtxTokens tokens_;
  FunctionBody body_;
  std::vector<NameScope> scopes_;
  std::map<std::array<int64_t, 3>, int> latest_lines_;
  int line_ = -1;
  bool labelled_ = false;
};

}  // namespace

bool Instruction::has_result() const {
  if (operands.empty() || operands[0].kind == Operand::Kind::address) return false;
  if (verb() == "bar" || verb() == "barrier") return opcode.find(".red") != std::string_view::npos;
  return verb() != "brx" && verb() != "call" && verb() != "nanosleep";
}

FunctionBody read_body(const FunctionHead& head) { return BodyReader(head).read(); }

}  // namespace recrash::vgpu
