// What the card says of itself.
#pragma once

#include <cstdint>
#include <string>

namespace recrash::vgpu {

constexpr std::int64_t kRegistersPerSm = 65536, kBlocksPerSm = 32;
constexpr std::int64_t kPlainSharedBytes = 48 << 10;  // for a kernel that has not opted in to more

std::int64_t shared_bytes_per_sm();
std::int64_t shared_bytes_reserved_per_block();

// As CUDA_VISIBLE_DEVICES has it.
std::string uuid_text(int index);

}  // namespace recrash::vgpu
