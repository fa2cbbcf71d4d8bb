#include "core/summary/ranks.h"

#include <fmt/format.h>

#include <set>

#include "core/trace/launch_environment.h"

namespace vramtrace::summary {
namespace {

using Range = std::pair<uint64_t, uint64_t>;  // Both ends belong to it.

std::optional<uint32_t> number_of(const std::string& rank) { return trace::whole_number<uint32_t>(rank); }

std::string describe(const std::vector<Range>& ranges, const std::vector<std::string>& names = {}) {
  std::vector<std::string> words;
  words.reserve(ranges.size() + names.size());
  for (const auto& [first, last] : ranges)
    words.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  words.insert(words.end(), names.begin(), names.end());
  const bool is_one = words.size() == 1 && (ranges.empty() || ranges[0].first == ranges[0].second);
  return fmt::format("rank{} {}", is_one ? "" : "s", fmt::join(words, ", "));
}

}  // namespace

void sort_ranks(std::vector<std::string>& ranks) {
  std::ranges::sort(ranks, {}, [](const std::string& rank) {
    return std::pair(number_of(rank).value_or(UINT32_MAX), std::string_view(rank));
  });
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
}

std::string describe_ranks(std::vector<std::string> ranks) {
  sort_ranks(ranks);
  std::vector<Range> ranges;
  std::vector<std::string> names;
  for (const std::string& rank : ranks) {
    const std::optional<uint32_t> number = number_of(rank);
    if (!number)
      names.push_back(rank);
    else if (!ranges.empty() && ranges.back().second + 1 == *number)
      ranges.back().second = *number;
    else
      ranges.emplace_back(*number, *number);
  }
  return describe(ranges, names);
}

std::vector<std::string> missing_ranks(const std::vector<Process>& processes,
                                       const std::vector<trace::Launch>& launches) {
  std::map<std::pair<std::string, uint32_t>, std::set<uint64_t>> jobs;
  const auto add = [&jobs](const auto& member, bool is_accounted_for) {
    std::set<uint64_t>& present = jobs[{member.job, member.ranks}];
    const std::optional<uint32_t> rank = number_of(member.rank);
    if (is_accounted_for && rank && *rank < member.ranks) present.insert(*rank);
  };
  for (const Process& process : processes) add(process.identity, true);
  for (const trace::Launch& launch : launches) {
    // Where the command is another launcher, its processes have ranks of their own.
    if (jobs.contains({launch.job, launch.ranks})) add(launch, launch.left_no_trace);
  }

  std::vector<std::string> problems;
  for (auto& [job, present] : jobs) {
    std::vector<Range> gaps;
    present.insert(job.second);
    for (uint64_t next = 0; const uint64_t rank : present) {
      if (rank > next) gaps.emplace_back(next, rank - 1);
      next = rank + 1;
    }
    if (!gaps.empty())
      problems.push_back(fmt::format("there is no trace of {} of {}", describe(gaps), job.second));
  }
  return problems;
}

}  // namespace vramtrace::summary
