#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace vramtrace::model {

enum class Severity : uint8_t { Error, Warning, Note };

constexpr const char* name_of(Severity severity) {
  return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

// What came of a failure.
enum class Fate : uint8_t {
  Retried,   // The same request then succeeded.
  MadeDo,    // The same place then got less.
  Survived,  // The program went on without it.
  Unknown,   // The trace cannot tell.
  Fatal,     // It ended the program.
};
constexpr Fate last_value(Fate /*any*/) { return Fate::Fatal; }
constexpr bool is_recovery(Fate fate) { return fate == Fate::Retried || fate == Fate::MadeDo; }

constexpr const char* name_of(Fate fate) {
  return std::array{"retried", "made_do", "survived", "unknown", "fatal"}[static_cast<size_t>(fate)];
}

// How far a finding goes in saying why.
enum class Depth : uint8_t {
  Cause,
  Event,    // It tells what happened, and explains no other finding.
  Symptom,  // It says only that something stands out, and steps back where a cause is found at its line.
};

struct Finding {
  std::string kind;
  Severity severity = Severity::Note;
  Depth depth = Depth::Cause;
  std::string title;
  std::vector<std::string> evidence;
  std::string advice;
  std::string site;          // Its id.
  std::string location;      // The user's own line.
  std::string library_line;  // See NamedStack.
  std::string source;        // The text of the user's line, if that is at hand.

  size_t process = 0;   // An index into the summary's list. The next two are ids within that process.
  uint32_t device = 0;  // 0 if it concerns no one device.
  uint32_t stack = 0;
  double time = 0;           // The instant that shows it best. For a call, that is its start.
  std::optional<Fate> fate;  // Of the failure that it is about.

  int64_t cost_bytes = 0;
  double cost_seconds = 0;
  std::map<std::string, double> figures;  // The numbers in the evidence, for scripts.
  double weight = 0;                      // The cost as a share of the peak or of the run.
  std::vector<std::string> ranks;         // Of the processes that have it, in a parallel job.
};

// The worst comes first, and of equally severe ones that which ended the program.
inline bool comes_before(const Finding& a, const Finding& b) {
  if (a.severity != b.severity) return a.severity < b.severity;
  if ((a.fate == Fate::Fatal) != (b.fate == Fate::Fatal)) return a.fate == Fate::Fatal;
  return a.weight > b.weight;
}

}  // namespace vramtrace::model
