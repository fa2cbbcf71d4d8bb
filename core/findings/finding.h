#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace vramtrace::findings {

enum class Severity : uint8_t { Error, Warning, Note };

constexpr const char* name_of(Severity severity) {
  return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

struct Finding {
  std::string kind;
  Severity severity = Severity::Note;
  std::string title;
  std::vector<std::string> evidence;
  std::string advice;
  std::string site;      // Its id.
  std::string location;  // The user's own line.
  uint32_t stack = 0;    // Within the process that it was found in.
  int64_t cost_bytes = 0;
  double cost_seconds = 0;
  std::map<std::string, double> figures;  // The numbers in the evidence, for scripts.
  double weight = 0;                      // The cost as a share of the peak or of the run.
  std::vector<std::string> ranks;         // Of the processes that have it, in a parallel job.
};

// Worst first.
inline bool comes_before(const Finding& a, const Finding& b) {
  return a.severity != b.severity ? a.severity < b.severity : a.weight > b.weight;
}

}  // namespace vramtrace::findings
