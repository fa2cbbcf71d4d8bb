// Allocations of like size that get slower as free memory falls.
#include "core/analyses/blocking_free.h"

namespace vramtrace::analyses {
namespace {

struct Sample {
  int64_t bytes = 0;
  int64_t taken_before = 0;  // Of the device, by this process and as far as is known by others.
  Ticks time = 0;            // In the allocation, and in its free where that came next.
  int64_t host_resident = 0;
  Ticks start = 0;

  VRAMTRACE_MEMBERS(bytes, taken_before, time, host_resident, start)
};

// How long large allocations took against how much memory was free, for calls of like size from one stack.
struct Pressure final : Tracker {
  using Key = std::tuple<trace::StackId, trace::DeviceId, int>;

  explicit Pressure(TracedProcess& process) : Tracker(process) {
    state.others.resize(process.accounts().size());
  }

  void on(const Acquired& event) {
    constexpr int64_t kLargeBytes = 8 * kMiB;
    const auto& [call, allocation, is_own_refusal] = event;
    if (call.layer != trace::Layer::Driver || call.memory != trace::Memory::Device || !allocation) return;
    state.latest.reset();
    if (allocation->bytes >= kLargeBytes) add_sample(call, allocation->bytes);
  }

  void add_sample(const trace::Acquire& call, int64_t bytes) {
    constexpr size_t kMostSamples = 256;
    constexpr size_t kMostKeys = 512;
    const Key key{call.stack, call.device, std::bit_width(call.bytes)};
    if (state.by_key.size() >= kMostKeys && !state.by_key.contains(key)) return;
    std::vector<Sample>& samples = state.by_key[key];
    // This keeps the first calls and the latest, since memory tends to get tighter with time.
    if (samples.size() >= kMostSamples)
      samples.erase(samples.begin() + kMostSamples / 2, samples.end() - kMostSamples / 4);
    const int64_t taken =
        process_.accounts()[call.device].levels().footprint() - bytes + state.others[call.device];
    samples.push_back({bytes, taken, call.duration, state.host_resident, call.start});
    state.latest = key;
    state.latest_address = call.address;
    state.awaits_reading = true;
  }

  void on(const Released& event) {
    if (event.call.stack == 0 || !event.allocation || !state.latest ||
        event.call.address != state.latest_address || waited_for_kernels(process_, event))
      return;
    state.by_key[*state.latest].back().time += event.call.duration;
    state.latest.reset();
  }

  // A slow allocation is followed by readings, which then belong to it.
  void on(const trace::HostReading& reading) {
    state.host_resident = bounded(reading.resident);
    if (state.latest && state.awaits_reading)
      state.by_key[*state.latest].back().host_resident = state.host_resident;
  }

  void on(const trace::Reading& reading) {
    const bool belongs = std::exchange(state.awaits_reading, false);
    if (!reading.has_free || !reading.has_footprint) return;
    const int64_t others = bounded(process_.definitions.devices[reading.device].capacity) -
                           bounded(reading.free) - bounded(reading.footprint);
    if (belongs && state.latest)
      state.by_key[*state.latest].back().taken_before += others - state.others[reading.device];
    state.others[reading.device] = others;
  }

  void transfer(trace::Archive& archive) override {
    archive.transfer(state);
    extend_to_all_devices(archive, state.others);
    archive.require(!state.latest || state.by_key.contains(*state.latest));
    for (const auto& [key, samples] : state.by_key) {
      const auto [stack, device, size_class] = key;
      archive.require(stack < archive.limits().stacks && device < archive.limits().devices &&
                      !samples.empty());
    }
  }

  struct State {
    std::vector<int64_t> others;  // What other processes hold, by device.
    int64_t host_resident = 0;
    std::map<Key, std::vector<Sample>> by_key;
    std::optional<Key> latest;
    uint64_t latest_address = 0;
    bool awaits_reading = false;

