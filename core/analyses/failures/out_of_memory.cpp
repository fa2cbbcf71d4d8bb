// A request that failed for good.
#include "core/analyses/failures/capacity_probing.h"
#include "core/analyses/failures/shortage.h"
#include "core/analyses/fft/plans.h"
#include "core/analyses/pools.h"
#include "core/analyses/roles.h"
#include "core/analyses/startups.h"
#include "core/analyses/steps.h"
#include "core/analyses/temporary_allocation.h"

namespace vramtrace::analyses {
namespace {

constexpr size_t kHoldersShown = 3;

int64_t unused_cache(const TracedProcess& process, const Failure& failure, trace::PoolId pool) {
  return levels_of_pool(pool, process.accounts()[failure.call.device], failure.snapshot.holdings).unused();
}

// Only this much would go back to the driver.
int64_t idle_cache(const TracedProcess& process, const Failure& failure, trace::PoolId pool) {
  int64_t bytes = 0;
  for (const auto& [id, tally] : failure.snapshot.holdings) {
    const Holder& holder = process.accounts()[failure.call.device].holders()[id];
    if (holder.pool == pool && holder.kind == Kind::IdleCache) bytes += tally.bytes;
  }
  return bytes;
}

std::string title_of(const TracedProcess& process, const Failure& failure) {
  const std::string device = process.device_name(failure.call.device);
  const std::string function = process.function_name(failure.call.api);
  const std::string size = format_bytes(failure.call.bytes);
  const std::string& owner = process.site(failure.call.stack).owner;
  if (failure.pool != 0) {
    const std::string& purpose = failure.shape != 0 ? process.definitions.text(failure.shape)
                                                    : process.site(failure.call.stack).compiled_function;
    return fmt::format("{} could not get {} for {} on {}", process.pool_name(failure.pool), size,
                       purpose.empty() ? "a " + process.block_noun(failure.pool) : purpose, device);
  }
  if (failure.plan) {
    return fmt::format("the cuFFT plan {} could not get {} on {}", plan_name(process, *failure.plan),
                       failure.call.bytes != 0 ? size : "its memory", device);
  }
  if (failure.kernel != 0 || failure.local_per_thread != 0)
    return fmt::format("{} had no room to start on {}", process.kernel_phrase(failure.kernel), device);
  if (failure.call.bytes == 0) return fmt::format("{} ran out of memory on {}", function, device);
  if (failure.memory == trace::Memory::Pinned)
    return fmt::format("{} could not pin {} of host memory", function, size);
  if (is_in_temporary_buffer(process.site(failure.call.stack)))
    return fmt::format("Thrust could not get {} for a hidden temporary on {}", size, device);
  return fmt::format("{} could not get {} on {}{}", function, size, device,
                     owner == "program" ? "" : " for " + owner);
}

// Says which operator asked, in which module, in which step and in which part of it.
void add_request(const TracedProcess& process, const Failure& failure, Finding& finding) {
  constexpr std::array<std::string_view, 4> kParts{"", "the forward pass", "the backward pass",
                                                   "the optimizer"};
  const NamedStack& site = process.site(failure.call.stack);
  const std::optional<uint64_t> step = process.get<Steps>().step_at(failure.call.start);
  const std::string_view operation =
      failure.pool != 0 && site.compiled_function.empty() ? platforms::operator_of(site) : "";
  std::vector<std::string> places{step ? fmt::format("step {}", *step) : "",
                                  std::string(kParts.at(static_cast<size_t>(platforms::step_part(site)))),
                                  Module::named(process.definitions.text(failure.nn_module)).label()};
  std::erase(places, "");
  if (places.empty()) return;
  finding.evidence.push_back(fmt::format("It was asked for{}{} in {}.", operation.empty() ? "" : " by ",
                                         operation, fmt::join(places, ", in ")));
}

// Returns whether they are known.
bool add_roles(const TracedProcess& process, const Failure& failure, Finding& finding) {
  const std::vector<TensorGroup> groups =
      process.get<Roles>().groups(failure.call.device, failure.snapshot.holdings);
  if (!has_roles(groups)) return false;
  std::vector<std::string> parts;
  for (const TensorGroup& sum : grouped(groups, Grouping::Role)) {
    if (share(sum.tally.bytes, failure.snapshot.levels.tensors()) >= 0.02)
      parts.push_back(fmt::format("{} {}", model::name_of(sum.role).title, format_bytes(sum.tally.bytes)));
  }
  finding.evidence.push_back(fmt::format("The tensors were: {}.", fmt::join(parts, ", ")));
  return true;
}

void add_holders(const TracedProcess& process, const Failure& failure, const std::vector<HolderLine>& lines,
                 Finding& finding) {
  const Levels& levels = failure.snapshot.levels;
  const Rows rows = levels.rows();
  std::vector<std::string> parts;
  for (size_t index = 0; index < kRows; ++index) {
    if (share(rows[index], levels.footprint()) < 0.02) continue;
    parts.push_back(fmt::format("{} {}", kRowNames[index].title, format_bytes(rows[index])));
  }
  if (!parts.empty())
    finding.evidence.push_back(
        fmt::format("This process held {}: {}.", format_bytes(levels.footprint()), fmt::join(parts, ", ")));
  const size_t shown = add_roles(process, failure, finding) ? 0 : kHoldersShown;
  for (size_t index = 0; index < std::min(lines.size(), shown); ++index) {
    finding.evidence.push_back(fmt::format("  {}", describe(lines[index])));
  }
  if (const std::vector<trace::Neighbour>& others = failure.evidence.neighbours;
      !others.empty() && !((failure.refused || failure.capped_pool != 0) && process.size_limit())) {
    finding.evidence.push_back(
        fmt::format("{} was held by {}.", format_bytes(held_by(others)), describe(others)));
  }
  if (failure.pool != 0 && !lines.empty()) {
    const int64_t cache = unused_cache(process, failure, failure.pool);
    finding.evidence.push_back(fmt::format(
        "{}'s unused cache, {} in all, {}.", process.pool_name(failure.pool), format_bytes(cache),
        cache >= bounded(failure.call.bytes) ? "would have covered it, had it been usable in one piece"
                                             : "would not have covered it"));
  }
}

const HolderLine* largest_movable(const std::vector<HolderLine>& lines) {
  const auto movable = std::ranges::find_if(
      lines, [](const HolderLine& line) { return line.kind != Kind::Context && !is_cache(line.kind); });
  return movable != lines.end() ? &*movable : nullptr;
}

std::string advice_for(const TracedProcess& process, const Failure& failure,
                       const std::vector<HolderLine>& lines) {
  const int64_t request = bounded(failure.call.bytes);
  // A pool with a limit of its own would put its unused part to use if it were larger.
  const int64_t missing =
      request - free_at(process, failure) -
      (failure.capped_pool != 0 ? unused_cache(process, failure, failure.capped_pool) : 0);
  const int64_t capacity = process.capacity(failure.call.device);
  const Rows rows = failure.snapshot.levels.rows();
  const int64_t others = capacity - failure.snapshot.levels.footprint() - free_at(process, failure);
  if (failure.memory == trace::Memory::Pinned)
    return "Pin less host memory at a time, and check how the size is computed.";
  if (failure.memory == trace::Memory::Managed)
    return "Ask for less: managed memory needs room on the host, and may exceed the card.";
  if (capacity != 0 && request > capacity)
    return "The request is larger than the whole card: check how its size is computed, or split the work.";
  if (missing > 0 && others >= missing && share(others, capacity) > 0.05) {
    return fmt::format(
        "Other processes held {}, and without them it would have fitted: stop them, or use another GPU.",
        format_bytes(others));
  }
  if (missing > 0 && row(rows, Row::PoolUnused) >= missing)
    return fmt::format("Trim the memory pool first ({}): what it held unused would have been enough.",
                       process.vendor(failure.call.device).pool_trim);
  for (trace::PoolId pool = 1; missing > 0 && pool < process.definitions.pools.size(); ++pool) {
    if (pool != failure.pool && !process.pool(pool).empty_cache.empty() &&
        idle_cache(process, failure, pool) >= missing)
      return fmt::format("Call {} first: {}'s unused cache would have been enough.",
                         process.pool(pool).empty_cache, process.pool_name(pool));
  }
  if (failure.plan)
    return fmt::format("Plan a cheaper shape or a smaller batch, or leave {} more free.",
                       format_bytes(std::max<int64_t>(missing, 0)));
  if (failure.pool != 0 && unused_cache(process, failure, failure.pool) >= request)
    return "Mend what keeps the cache from being used first: it held enough.";
  if (is_in_temporary_buffer(process.site(failure.call.stack))) {
    return fmt::format(
        "The algorithm needs this beside its data. Leave {} more free, or work on the data in pieces.",
        format_bytes(std::max<int64_t>(missing, 0)));
  }
  const HolderLine* const movable = largest_movable(lines);
  const std::string amount = missing > 0 ? fmt::format("at least {}", format_bytes(missing)) : "memory";
  if (movable == nullptr) return "Ask for less.";
  return fmt::format("Free {} first, or ask for less. The largest holder is {}.", amount, movable->label);
}

std::string what_followed(const Ending& ending, const Failure& failure) {
  if (failure.fate == Fate::Survived) return "The program went on without it.";
  if (ending.may_be_running) return "The program is still running, and this thread has got no memory since.";
  if (ending.is_clean())
    return "The program took no more memory and exited with 0. The trace does not show whether it finished "
           "its work.";
  return fmt::format("The trace does not show whether this is what ended the program{}.",
                     failure.thread_went_on ? ", which got other memory afterwards" : "");
}

void find_out_of_memory(const TracedProcess& process, Findings& found) {
  for (const Failure& failure : process.get<Failures>().all()) {
    if (is_recovery(failure.fate) || is_startup(failure.action)) continue;
    if (failure.call.outcome == trace::Outcome::TooLarge || is_capacity_probing(process, failure)) continue;
    Finding finding = finding_about(process, "out-of-memory", severity_of(failure.fate), failure);
    finding.depth = Depth::Event;
    const int64_t request = bounded(failure.call.bytes);
    const bool on_host = failure.memory == trace::Memory::Pinned || failure.memory == trace::Memory::Managed;
    const Shortage shortage = find_shortage(
        process, failure, failure.memory == trace::Memory::Device ? std::max<int64_t>(request, 1) : 0,
        on_host ? request : 0);
    const std::vector<HolderLine> lines = process.lines(failure.call.device, failure.snapshot.holdings);

    finding.title = title_of(process, failure);
    if (!shortage.advice.empty() && failure.pool == 0)
      finding.title += fmt::format(", for lack of {}", name_of(shortage.resource));
    add_request(process, failure, finding);
    finding.evidence.push_back(shortage.explanation);
    if (failure.plan)
      finding.evidence.push_back(fmt::format("cuFFT reported it as error {}.", failure.plan->result));
    if (failure.local_per_thread != 0) {
      finding.evidence.push_back(
          fmt::format("It needs {} of local memory for every thread that the GPU can run.",
                      format_bytes(failure.local_per_thread)));
    }
    if ((shortage.advice.empty() && !on_host) || failure.pool != 0)
      add_holders(process, failure, lines, finding);
    if (failure.episodes > 1)
      finding.evidence.push_back(fmt::format("It happened {} here.", count_of(failure.episodes, "time")));
    if (failure.fate != Fate::Fatal) finding.evidence.push_back(what_followed(process.ending, failure));
    finding.advice = shortage.advice.empty() ? advice_for(process, failure, lines) : shortage.advice;
    if (const HolderLine* movable = largest_movable(lines);
        movable != nullptr && shortage.resource == Resource::PoolCap)
      finding.advice += fmt::format(" Or hold less: the largest holder is {}.", movable->label);
    finding.cost_bytes = request;
    finding.figures = {{"request_bytes", request},
                       {"free_bytes", free_at(process, failure)},
                       {"held_bytes", failure.snapshot.levels.footprint()}};
    // What may have ended the program matters more than what it went on from.
    finding.weight = &failure == process.get<Failures>().decisive() ? 1 : 0;
    found.push_back(std::move(finding));
  }
}

}  // namespace

extern const Analysis kOutOfMemory{.find = find_out_of_memory};

}  // namespace vramtrace::analyses
