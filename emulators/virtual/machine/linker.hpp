// Gives an address to each thing that a kernel names, and gathers the functions that it can call.
#pragma once

#include "emulators/virtual/machine/program.hpp"

namespace recrash::vgpu {

class ProgramLinker {
 public:
  ProgramLinker(KernelProgram& program, const VariableFinder& find_variable)
      : program_(program), find_variable_(find_variable) {}

  [[nodiscard]] KernelProgram& program() const { return program_; }

  // Reads the function and lays out its variables, if that is still to do. Its steps are made later.
  Routine& routine_for(const FunctionHead& head);
  void add_every_device_function();

  // Of one of the routine's own variables, or of one of the module's. Otherwise null.
  [[nodiscard]] const Variable* variable_named(const Routine& routine, const Operand& operand) const;
  [[nodiscard]] const FunctionHead* function_named(const Operand& operand) const;
  [[nodiscard]] static bool is_kernel_parameter(const Routine& routine, const Operand& operand);

  // Where a variable is. For a kernel's parameter, that is its offset.
  AddressOrigin locate(const Routine& routine, const Operand& variable);

 private:
  AddressOrigin place_shared(const Variable& variable);

  KernelProgram& program_;
  const VariableFinder& find_variable_;
  std::map<const FunctionHead*, Routine*> known_;
};

// What a pointer to it holds.
inline uint64_t address_of(const FunctionHead& function) { return reinterpret_cast<uint64_t>(&function); }

// For each register, all that an address in it can come from; or nothing, if that is not known.
using RegisterOrigins = std::vector<std::vector<AddressOrigin>>;
RegisterOrigins trace_origins(const Routine& routine, ProgramLinker& linker);

void make_steps(Routine& routine, ProgramLinker& linker);

}  // namespace recrash::vgpu
