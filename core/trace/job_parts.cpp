#include "core/trace/job_parts.h"

#include <set>

#include "core/trace/file_reader.h"
#include "core/trace/launchers.h"

namespace vramtrace::trace {
namespace {

using Job = std::pair<std::string, uint32_t>;  // With its number of ranks.

struct Piece {
  std::string name;
  std::set<uint32_t> ranks;
  uint64_t began = UINT64_MAX;
  uint64_t ended = 0;
};

std::map<Job, std::set<uint32_t>> ranks_in(const Part& part) {
  std::map<Job, std::set<uint32_t>> ranks;
  const auto add = [&ranks](const auto& member) {
    if (const auto rank = whole_number<uint32_t>(member.rank); rank && !member.job.empty())
      ranks[{member.job, member.ranks}].insert(*rank);
  };
  for (const TracedProcess& process : part.processes) add(process.identity);
  for (const Launch& launch : part.launches) add(launch);
  return ranks;
}

void find_span(const Part& part, Piece& piece) {
  const auto cover = [&piece](uint64_t began, uint64_t ended) {
    piece.began = std::min(piece.began, began);
    piece.ended = std::max({piece.ended, began, ended});
  };
  for (const Launch& launch : part.launches) cover(launch.started_ns, launch.ended_ns);
  for (const TracedProcess& process : part.processes) {
    const FileReader reader(process.file);
    const std::vector<Anchor>& anchors = reader.definitions().anchors;
    const Ticks last = std::max(reader.last_tick(), anchors.empty() ? 0 : anchors.back().ticks);
    cover(process.started_ns, reader.clock().wall_ns(last));
  }
}

bool join_if_distinct(std::map<std::string, Part>& parts, std::vector<Piece> pieces) {
  std::set<uint32_t> seen;
  for (const Piece& piece : pieces) {
    for (const uint32_t rank : piece.ranks) {
      if (!seen.insert(rank).second) return false;
    }
  }
  std::ranges::sort(pieces, {}, &Piece::ranks);
  for (size_t index = 1; index < pieces.size(); ++index) {
    Part& whole = parts[pieces.front().name];
    const auto part = parts.extract(pieces[index].name);
    std::ranges::move(part.mapped().processes, std::back_inserter(whole.processes));
    std::ranges::move(part.mapped().launches, std::back_inserter(whole.launches));
    std::ranges::move(part.mapped().former_names, std::back_inserter(whole.former_names));
    whole.former_names.push_back(part.key());
  }
  return true;
}

void join_simultaneous(std::map<std::string, Part>& parts, std::vector<Piece> pieces) {
  for (Piece& piece : pieces) find_span(parts[piece.name], piece);
  std::ranges::sort(pieces, {}, &Piece::began);
  for (auto first = pieces.begin(); first != pieces.end();) {
    auto last = first;
    for (uint64_t ended = first->ended; last != pieces.end() && last->began <= ended; ++last)
      ended = std::max(ended, last->ended);
    join_if_distinct(parts, {first, last});
    first = last;
  }
}

}  // namespace

void join_parts(std::map<std::string, Part>& parts) {
  std::map<Job, std::vector<Piece>> jobs;
  for (const auto& [name, part] : parts) {
    for (auto& [job, ranks] : ranks_in(part)) {
      if (job.second == 0 || ranks.size() < job.second) jobs[job].push_back({name, std::move(ranks)});
    }
  }
  for (auto& [job, pieces] : jobs) {
    std::erase_if(pieces, [&parts](const Piece& piece) { return !parts.contains(piece.name); });
    const bool is_named = job.first.front() != kUnnamedJob;
    if (pieces.size() < 2 || (is_named && join_if_distinct(parts, pieces))) continue;
    // With no name and no size, a rank's number alone is too little to go by.
    if (is_named || job.second != 0) join_simultaneous(parts, std::move(pieces));
  }
}

}  // namespace vramtrace::trace
