#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "core/symbols/binary.h"
#include "core/symbols/file_names.h"
#include "core/symbols/names.h"

namespace vramtrace::symbols {

struct ProcessSites::State {
  State(const trace::Definitions& definitions, std::shared_ptr<Classifier> classifier,
        std::vector<LoadedBinary> binaries, std::string stored_names_hint);

  const Site& site(trace::StackId stack);
  std::vector<std::string> hints() const;

 private:
  using Frames = std::vector<const ClassifiedFrame*>;

  Frames frames_of(trace::StackId stack, trace::StringId& compiled_function);
  std::vector<Frames> python_calls(trace::StackId stack);
  const ClassifiedFrame& python_frame(const trace::StackNode& node);
  void demote_linked_in_code(Frames& frames);

  const trace::Definitions& definitions_;
  std::shared_ptr<Classifier> classifier_;
  std::vector<LoadedBinary> binaries_;  // By ModuleId.
  std::string stored_names_hint_;
  FileNames file_names_;
  std::map<std::tuple<trace::StringId, trace::StringId, uint32_t>, ClassifiedFrame> python_frames_;
  std::unordered_map<trace::StringId, ClassifiedFrame> compiled_frames_;
  std::unordered_map<const ClassifiedFrame*, ClassifiedFrame> demoted_frames_;
  std::unordered_map<trace::StackId, Site> sites_;
};

}  // namespace vramtrace::symbols
