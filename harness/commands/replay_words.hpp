// The command lines that a replay gives its user.
#pragma once

#include "harness/commands/commands.hpp"

namespace recrash {

// Replays that cell alone, on `device` as --device names it. `seed` is the one that the repeats were shuffled from.
std::string command_for_cell(const ReplayOptions& options, const Task& task, const Cell& cell,
                             const std::string& device, int64_t seed);

// Replays a host cell on the virtual GPU.
std::string virtual_command_for_cell(const ReplayOptions& options, const Task& task, const Cell& cell);

// Replays all that was asked for on the virtual GPU.
std::string virtual_command_for_run(const ReplayOptions& options);

}  // namespace recrash