    VRAMTRACE_MEMBERS(others, host_resident, by_key, latest, latest_address, awaits_reading)
  } state;
};

template <class Field>
auto median(std::span<const Sample> samples, Field field) {
  std::vector<Sample> sorted(samples.begin(), samples.end());
  std::ranges::sort(sorted, {}, field);
  return sorted[(sorted.size() - 1) / 2].*field;
}

void examine(const TracedProcess& process, trace::StackId stack, trace::DeviceId device,
             std::vector<Sample> samples, Findings& found) {
  std::ranges::stable_sort(samples, {}, &Sample::taken_before);
  const auto free_at = [&](const Sample& sample) {
    return std::max<int64_t>(process.capacity(device) - sample.taken_before, 0);
  };
  // The tight calls are the run of slow ones at the end; every one of them must be far slower than the rest.
  const Ticks usual = median(std::span(samples).first((samples.size() + 2) / 3), &Sample::time);
  size_t first_tight = samples.size();
  while (first_tight > 0 && share(samples[first_tight - 1].time, usual) >= threshold::kPressureRatio)
    --first_tight;
  const std::span<const Sample> roomy = std::span(samples).first(first_tight);
  const std::span<const Sample> tight = std::span(samples).subspan(first_tight);
  if (roomy.empty() || tight.size() < 2) return;

  const int64_t roomy_free = free_at({.taken_before = median(roomy, &Sample::taken_before)});
  const int64_t tight_free = free_at({.taken_before = median(tight, &Sample::taken_before)});
  double lost = 0;
  for (const Sample& sample : tight) lost += process.seconds(sample.time - usual);
  const int64_t bytes = median(tight, &Sample::bytes);
  const bool is_short = tight_free < std::max(process.capacity(device) / 4, 2 * bytes);
  if (lost < threshold::kNotableSeconds || !is_short ||
      share(tight_free, roomy_free) > threshold::kPressureFreeShare)
    return;

  Finding finding = process.finding("pressure-slowdown", process.severity_of_time(lost),
                                    TracedProcess::Anchor{stack, device, tight.back().start});
  const Ticks slow = median(tight, &Sample::time);
  finding.title = fmt::format("allocating {} gets {:.0f} times slower as {} fills up", format_bytes(bytes),
                              share(slow, usual), process.device_name(device));
  finding.evidence.push_back(fmt::format("With {} free it took {}; with {} free, {}. {} lost {}.",
                                         format_bytes(roomy_free), process.duration(usual),
                                         format_bytes(tight_free), process.duration(slow),
                                         count_of(tight.size(), "call"), format_seconds(lost)));
  const int64_t host_growth = median(tight, &Sample::host_resident) - median(roomy, &Sample::host_resident);
  if (host_growth >= threshold::kNotableBytes) {
    finding.evidence.push_back(
        fmt::format("The process's host memory had grown by {} by then, so the driver may be paging.",
                    format_bytes(host_growth)));
  }
  finding.advice =
      "Allocate this buffer once, while memory is plentiful, and reuse it; or use a pooled allocator.";
  finding.cost_seconds = lost;
  finding.figures = {{"roomy_free_bytes", roomy_free},
                     {"tight_free_bytes", tight_free},
                     {"roomy_seconds", process.seconds(usual)},
                     {"tight_seconds", process.seconds(slow)},
                     {"host_growth_bytes", host_growth}};
  finding.weight = kExplainsAnother;
  found.push_back(std::move(finding));
}

void find_pressure_slowdown(const TracedProcess& process, Findings& found) {
  std::map<std::tuple<uint32_t, trace::DeviceId, int>, std::pair<trace::StackId, std::vector<Sample>>>
      by_place;
  for (const auto& [key, samples] : process.get<Pressure>().state.by_key) {
    const auto [stack, device, size_class] = key;
    auto& [any_stack, merged] = by_place[{process.place(stack), device, size_class}];
    any_stack = stack;
    merged.insert(merged.end(), samples.begin(), samples.end());
  }
  for (const auto& [key, group] : by_place)
    examine(process, group.first, std::get<1>(key), group.second, found);
}

}  // namespace

extern const Analysis kPressureSlowdown{"pressure-slowdown 1", track<Pressure>, find_pressure_slowdown};

}  // namespace vramtrace::analyses
