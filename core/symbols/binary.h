// All that is known about one build of one file, shared by the processes that loaded it.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "core/symbols/classifier.h"
#include "core/symbols/resolution.h"

namespace vramtrace::symbols {

// Equal only for the same build of a file, wherever it lies.
std::string identity(const trace::Module& module);

class Binary {
 public:
  explicit Binary(trace::Module module) : module_(std::move(module)) {}

  const trace::Module& module() const { return module_; }
  bool was_changed() const { return was_changed_; }

  // Keeps `resolution` if it is better than what is known.
  void learn(Resolution resolution);

  // Reads the files for those of the sorted `addresses` that are known in less detail than `wanted`. No
  // address is looked up twice.
  void resolve(std::span<const uint64_t> addresses, Detail wanted, const std::filesystem::path& sysroot);

  const Resolution& resolution(uint64_t address) { return entry(address).resolution; }

  // At least one frame, innermost first. They stay valid for as long as this object.
  std::span<const ClassifiedFrame> frames(uint64_t address, Classifier& classifier);

 private:
  struct Entry {
    Resolution resolution;
    bool looked_up = false;
    std::span<const ClassifiedFrame> frames;
  };

  Entry& entry(uint64_t address);

  trace::Module module_;
  bool was_changed_ = false;
  std::unordered_map<uint64_t, Entry> entries_;
  std::vector<std::vector<ClassifiedFrame>> frames_;
};

// One process's use of a binary.
struct LoadedBinary {
  std::shared_ptr<Binary> binary;
  std::vector<uint64_t> addresses;  // Sorted.
};

}  // namespace vramtrace::symbols
