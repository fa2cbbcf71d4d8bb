#include "core/symbols/names.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/symbols/process_sites.h"
#include "core/symbols/stored_names.h"

namespace vramtrace::symbols {
namespace {

namespace fs = std::filesystem;

bool lacks_names(const LoadedBinary& loaded) {
  if (loaded.binary->module().path.empty()) return false;
  return std::any_of(loaded.addresses.begin(), loaded.addresses.end(), [&](uint64_t address) {
    return loaded.binary->resolution(address).detail == Detail::None;
  });
}

std::string hint_about(StoredState state, const fs::path& file) {
  if (state == StoredState::Usable) return {};
  return fmt::format("{} {}", file.filename().string(),
                     state == StoredState::Newer
                         ? "was written by a newer vramtrace, and was ignored."
                         : "is damaged, and was ignored. `vramtrace symbolize` writes it again.");
}

}  // namespace

struct Names::State {
  fs::path sysroot;
  std::shared_ptr<Classifier> classifier;
  // By identity and path: where a file lies decides whose code it is.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Binary>> binaries;

  // The result is indexed by ModuleId.
  std::vector<LoadedBinary> binaries_of(const trace::Definitions& definitions) {
    std::vector<LoadedBinary> loaded;
    for (const trace::Module& module : definitions.modules) {
      std::shared_ptr<Binary>& binary = binaries[{identity(module), module.path}];
      if (!binary) binary = std::make_shared<Binary>(module);
      loaded.push_back({binary, {}});
    }
    for (const trace::StackNode& node : definitions.stacks) {
      if (node.kind == trace::FrameKind::Native) loaded[node.module].addresses.push_back(node.offset);
    }
    for (auto& [binary, addresses] : loaded) {
      std::sort(addresses.begin(), addresses.end());
      addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
    }
    return loaded;
  }

  void resolve(const std::vector<LoadedBinary>& loaded, Detail wanted) const {
    for (const auto& [binary, addresses] : loaded) binary->resolve(addresses, wanted, sysroot);
  }
};

Names::Names(NamingOptions options) : state_(std::make_unique<State>()) {
  std::error_code ignored;
  if (!options.sysroot.empty() && !fs::is_directory(options.sysroot, ignored)) {
    throw UserError(fmt::format("the sysroot {} is not a folder", options.sysroot.string()));
  }
  state_->classifier = std::make_shared<Classifier>(options);
  state_->sysroot = std::move(options.sysroot);
}

Names::~Names() = default;

ProcessSites Names::sites(const trace::Definitions& definitions, const fs::path& vtr_file) {
  std::vector<LoadedBinary> loaded = state_->binaries_of(definitions);
  std::string hint;
  // Most ranks add no address to those of earlier ones, and then their files need not even be parsed.
  if (std::any_of(loaded.begin(), loaded.end(), lacks_names)) {
    const fs::path file = names_file(vtr_file);
    hint = hint_about(load_names(file, loaded), file);
    state_->resolve(loaded, Detail::Exports);
  }
  return ProcessSites(std::make_unique<ProcessSites::State>(definitions, state_->classifier,
                                                            std::move(loaded), std::move(hint)));
}

void Names::store(const trace::Definitions& definitions, const fs::path& vtr_file) {
  const std::vector<LoadedBinary> loaded = state_->binaries_of(definitions);
  const fs::path file = names_file(vtr_file);
  if (load_names(file, loaded) == StoredState::Newer) {
    throw UserError(
        fmt::format("{} was written by a newer vramtrace; delete it to store names again", file.string()));
  }
  state_->resolve(loaded, Detail::DebugInfo);
  save_names(file, loaded);
}

}  // namespace vramtrace::symbols
