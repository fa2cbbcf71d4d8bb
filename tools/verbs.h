// Each verb has a file of its own, and returns the command's exit code. main.cpp fills in the options.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/symbols/sites.h"

namespace vramtrace::tools {

constexpr int kErrorExit = 2;

// Which trace to read, and how to name its stacks.
struct TraceOptions {
  std::filesystem::path path;
  std::string run;
  symbols::NamingOptions naming;
};

struct RunOptions {
  std::filesystem::path output;
  std::optional<std::string> limit;
  std::optional<std::string> max_size;
  symbols::NamingOptions naming;
  std::vector<std::string> command;
};
int run(const RunOptions& options);

struct ReportOptions {
  TraceOptions trace;
  std::string format = "text";
  std::filesystem::path output;
  std::optional<std::string> at;
  std::optional<std::string> by;
  std::optional<std::string> rank;
  std::optional<std::string> device;
  bool all = false;
};
int report(const ReportOptions& options);

struct VerdictOptions {
  std::string format = "text";
  std::filesystem::path output;
};

struct DiffOptions {
  std::filesystem::path old_path;
  std::string old_run;
  TraceOptions trace;
  VerdictOptions verdict;
};
int diff(const DiffOptions& options);

struct CheckOptions {
  TraceOptions trace;
  std::vector<std::filesystem::path> further_runs;
  std::filesystem::path baseline;
  std::filesystem::path budget;
  bool update = false;
  VerdictOptions verdict;
};
int check(const CheckOptions& options);

struct ExportOptions {
  TraceOptions trace;
  std::string format;
  std::filesystem::path output;
  std::optional<std::string> rank;
  std::optional<std::string> value;
  bool own_frames = false;
  std::optional<std::string> resolution;
};
int export_trace(const ExportOptions& options);

struct TopOptions {
  TraceOptions trace;
  std::optional<std::string> rank;
  std::string interval = "1s";
  bool once = false;
};
int top(const TopOptions& options);

int symbolize(const TraceOptions& options);

struct FoldOptions {
  int mailbox = -1;
};
int fold(const FoldOptions& options);

}  // namespace vramtrace::tools
