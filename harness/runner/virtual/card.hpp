// Puts a process on the virtual GPU, or takes it off.
#pragma once

#include "emulators/virtual/protocol.hpp"
#include "harness/base/process.hpp"
#include "harness/base/scratch_folder.hpp"
#include "harness/events/protocol.hpp"
#include "harness/model/profile.hpp"

namespace recrash {

// The hidden command that a process on the virtual GPU calls back.
constexpr const char* kBuildAtenCommand = "__build-aten";

// One card of the profile's kind with this much memory, and every check on.
vgpu::VirtualCard virtual_card(const Profile& profile, int64_t memory);

// The hazards whose checks are off.
std::vector<Outcome> unchecked_on(const vgpu::VirtualCard& card);

// The card that this process was itself started on, by `recrash run`.
std::optional<vgpu::VirtualCard> inherited_card();

// The profile of a GPU that CUDA described, if that GPU is virtual.
std::optional<std::string> virtual_profile(const DeviceOpened& gpu);

// What puts a child process, and its own, on the card. They may need `scratch` for as long as they run.
// Throws BadInput if the library is not there, or cannot be preloaded from where it is.
VariableChanges on_card(const vgpu::VirtualCard& card, const ScratchFolder& scratch);

// What takes a child process off an inherited card.
VariableChanges off_card();

}  // namespace recrash
