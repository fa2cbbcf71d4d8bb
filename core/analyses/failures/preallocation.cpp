// XLA and TensorFlow take most of the card at once, whatever they need.
#include "core/analyses/failures/shortage.h"
#include "core/analyses/pools.h"

namespace vramtrace::analyses {
namespace {

bool grows_on_demand(const TracedProcess& process, const std::string& owner) {
  if (owner != "XLA") return process.setting("TF_FORCE_GPU_ALLOW_GROWTH") == "true";
  const std::string switched = process.setting("XLA_PYTHON_CLIENT_PREALLOCATE").value_or("");
  return switched == "false" || switched == "False" || switched == "0" ||
         process.setting("XLA_PYTHON_CLIENT_ALLOCATOR") == "platform";
}

std::string how_to_take_less(const TracedProcess& process, const std::string& owner) {
  for (const char* name : {"XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"}) {
    if (const std::optional<std::string> value = process.setting(name); value && owner == "XLA")
      return fmt::format("Lower {}, which is {}, or set XLA_PYTHON_CLIENT_PREALLOCATE=false.", name, *value);
  }
  return std::string(platforms::pool(owner).preallocation_advice);
}

// Of several, the one with the worst fate.
const Failure* starved_by(const TracedProcess& process, trace::DeviceId device, HolderId id, int64_t used) {
  const std::string& owner = process.site(process.accounts()[device].holders()[id].stack).owner;
  const Failure* worst = nullptr;
  for (const Failure& failure : process.get<Failures>().all()) {
    const auto held = std::ranges::find(failure.snapshot.holdings, id, &Holding::holder);
    if (!is_recovery(failure.fate) && failure.call.device == device &&
        held != failure.snapshot.holdings.end() && process.site(failure.call.stack).owner != owner &&
        bounded(failure.call.bytes) <= held->tally.bytes - used + free_at(process, failure) &&
        (worst == nullptr || failure.fate > worst->fate))
      worst = &failure;
  }
  return worst;
}

void examine_arena(const TracedProcess& process, trace::DeviceId device, HolderId id, Findings& found) {
  const Holder& arena = process.accounts()[device].holders()[id];
  const std::string& owner = process.site(arena.stack).owner;
  if (platforms::pool(owner).preallocation_advice.empty() || grows_on_demand(process, owner)) return;
  const Pools::Totals& inside = process.get<Pools>().of(arena.segment_of, device);
  const Failure* const starved = starved_by(process, device, id, inside.peak.used);
  // An arena that ran short, or was mostly needed, is not too large.
  if (starved == nullptr && (inside.failures != 0 || inside.peak.used > arena.largest / 2)) return;

  const double part = share(arena.largest, process.capacity(device));
  Finding finding =
      process.finding("preallocation", starved != nullptr ? severity_of(starved->fate) : Severity::Note,
                      TracedProcess::Anchor{arena.stack, device, arena.held_since});
  finding.title = fmt::format("{} takes {}, {} of {}, up front{}", owner, format_bytes(arena.largest),
                              format_percent(part), process.device_name(device),
                              starved != nullptr ? ", and leaves too little for the rest" : "");
  finding.evidence.push_back("It takes that in one piece whatever it needs. " +
                             (arena.segment_of != 0
                                  ? fmt::format("It used at most {}.", format_bytes(inside.peak.used))
                                  : "What it does inside is not visible."));
  if (starved != nullptr) {
    const NamedStack& site = process.site(starved->call.stack);
    finding.evidence.push_back(fmt::format("{} then could not get {} at {}.",
                                           site.owner == "program" ? "The program" : site.owner,
                                           format_bytes(starved->call.bytes), site.label));
    finding.fate = starved->fate;
    finding.weight = kCauseOfFailure;
  }
  finding.advice = (starved != nullptr ? "" : "This matters only if something else needs the GPU. ") +
                   how_to_take_less(process, owner);
  finding.cost_bytes = arena.largest - inside.peak.used;
  finding.figures = {{"share", part}};
  found.push_back(std::move(finding));
}

void find_preallocation(const TracedProcess& process, Findings& found) {
  for (trace::DeviceId device = 0; device < process.accounts().size(); ++device) {
    for (HolderId id = 0; const Holder& holder : process.accounts()[device].holders()) {
      if ((holder.kind == Kind::Allocation || holder.kind == Kind::Segment) && holder.allocations != 0 &&
          share(holder.largest, process.capacity(device)) >= threshold::kPreallocationShareOfCard)
        examine_arena(process, device, id, found);
      ++id;
    }
  }
}

}  // namespace

extern const Analysis kPreallocation{.find = find_preallocation};

}  // namespace vramtrace::analyses
