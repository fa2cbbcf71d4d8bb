// The keys of the JSON summary that are there for the gate. Inline, to compile the JSON library once less.
#pragma once

#include <nlohmann/json.hpp>

#include "core/summary/gate/repeatable.h"

namespace vramtrace::reporters {

inline void add_repeatable(nlohmann::ordered_json& summary, const gate::Repeatable& repeatable) {
  using Json = nlohmann::ordered_json;
  const auto figures = [](const gate::SteadyPeaks& peaks) {
    return Json{{"steady_device_bytes", peaks.device.bytes},
                {"steady_tensor_bytes", peaks.tensors.bytes},
                {"pooled_device_bytes", peaks.device.pooled_bytes},
                {"pooled_tensor_bytes", peaks.tensors.pooled_bytes}};
  };
  const auto add_lines = [](Json& lines, const gate::SteadyPeak& peak, const char* key) {
    if (lines.is_null()) lines = Json::array();
    for (const auto& [place, line] : peak.lines)
      lines.push_back(
          {{"site", place.first}, {"label", place.second}, {"owner", line.owner}, {key, line.bytes}});
  };

  summary["totals"].update(figures(repeatable.overall));
  summary["threads"] = {
      {"count", repeatable.threads}, {"share_a_cache", repeatable.shared_cache}, {"devices", Json::array()}};
  Json& threads = summary["threads"];
  for (const auto& [ordinal, peaks] : repeatable.devices)
    threads["devices"].emplace_back(Json{{"ordinal", ordinal}}).update(figures(peaks));
  add_lines(threads["lines"], repeatable.overall.device, "steady_device_bytes");
  add_lines(threads["lines"], repeatable.overall.tensors, "steady_tensor_bytes");

  summary["owners"] = Json::array();
  for (const auto& [name, owner] : repeatable.owners) {
    summary["owners"].push_back({{"name", name},
                                 {"peak_device_bytes", owner.device_bytes},
                                 {"peak_tensor_bytes", owner.tensor_bytes},
                                 {"steady_device_bytes", owner.steady_device_bytes},
                                 {"steady_tensor_bytes", owner.steady_tensor_bytes},
                                 {"live_device_bytes", owner.live_bytes}});
  }

  summary["tests"] = Json::array();
  for (const auto& [name, test] : repeatable.tests) {
    Json& entry =
        summary["tests"].emplace_back(Json{{"name", name},
                                           {"own_peak_bytes", test.peak.bytes},
                                           {"pooled_own_peak_bytes", test.peak.pooled_bytes},
                                           {"budget_bytes", test.budget ? Json(*test.budget) : Json()},
                                           {"failures", test.failures},
                                           {"expected_failures", test.expected_failures},
                                           {"failed_sites", test.failed_sites}});
    add_lines(entry["lines"], test.peak, "own_peak_bytes");
  }
  summary["libraries"] = repeatable.libraries;
}

}  // namespace vramtrace::reporters
