// The `.names` file beside a trace file: JSON of the form
//
//   {"version": 1, "binaries": {IDENTITY: [[address, detail, function start, [[function, file, line], ...]],
//   ...]}}
//
// It holds no verdict on whose code a frame is, so --own-code and --library-code apply afterwards.
#pragma once

#include <filesystem>
#include <span>

#include "core/symbols/binary.h"

namespace vramtrace::symbols {

enum class StoredState : uint8_t { Usable, Damaged, Newer };

std::filesystem::path names_file(const std::filesystem::path& vtr_file);

// Teaches the binaries what the file holds about them: all of it or nothing. No file counts as an empty one.
StoredState load_names(const std::filesystem::path& file, std::span<const LoadedBinary> binaries);

// Replaces the file in one step. Throws UserError.
void save_names(const std::filesystem::path& file, std::span<const LoadedBinary> binaries);

}  // namespace vramtrace::symbols
