#include "core/analyses/traced_process.h"

#include <algorithm>
#include <set>

#include "core/analyses/startups.h"
#include "core/symbols/short_name.h"
#include "core/trace/launch_environment.h"

namespace vramtrace::analyses {
namespace {

size_t most_holders(const Options& options) {
  return options.fold_bytes != 0 ? std::max<size_t>(options.fold_bytes / 256, 16384) : SIZE_MAX;
}

}  // namespace

TracedProcess::TracedProcess(const trace::Definitions& its_definitions, Namer namer, Options its_options)
    : definitions(its_definitions),
      clock(definitions.anchors),
      options(std::move(its_options)),
      ledger(definitions, most_holders(options)),
      namer_(std::move(namer)) {}

double TracedProcess::run_seconds() const { return std::max(clock.time(now()), ending.time.value_or(0)); }

double TracedProcess::working_seconds() const {
  const Startups& startups = get<Startups>();
  const double began = startups.all().empty() ? 0 : clock.time(startups.all().front().call.start);
  return std::max(clock.time(now()) - began - seconds(startups.total_time()), 0.0);
}

Severity TracedProcess::severity_of_time(double lost_seconds, std::optional<double> loop_seconds) const {
  const double working = working_seconds();
  const double against =
      std::max(loop_seconds.value_or(working), working * threshold::kShortestLoopShareOfRun);
  const bool is_costly =
      lost_seconds >= std::max(threshold::kNotableSeconds, against * threshold::kWarningShareOfRun);
  return is_costly ? Severity::Warning : Severity::Note;
}

int64_t TracedProcess::peak_footprint() const {
  int64_t peak = 0;
  for (const Account& account : accounts())
    peak = std::max(peak, account.levels_at(Mark::Footprint).footprint());
  return peak;
}

std::optional<int64_t> TracedProcess::size_limit() const {
  const uint64_t bytes = trace::parse_limit(setting(trace::kLimitVariable).value_or("")).value_or(0);
  return bytes != 0 ? std::optional(bounded(bytes)) : std::nullopt;
}

int64_t TracedProcess::capacity(trace::DeviceId device) const {
  return std::min(bounded(definitions.devices[device].capacity), size_limit().value_or(INT64_MAX));
}

std::optional<std::string> TracedProcess::setting(std::string_view name) const {
  const auto found = std::ranges::find(definitions.settings, name, &trace::Setting::name);
  return found != definitions.settings.end() ? std::optional(found->value) : std::nullopt;
}

uint32_t TracedProcess::place(trace::StackId stack) const {
  return places_.try_emplace(site(stack).label, places_.size()).first->second;
}

// A call that names no device, such as one for pinned memory, goes by the process's first.
const platforms::Vendor& TracedProcess::vendor(trace::DeviceId device) const {
  return platforms::vendor(
      definitions.devices[device == 0 && definitions.devices.size() > 1 ? 1 : device].vendor);
}

std::string TracedProcess::pool_name(trace::PoolId id) const {
  return definitions.pools[id].name.empty() ? "a pool" : definitions.pools[id].name;
}

std::string TracedProcess::device_name(trace::DeviceId device) const {
  if (device == 0) return "an unknown GPU";
  return fmt::format("{} {}", vendor(device).device_noun, definitions.devices[device].ordinal);
}

std::string TracedProcess::function_name(trace::StringId api) const {
  std::string_view name = definitions.text(api);
  for (const std::string_view suffix : {"_ptsz", "_ptds", "_v2", "_v3", "_v4"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return std::string(name);
}

std::string TracedProcess::kernel_name(trace::StringId label) const {
  return label == 0 ? "" : symbols::short_name(symbols::demangle(definitions.text(label)));
}

std::string TracedProcess::kernel_phrase(trace::StringId label) const {
  return label != 0 ? "the kernel " + kernel_name(label) : "a kernel";
}

std::string TracedProcess::block_noun(trace::PoolId id) const {
  return pool(id).block_noun.empty() ? "block" : std::string(pool(id).block_noun);
}

HolderLine TracedProcess::line_of(const Holder& holder) const {
  const NamedStack& named = site(holder.stack);
  HolderLine line{named.id,    named.label,
                  named.owner, kernel_name(holder.kernel),
                  holder.kind, definitions.pools[holder.pool].name};
  line.stack = holder.stack;
  if (holder.pool == 0) return line;
  if (is_tensor(holder.kind)) line.kernel = named.compiled_function;
  if (is_cache(holder.kind)) line.owner = pool_name(holder.pool);
  if (is_cache(holder.kind) && holder.stack == 0) line.label = line.owner + "'s pool";
  if (holder.kind == Kind::PrivateCache) {
    line.noun = platforms::captures_a_graph(named) ? "graph pool" : "private pool";
  } else if (named.is_workspace && is_tensor(holder.kind)) {
    line.noun = named.owner + " workspace";
  } else {
    line.noun =
        (pool(holder.pool).block_noun.empty() ? pool_name(holder.pool) + " " : "") + block_noun(holder.pool);
  }
  return line;
}

std::vector<HolderLine> TracedProcess::lines(trace::DeviceId device, const std::vector<Holding>& holdings,
                                             const std::function<bool(Kind)>& wanted) const {
  std::vector<Holding> largest_first = holdings;
  std::ranges::stable_sort(largest_first, std::greater{},
                           [](const Holding& holding) { return holding.tally.bytes; });
  std::vector<HolderLine> result;
  std::map<std::tuple<std::string, std::string, Kind, std::string, std::string, std::string>, size_t>
      positions;
  std::set<std::pair<size_t, uint64_t>> partitions;
  for (const auto& [id, tally] : largest_first) {
    const Holder& holder = accounts()[device].holders()[id];
    if (!wanted(holder.kind)) continue;
    HolderLine own = line_of(holder);
    const auto [entry, added] = positions.try_emplace(
        {own.label, own.owner, own.kind, own.kernel, own.pool, own.noun}, result.size());
    if (added) result.push_back(std::move(own));
    HolderLine& line = result[entry->second];
    line.bytes += tally.bytes;
    line.count += tally.count;
    if (const std::string& below = site(holder.stack).library_line; !below.empty())
      line.by_library_line[below] += tally.bytes;
    line.slack += tally.slack;
    if (holder.partition != 0 && partitions.emplace(entry->second, holder.partition).second)
      ++line.partitions;
  }
  std::ranges::stable_sort(result, std::greater{}, &HolderLine::bytes);
  return result;
}

Finding TracedProcess::finding(std::string kind, Severity severity, const Anchor& anchor) const {
  const NamedStack& named = site(anchor.stack);
  return {.kind = std::move(kind),
          .severity = severity,
          .site = named.id,
          .location = named.label,
          .library_line = named.library_line,
          .device = anchor.device,
          .stack = anchor.stack,
          .time = clock.time(anchor.time)};
}

}  // namespace vramtrace::analyses
