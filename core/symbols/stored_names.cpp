#include "core/symbols/stored_names.h"

#include <fmt/format.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "core/error.h"
#include "core/untrusted_text.h"

namespace vramtrace::symbols {

namespace fs = std::filesystem;
using nlohmann::json;

void to_json(json& out, const Location& location) { out = {location.function, location.file, location.line}; }

void from_json(const json& in, Location& location) {
  in.at(0).get_to(location.function);
  in.at(1).get_to(location.file);
  in.at(2).get_to(location.line);
}

void to_json(json& out, const Resolution& entry) {
  out = {entry.address, entry.detail, entry.function_start, entry.locations};
}

void from_json(const json& in, Resolution& entry) {
  in.at(0).get_to(entry.address);
  entry.detail = std::min(in.at(1).get<Detail>(), Detail::DebugInfo);
  in.at(2).get_to(entry.function_start);
  in.at(3).get_to(entry.locations);
}

namespace {

constexpr int kVersion = 1;
using Stored = std::map<std::string, std::vector<Resolution>>;

}  // namespace

fs::path names_file(const fs::path& vtr_file) { return fs::path(vtr_file).replace_extension(".names"); }

StoredState load_names(const fs::path& file, std::span<const LoadedBinary> binaries) {
  std::error_code ignored;
  if (!fs::exists(file, ignored)) return StoredState::Usable;
  if (!fs::is_regular_file(file, ignored)) return StoredState::Damaged;
  Stored stored;
  try {
    std::ifstream in(file);
    const std::string text = read_text_from(in);
    if (json_nests_too_deeply(text)) return StoredState::Damaged;
    const json document = json::parse(text);
    if (document.at("version").get<int>() > kVersion) return StoredState::Newer;
    document.at("binaries").get_to(stored);
  } catch (const json::exception&) {
    return StoredState::Damaged;
  }
  for (const LoadedBinary& loaded : binaries) {
    for (const Resolution& entry : stored[identity(loaded.binary->module())]) loaded.binary->learn(entry);
  }
  return StoredState::Usable;
}

void save_names(const fs::path& file, std::span<const LoadedBinary> binaries) {
  Stored stored;
  for (const LoadedBinary& loaded : binaries) {
    const std::string key = identity(loaded.binary->module());
    for (const uint64_t address : loaded.addresses) {
      const Resolution& entry = loaded.binary->resolution(address);
      if (entry.detail != Detail::None) stored[key].push_back(entry);
    }
  }
  const json document = {{"version", kVersion}, {"binaries", stored}};

  // Launchers on several hosts may store the same file at once.
  const fs::path draft = fmt::format("{}.{:08x}.tmp", file.string(), std::random_device()());
  std::ofstream out(draft);
  out << document.dump(-1, ' ', false, json::error_handler_t::replace) << '\n';
  out.close();
  std::error_code error(out ? 0 : errno, std::generic_category());
  if (out) fs::rename(draft, file, error);
  if (out && !error) return;
  std::error_code ignored;
  fs::remove(draft, ignored);
  throw UserError(fmt::format("cannot write {}: {}", file.string(), error.message()));
}

}  // namespace vramtrace::symbols
