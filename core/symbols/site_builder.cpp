#include "core/symbols/site_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/platforms/platforms.h"
#include "core/symbols/text.h"
#include "core/trace/digest.h"

namespace vramtrace::symbols {
namespace {

using FrameSpan = std::span<const ClassifiedFrame* const>;

template <class Test>
const ClassifiedFrame* innermost(FrameSpan frames, const Test& test) {
  const auto found = std::find_if(frames.begin(), frames.end(), [&](auto* frame) { return test(*frame); });
  return found == frames.end() ? nullptr : *found;
}

template <class Test>
const ClassifiedFrame* outermost(FrameSpan frames, const Test& test) {
  const auto found = std::find_if(frames.rbegin(), frames.rend(), [&](auto* frame) { return test(*frame); });
  return found == frames.rend() ? nullptr : *found;
}

// What stays the same when the program is rebuilt elsewhere.
std::string lasting_name(const Frame& frame) {
  if (frame.function.empty()) return fmt::format("{}+{:x}\n", frame.module, frame.offset);
  return fmt::format("{}\t{}\n", frame.function, base_name(frame.file));
}

std::string path_through_user_code(FrameSpan frames) {
  std::string path;
  std::string previous;
  for (const ClassifiedFrame* frame : frames) {
    if (!frame->user) continue;
    std::string name = lasting_name(*frame);
    if (name != previous) path += name;
    previous = std::move(name);
  }
  return path;
}

// Gives "transformers/loss_utils.py", without the folders between the two.
std::string path_in_package(std::string_view file) {
  constexpr std::string_view kBefore = "-packages/";
  file.remove_prefix(file.rfind(kBefore) + kBefore.size());
  return fmt::format("{}{}", file.substr(0, file.find('/') + 1), base_name(file));
}

// The nearest thing to a caller: an installed package, else the entry into the owner's code.
const ClassifiedFrame& most_telling(FrameSpan frames, const std::string& owner) {
  using F = const ClassifiedFrame&;
  for (const ClassifiedFrame* frame : {
           innermost(frames, [](F f) { return f.code == Code::Package && f.python; }),
           outermost(frames, [&](F f) { return f.owner == owner && !f.function.empty(); }),
           outermost(frames, [&](F f) { return f.owner == owner; }),
           innermost(frames, [](F f) { return f.python; }),
           innermost(frames, [](F f) { return !f.function.empty(); }),
       }) {
    if (frame != nullptr) return *frame;
  }
  return *frames.front();
}

}  // namespace

Site make_site(FrameSpan frames, const FileNames& file_names) {
  Site site;
  site.frames.assign(frames.begin(), frames.end());

  const ClassifiedFrame* owning = innermost(frames, [](auto& f) { return f.user || !f.owner.empty(); });
  const bool has_owner = owning != nullptr && !owning->user;
  site.owner = has_owner ? owning->owner : "program";
  for (const ClassifiedFrame* frame : frames) {
    const std::string_view library = frame->user ? "" : platforms::workspace_owner(site.owner, *frame);
    site.is_workspace = !library.empty();
    if (site.is_workspace) site.owner = library;
    if (site.is_workspace || frame->user) break;
  }

  std::string key;
  if (frames.empty()) {
    key = site.label = "unknown";
  } else if (const auto* user = innermost(frames, [](auto& f) { return f.user; })) {
    site.label = describe(*user, file_names.of(user->file));
    key = path_through_user_code(frames);
    const auto* below =
        innermost(frames, [](auto& f) { return f.user || (f.code == Code::Package && f.python); });
    if (below != user) site.library_line = describe(*below, path_in_package(below->file));
  } else if (const auto* node =
                 innermost(frames, [](auto& f) { return !platforms::backward_node(f.function).empty(); })) {
    key = site.label = fmt::format("backward pass: {}", platforms::backward_node(node->function));
  } else {
    const ClassifiedFrame& telling = most_telling(frames, site.owner);
    site.label = has_owner ? fmt::format("{}: {}", site.owner, describe(telling)) : describe(telling);
    key = site.owner + lasting_name(telling);
  }
  const uint64_t hash = trace::digest(key);
  site.id = fmt::format("{:012x}", (hash ^ (hash >> 48)) & 0xffff'ffff'ffff);
  return site;
}

}  // namespace vramtrace::symbols
