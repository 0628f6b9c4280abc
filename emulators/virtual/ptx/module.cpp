#include <charconv>

#include "emulators/virtual/ptx/declarations.hpp"

namespace recrash::vgpu {
namespace {

std::vector<Variable> read_parameters(PtxTokens& tokens) {
  std::vector<Variable> parameters;
  if (!tokens.accept("(") || tokens.accept(")")) return parameters;
  do {
    tokens.expect(".param");
    parameters.push_back(read_variables(tokens, StateSpace::param, /*only_one=*/true).front());
  } while (tokens.accept(","));
  tokens.expect(")");
  return parameters;
}

std::array<int64_t, 3> read_extent(PtxTokens& tokens) {
  std::array<int64_t, 3> extent{1, 1, 1};
  for (int64_t& side : extent) {
    side = static_cast<int64_t>(tokens.count(1 << 20));
    if (!tokens.accept(",")) break;
  }
  return extent;
}

void read_tuning(PtxTokens& tokens, FunctionHead& head) {
  const std::string_view directive = tokens.next();
  if (directive == ".pragma") return tokens.skip_past(";");
  if (!tokens.at_number()) return;
  const std::array extent = read_extent(tokens);
  const int64_t size = extent[0] * extent[1] * extent[2];
  if (directive == ".maxntid" || directive == ".reqntid") head.most_threads = size;
  if (directive == ".reqntid") head.required_block = extent;
  if (directive == ".reqnctapercluster") head.needs_cluster = size > 1;
}

void read_function(PtxTokens& tokens, bool is_kernel, PtxModule& module) {
  FunctionHead head{.name = {}, .is_kernel = is_kernel};
  if (!is_kernel) head.results = read_parameters(tokens);
  head.name = tokens.name();
  head.parameters = read_parameters(tokens);
  while (tokens.peek().starts_with('.')) read_tuning(tokens, head);
  if (!tokens.accept(";")) head.body = tokens.braces();
  if (!head.body.empty() || !module.functions.contains(head.name)) module.functions[head.name] = head;
}

void read_file_name(PtxTokens& tokens, PtxModule& module) {
  std::string& path = module.files[tokens.integer()];
  const std::string_view quoted = tokens.peek();
  if (quoted.size() < 2 || !quoted.starts_with('"')) tokens.fail("a path");
  for (std::size_t at = 1; at + 1 < quoted.size(); ++at) {
    unsigned byte = static_cast<unsigned char>(quoted[at]);
    if (byte == '\\') {  // then a character, or three octal digits
      const std::string_view digits = quoted.substr(++at, 3);
      byte = static_cast<unsigned char>(quoted[at]);
      at +=
          std::max<std::ptrdiff_t>(std::from_chars(digits.begin(), digits.end(), byte, 8).ptr - digits.begin(), 1) - 1;
    }
    path += static_cast<char>(byte);
  }
  tokens.next();
  while (tokens.accept(",")) tokens.integer();
}

void read_target(PtxTokens& tokens, PtxModule& module) {
  do {
    const std::string_view word = tokens.name();
    if (word.starts_with("sm_")) std::from_chars(word.begin() + 3, word.end(), module.target);
  } while (tokens.accept(","));
}

}  // namespace

PtxModule read_module(std::string_view text) {
  PtxModule module;
  PtxTokens tokens(text);
  tokens.expect(".version");
  tokens.number();
  while (!tokens.peek().empty()) {
    const bool external = tokens.accept(".extern");
    while (tokens.accept(".visible") || tokens.accept(".weak") || tokens.accept(".common")) {
    }
    if (const auto space = space_declared_by(tokens.peek())) {
      tokens.next();
      for (Variable& variable : read_variables(tokens, *space)) {
        variable.external = external;
        if (!external || !module.variables.contains(variable.name)) module.variables[variable.name] = variable;
      }
      tokens.expect(";");
    } else if (tokens.peek() == ".entry" || tokens.peek() == ".func") {
      read_function(tokens, tokens.next() == ".entry", module);
    } else if (tokens.accept(".target")) {
      read_target(tokens, module);
    } else if (tokens.accept(".address_size")) {
      tokens.expect("64");
    } else if (tokens.accept(".file")) {
      read_file_name(tokens, module);
    } else if (tokens.accept(".section")) {
      tokens.next();
      tokens.braces();
    } else if (tokens.accept(".pragma")) {
      tokens.skip_past(";");
    } else {
      tokens.fail("a declaration");
    }
  }
  return module;
}

}  // namespace recrash::vgpu
