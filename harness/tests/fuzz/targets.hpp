// Every parser of recrash's own, as a function of bytes.
#pragma once

#include <map>
#include <string>

namespace recrash {

// It returns if the input was read or properly refused. Anything that it throws is a finding.
using FuzzTarget = void (*)(const std::string& input);

const std::map<std::string, FuzzTarget>& fuzz_targets();

// The virtual GPU's readers. PTX is also turned into steps, but is not run.
void fuzz_ptx(const std::string& input);
void fuzz_fatbin(const std::string& input);

}  // namespace recrash
