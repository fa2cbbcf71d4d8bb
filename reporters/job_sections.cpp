#include "reporters/job_sections.h"

#include <algorithm>
#include <cstring>

namespace vramtrace::reporters {
namespace {

using namespace model;  // NOLINT(google-build-using-namespace): this file is all about its types.

std::string how_it_ended(const model::Ending& ending) {
  if (ending.by_own_job) return "was ended by another process of the job";
  if (ending.signal)
    return fmt::format("was killed by signal {} ({})", *ending.signal, strsignal(*ending.signal));
  return ending.exit_code        ? fmt::format("exited with {}", *ending.exit_code)
         : ending.may_be_running ? "is still running"
                                 : "has no recorded end";
}

bool is_clean(const Process& process) { return process.ending.is_clean(); }

std::string steps_phrase(const Process& process) {
  if (process.steps < 2 || !process.median_step_seconds) return {};
  return fmt::format(", after {} of {} each", count_of(process.steps, "step"),
                     format_seconds(*process.median_step_seconds));
}

std::string program_line(const Summary& summary) {
  if (summary.processes.size() == 1) {
    const Process& only = summary.processes.front();
    return fmt::format("{} ran for {} and {}{}", name_of(only), format_seconds(only.seconds),
                       how_it_ended(only.ending), steps_phrase(only));
  }
  const auto unclean = std::ranges::find_if_not(summary.processes, is_clean);
  const std::string count = count_of(summary.processes.size(), "process");
  if (unclean == summary.processes.end()) return fmt::format("{} all exited with 0", count);
  const std::optional<FirstFailure>& first = summary.job.first_failure;
  const Process& named = first ? summary.processes[first->process] : *unclean;
  return fmt::format("Of {}, {} exited with 0; {} {}", count,
                     std::ranges::count_if(summary.processes, is_clean), name_of(named),
                     how_it_ended(named.ending));
}

// Only where it is news: the command is often the process itself.
std::string command_line(const Summary& summary) {
  for (const Command& command : summary.commands) {
    const auto ended_alike = [&command](const Process& process) {
      return process.ending.exit_code == command.exit_code && process.ending.signal == command.signal;
    };
    if (command.exit_code != 0 && std::ranges::none_of(summary.processes, ended_alike))
      return "The command " + how_it_ended({command.exit_code, command.signal});
  }
  return {};
}

bool is_shared(const DeviceTotal& total) { return total.processes.size() > 1; }

std::string amount_of(const DeviceTotal& total) {
  const std::string least = format_bytes(total.at_least);
  const std::string most = format_bytes(total.at_most);
  return (total.estimate ? "about " : "") + (least == most ? most : fmt::format("{} to {}", least, most));
}

std::string users_of(const Summary& summary, const DeviceTotal& total) {
  std::vector<std::string> ranks;
  ranks.reserve(total.processes.size());
  for (const size_t process : total.processes) ranks.push_back(summary.processes[process].identity.rank);
  return std::ranges::count(ranks, "") == 0 ? describe_ranks(ranks) : count_of(ranks.size(), "process");
}

// Each process has its own numbers for devices, so among several only the UUID tells which is meant.
std::string card_name(const Job& job, const DeviceTotal& total) {
  constexpr size_t kShownOfUuid = 12;
  if (job.devices.size() == 1) return total.label;
  return fmt::format("{} of {}", total.uuid.empty() ? total.label : total.uuid.substr(0, kShownOfUuid),
                     total.host);
}

std::string total_line(const Summary& summary) {
  const auto fullest = std::ranges::find_if(summary.job.devices, is_shared);
  if (fullest == summary.job.devices.end()) return {};
  return fmt::format("Together: {}{} at one instant on {}, which {} used", amount_of(*fullest),
                     fullest->capacity != 0 ? " of " + format_bytes(fullest->capacity) : "",
                     card_name(summary.job, *fullest), users_of(summary, *fullest));
}

std::string failure_line(const Summary& summary) {
  const std::optional<FirstFailure>& first = summary.job.first_failure;
  if (!first) return {};
  const Process& process = summary.processes[first->process];
  return fmt::format(
      "{}: {} {}, {} into the job{}", first->untimed == 0 ? "First to fail" : "First known to fail",
      name_of(process),
      first->location.empty() ? how_it_ended(process.ending) : "ran out of memory at " + first->location,
      format_seconds(first->time),
      first->untimed == 0
          ? ""
          : fmt::format("; {} ended at an unknown time", count_of(first->untimed, "process")));
}

std::string outlier_line(const Summary& summary) {
  const std::optional<Outlier>& outlier = summary.job.outlier;
  if (!outlier) return {};
  return fmt::format(
      "Outlier: rank {} requested {}, against a median of {}{}",
      summary.processes[outlier->process].identity.rank, format_bytes(outlier->bytes),
      format_bytes(outlier->median_bytes),
      outlier->location.empty()
          ? ""
          : fmt::format("; {} more at {}", format_bytes(outlier->extra_bytes_there), outlier->location));
}

}  // namespace

std::string name_of(const Process& process) {
  const trace::Process& identity = process.identity;
  return fmt::format("{} ({})", identity.program,
                     identity.rank.empty() ? fmt::format("pid {}", identity.pid) : "rank " + identity.rank);
}

std::vector<std::string> process_lines(const Summary& summary) {
  std::vector<std::string> lines{program_line(summary), command_line(summary), total_line(summary),
                                 failure_line(summary), outlier_line(summary)};
  std::erase(lines, "");
  return lines;
}

Table device_totals_table(const Summary& summary, size_t most_rows) {
  const std::vector<DeviceTotal>& devices = summary.job.devices;
  if (devices.size() < 2 || std::ranges::none_of(devices, is_shared)) return {};
  const size_t shown = std::min(devices.size(), most_rows);
  Table table{title_with_count("Devices, with the most held at one instant", shown, devices.size())};
  for (size_t index = 0; index < shown; ++index) {
    const DeviceTotal& total = devices[index];
    table.rows.push_back({amount_of(total), card_name(summary.job, total), users_of(summary, total)});
  }
  return table;
}

}  // namespace vramtrace::reporters
