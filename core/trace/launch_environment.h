// What the library and `run` both learn from the environment, so that they agree on a run's name.
#pragma once

#include <fmt/core.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cstdlib>
#include <initializer_list>
#include <string>

#include "core/units.h"

namespace vramtrace::trace {

constexpr const char* kOutputVariable = "VRAMTRACE_OUTPUT";
constexpr const char* kRunVariable = "VRAMTRACE_RUN";
constexpr const char* kLimitVariable = "VRAMTRACE_LIMIT";

// The card's size, or 0 for `free`. Empty if the text is neither.
inline std::optional<uint64_t> parse_limit(std::string_view text) {
  if (text.size() == 4 && strncasecmp(text.data(), "free", text.size()) == 0) return 0;
  const std::optional<uint64_t> bytes = parse_size(text);
  // A bare small number was surely meant in some unit.
  return bytes >= static_cast<uint64_t>(kMiB) ? bytes : std::nullopt;
}

inline std::string first_set(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

inline std::string safe_in_file_name(std::string text) {
  constexpr size_t kLongest = 64;
  if (text.size() > kLongest) text.erase(0, text.size() - kLongest);
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return text;
}

inline std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// The innermost launcher's variable comes first: torchrun may itself run under srun.
inline std::string rank_in_job() {
  return first_set({"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PALS_RANKID", "PMI_RANK", "SLURM_PROCID"});
}

// The same in every rank that one launcher started. Empty outside such a launch.
inline std::string job_name() {
  if (std::string job = first_set({"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PALS_APID"}); !job.empty())
    return job;
  // A step of one task is often a shell, and what is run from it makes separate runs.
  const std::string tasks = first_set({"SLURM_STEP_NUM_TASKS"});
  if (!tasks.empty() && tasks != "1") return first_set({"SLURM_JOB_ID"}) + "." + first_set({"SLURM_STEP_ID"});
  // These launchers name no job, but they are the parent of each rank on their host.
  if (!first_set({"PMI_RANK", "TORCHELASTIC_RUN_ID"}).empty())
    return fmt::format("{}-{}", host_name(), getppid());
  return {};
}

inline std::string run_name() {
  if (std::string given = first_set({kRunVariable}); !given.empty()) return safe_in_file_name(given);
  if (std::string job = job_name(); !job.empty()) return safe_in_file_name(job);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("{:x}-{}", std::chrono::duration_cast<std::chrono::milliseconds>(now).count(), getpid());
}

inline std::string default_folder(const std::string& run) { return "vramtrace-" + run; }

}  // namespace vramtrace::trace
