// A job's memory by stack, for pprof and flame graphs. Each value adds up to its total in the report.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace::model {

struct ValueType {
  std::string_view name;
  std::string_view unit;
  bool of_tensors = false;
};
constexpr std::array<ValueType, 7> kValues{{{"peak_bytes", "bytes"},
                                            {"live_bytes", "bytes"},
                                            {"allocated_bytes", "bytes"},
                                            {"allocations", "count"},
                                            {"peak_tensor_bytes", "bytes", true},
                                            {"live_tensor_bytes", "bytes", true},
                                            {"tensors", "count", true}}};

struct Profile {
  struct Location {
    std::string label;
    std::string function;
    std::string file;
    uint32_t line = 0;
  };
  struct Sample {
    std::vector<uint32_t> stack;  // Of indices into `locations`, innermost first.
    std::string_view kind;
    std::string owner;
    std::string site;
    std::string_view role;  // These two are empty unless they are known.
    std::string module;

    auto operator<=>(const Sample&) const = default;  // NOLINT(modernize-use-nullptr): it sees a 0.
  };

  std::string program;
  std::vector<Location> locations;
  std::map<Sample, std::array<int64_t, kValues.size()>> samples;
  bool has_tensors = false;
};

}  // namespace vramtrace::model
