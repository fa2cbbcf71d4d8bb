#include "core/symbols/hints.h"

#include <fmt/format.h>

#include <set>

#include "core/symbols/text.h"

namespace vramtrace::symbols {

std::string hint_for(const LoadedBinary& loaded, Classifier& classifier) {
  Binary& binary = *loaded.binary;
  const std::string& path = binary.module().path;
  if (!classifier.is_users_module(path)) return {};

  std::set<Detail> details;
  for (const uint64_t address : loaded.addresses) {
    const Resolution& resolution = binary.resolution(address);
    // A gap in a full symbol table is a static library's hidden code, which no rebuild would name.
    if (resolution.detail == Detail::Symbols && resolution.locations.empty()) continue;
    if (binary.frames(address, classifier).back().user) details.insert(resolution.detail);
  }

  const std::string_view name = base_name(path);
  if (details.contains(Detail::None)) {
    return fmt::format(
        "{} {}, so its frames have no names. Put the build that ran in a folder and use "
        "`vramtrace symbolize --sysroot`.",
        name, binary.was_changed() ? "has changed since the run" : "is missing or unreadable");
  }
  if (details.contains(Detail::Exports)) {
    return fmt::format("{} is stripped. Build it with -g and do not strip it to see functions and lines.",
                       name);
  }
  if (!details.contains(Detail::Symbols)) return {};
  return fmt::format(
      "{}{} was built without -g. Add -g to see files and lines; it does not slow the program.",
      details.contains(Detail::DebugInfo) ? "Part of " : "", name);
}

}  // namespace vramtrace::symbols
