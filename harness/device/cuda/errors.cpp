#include "harness/device/cuda/errors.hpp"

#include <fmt/format.h>

namespace recrash::cuda {
namespace {

Outcome outcome_for(int code) {
  switch (code) {
    case 2:  // cudaErrorMemoryAllocation
      return Outcome::out_of_memory;
    case 700:  // cudaErrorIllegalAddress
    case 716:  // cudaErrorMisalignedAddress
    case 717:  // cudaErrorInvalidAddressSpace
      return Outcome::illegal_access;
    case 1:    // cudaErrorInvalidValue, which newer runtimes give for a bad grid
    case 9:    // cudaErrorInvalidConfiguration
    case 98:   // cudaErrorInvalidDeviceFunction
    case 209:  // cudaErrorNoKernelImageForDevice
    case 222:  // cudaErrorUnsupportedPtxVersion
    case 701:  // cudaErrorLaunchOutOfResources
      return Outcome::launch_error;
    case 702:  // cudaErrorLaunchTimeout
      return Outcome::timeout;
    case 214:  // cudaErrorECCUncorrectable
    case 220:  // cudaErrorNvlinkUncorrectable
      return Outcome::hardware_fault;
    default:  // among them 710, a failed assertion, and 719, a launch failure of no stated kind
      return Outcome::crashed;
  }
}

}  // namespace

Verdict verdict_for_error(int code, const std::string& text, const std::optional<std::string>& kernel) {
  const Outcome outcome = outcome_for(code);
  const std::string error = fmt::format("CUDA error {}: {}", code, text);
  if (outcome == Outcome::hardware_fault || !kernel) return {outcome, error};
  return {outcome, fmt::format("{}: {}", *kernel, error), Fault{.kernel = kernel}};
}

std::optional<Verdict> verdict_for_message(const std::string& message) {
  const auto says = [&](const char* text) { return message.find(text) != std::string::npos; };
  if (says("CUBLAS_STATUS_ALLOC_FAILED") || says("out of memory")) return Verdict{Outcome::out_of_memory, message};
  if (says("CUDA error") || says("CUBLAS_STATUS_")) return Verdict{Outcome::crashed, message};
  return std::nullopt;
}

}  // namespace recrash::cuda
