#include "interpose/recorder/identity.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "core/trace/launchers.h"
#include "interpose/base/system.h"
#include "interpose/recorder/sudden_exit.h"

namespace vramtrace::interpose {
namespace {

constexpr std::array kGpuSettings{
    "CUDA_VISIBLE_DEVICES",          "CUDA_MODULE_LOADING",
    "CUDA_LAUNCH_BLOCKING",          "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",       "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "CUDNN_CONV_WSCAP_DBG",          "CUPY_GPU_MEMORY_LIMIT",
    "XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_ALLOCATOR",   "XLA_CLIENT_MEM_FRACTION",
    "TF_FORCE_GPU_ALLOW_GROWTH",     "ZE_AFFINITY_MASK",
    "ZE_FLAT_DEVICE_HIERARCHY",      "ONEAPI_DEVICE_SELECTOR",
    "SYCL_UR_USE_LEVEL_ZERO_V2",     "UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS",
    "UR_L0_DISABLE_USM_ALLOCATOR",   "VRAMTRACE_LIMIT",
};

// What the process started with: a program may change its directory or clear its environment.
constinit const std::string* published_run = nullptr;
constinit const std::string* published_folder = nullptr;

std::string run() { return published_run != nullptr ? *published_run : trace::run_name(); }

std::vector<std::string> arguments() {
  std::vector<std::string> words;
  const std::string line = read_file("/proc/self/cmdline");
  for (size_t at = 0; at < line.size(); at += words.back().size() + 1) words.emplace_back(line.c_str() + at);
  return words;
}

// Follows Python's own options up to the script or module.
std::string script_name(const std::vector<std::string>& words) {
  for (size_t at = 1; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (!word.starts_with('-')) return std::string(base_name(word));
    if (word == "-") break;
    const size_t letter = word.starts_with("--") ? std::string::npos : word.find_first_of("cmWX");
    if (letter == std::string::npos) continue;
    if (word[letter] == 'c') break;
    const bool attached = letter + 1 < word.size();
    if (!attached && ++at == words.size()) break;
    if (word[letter] == 'm') return attached ? word.substr(letter + 1) : words[at];
  }
  return {};
}

std::string program_name() {
  const std::vector<std::string> words = arguments();
  // Up to the first space, since a process may rewrite its title to hold anything.
  const std::string_view title =
      base_name(words.empty() ? program_invocation_short_name : words.front().c_str());
  const std::string name(title.substr(0, title.find(' ')));
  const std::string script = name.starts_with("python") ? script_name(words) : "";
  return script.empty() ? name : name + " " + script;
}

}  // namespace

std::string output_folder() {
  if (published_folder != nullptr) return *published_folder;
  std::string folder = trace::first_set({trace::kOutputVariable});
  if (folder.empty()) folder = trace::default_folder(run());
  std::array<char, PATH_MAX> here{};
  if (folder.front() == '/' || getcwd(here.data(), here.size()) == nullptr) return folder;
  return std::string(here.data()) + "/" + folder;
}

void publish_run() {
  if (published_run != nullptr) return;
  published_run = new std::string(run());
  published_folder = new std::string(output_folder());
  setenv(trace::kRunVariable, published_run->c_str(), 1);
  setenv(trace::kOutputVariable, published_folder->c_str(), 1);
}

trace::Process describe_process() {
  const trace::Membership member = trace::membership();
  trace::Process process{.pid = static_cast<uint32_t>(getpid()),
                         .parent_pid = static_cast<uint32_t>(getppid()),
                         .host = trace::host_name(),
                         .program = program_name(),
                         .run = run(),
                         .rank = member.rank,
                         .ranks = member.ranks,
                         .job = member.job};
  prepare_for_sudden_exit(output_folder(), process);
  return process;
}

std::vector<trace::Setting> gpu_settings() {
  std::vector<trace::Setting> settings;
  for (const char* name : kGpuSettings) {
    if (const char* value = std::getenv(name)) settings.push_back({name, value});
  }
  return settings;
}

}  // namespace vramtrace::interpose
