// Programs and people match on these texts, so they are CUDA's own.
#include <algorithm>

#include "emulators/virtual/runtime/driver.hpp"

namespace recrash::vgpu {
namespace {

struct ErrorText {
  int error;
  const char *runtime_name, *driver_name, *description;
};

constexpr std::array kErrorTexts{
    ErrorText{kSuccess, "cudaSuccess", "CUDA_SUCCESS", "no error"},
    ErrorText{kInvalidValue, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    ErrorText{kOutOfMemory, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    ErrorText{kNotInitialised, "cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    ErrorText{kInvalidConfiguration, "cudaErrorInvalidConfiguration", "CUDA_ERROR_INVALID_VALUE",
              "invalid configuration argument"},
    ErrorText{kInvalidSymbol, "cudaErrorInvalidSymbol", "CUDA_ERROR_NOT_FOUND", "invalid device symbol"},
    ErrorText{kInvalidDeviceFunction, "cudaErrorInvalidDeviceFunction", "CUDA_ERROR_INVALID_HANDLE",
              "invalid device function"},
    ErrorText{kNoDevice, "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    ErrorText{kInvalidDevice, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    ErrorText{kInvalidHandle, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    ErrorText{kNotFound, "cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    ErrorText{kIllegalAddress, "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS",
              "an illegal memory access was encountered"},
    ErrorText{kOutOfResources, "cudaErrorLaunchOutOfResources", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
              "too many resources requested for launch"},
    ErrorText{kPeerAccessAlreadyEnabled, "cudaErrorPeerAccessAlreadyEnabled", "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED",
              "peer access is already enabled"},
    ErrorText{kAssertFailed, "cudaErrorAssert", "CUDA_ERROR_ASSERT", "device-side assert triggered"},
    ErrorText{kHostMemoryAlreadyRegistered, "cudaErrorHostMemoryAlreadyRegistered",
              "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED",
              "part or all of the requested memory range is already mapped"},
    ErrorText{kHostMemoryNotRegistered, "cudaErrorHostMemoryNotRegistered", "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED",
              "pointer does not correspond to a registered memory region"},
    ErrorText{kStackError, "cudaErrorHardwareStackError", "CUDA_ERROR_HARDWARE_STACK_ERROR", "hardware stack error"},
    ErrorText{kMisalignedAddress, "cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    ErrorText{kLaunchFailure, "cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    ErrorText{kCooperativeLaunchTooLarge, "cudaErrorCooperativeLaunchTooLarge",
              "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch"},
    ErrorText{kNotSupported, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
};

ErrorText text_for(int error) {
  constexpr const char* kUnknown = "unrecognized error code";
  const auto* const found = std::ranges::find(kErrorTexts, error, &ErrorText::error);
  return found != kErrorTexts.end() ? *found : ErrorText{error, kUnknown, kUnknown, kUnknown};
}

}  // namespace

RECRASH_EXPORT const char* cudaGetErrorName(int error) { return text_for(error).runtime_name; }
RECRASH_EXPORT const char* cudaGetErrorString(int error) { return text_for(error).description; }
RECRASH_EXPORT CudaError cuGetErrorName(int error, const char** name) {
  return give(name, text_for(error).driver_name);
}
RECRASH_EXPORT CudaError cuGetErrorString(int error, const char** text) {
  return give(text, text_for(error).description);
}

}  // namespace recrash::vgpu
