// What libFuzzer calls. RECRASH_FUZZ_TARGET names the parser.
#include <cstdint>
#include <cstdlib>

#include "harness/fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("RECRASH_FUZZ_TARGET");
  static const recrash::FuzzTarget target = recrash::fuzz_targets().at(name != nullptr ? name : "");
  target({data, data + size});
  return 0;
}
