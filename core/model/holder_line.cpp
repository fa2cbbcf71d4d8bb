#include "core/model/holder_line.h"

#include "core/units.h"

namespace vramtrace::model {

std::string contents_of(const HolderLine& line) {
  const std::string of_streams =
      line.partitions == 0 ? "" : " of " + count_of(line.partitions, "side stream");
  switch (line.kind) {
    case Kind::Tensor:
    case Kind::PoolTensor:
      return count_of(line.count, line.noun) + (line.kernel.empty() ? "" : " for " + line.kernel);
    case Kind::UnbackedTensor: return count_of(line.count, line.noun) + " outside device memory";
    case Kind::IdleCache:
      return fmt::format("unused cache{}, in {}", of_streams, count_of(line.count, "empty segment"));
    case Kind::SplitCache:
      return fmt::format("unused cache{}, in {} partly in use", of_streams, count_of(line.count, "segment"));
    case Kind::PrivateCache: return "unused cache of " + count_of(line.partitions, line.noun);
    case Kind::DelayedFree:
      return count_of(line.count, "freed " + line.noun) + " that another stream may still use";
    case Kind::Imported: return count_of(line.count, "imported allocation");
    case Kind::Segment:
    case Kind::PoolSegment:
    case Kind::NestedSegment: return count_of(line.count, "segment");
    case Kind::Managed: return count_of(line.count, "managed allocation");
    case Kind::Pinned:
      return count_of(line.count, "pinned allocation") +
             (line.slack == 0 ? "" : ", rounded up from " + format_bytes(line.bytes - line.slack));
    case Kind::Context: return "context";
    case Kind::Code: return line.kernel.empty() ? "code" : "code for " + line.kernel;
    case Kind::LocalMemory: return line.kernel.empty() ? "local memory" : "local memory for " + line.kernel;
    case Kind::Streams: return "streams";
    case Kind::Graphs: return "graphs";
    default: return count_of(line.count, line.owner == "program" ? "allocation" : line.owner + " allocation");
  }
}

std::string describe(const HolderLine& line) {
  return fmt::format("{} {} {} ({})", format_bytes(line.bytes),
                     is_cache(line.kind) && line.stack == 0 ? "in" : "at", line.label, contents_of(line));
}

std::string describe(const std::vector<trace::Neighbour>& neighbours) {
  const trace::Neighbour& largest = *std::ranges::max_element(neighbours, {}, &trace::Neighbour::bytes);
  if (neighbours.size() == 1) return fmt::format("another process, pid {}", largest.pid);
  return fmt::format("{} other processes, the largest being pid {} with {}", neighbours.size(), largest.pid,
                     format_bytes(largest.bytes));
}

int64_t held_by(const std::vector<trace::Neighbour>& neighbours) {
  int64_t bytes = 0;
  for (const trace::Neighbour& neighbour : neighbours) bytes += bounded(neighbour.bytes);
  return bytes;
}

}  // namespace vramtrace::model
