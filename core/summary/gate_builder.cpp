#include "core/summary/gate_builder.h"

#include <algorithm>

#include "core/analyses/role_peaks.h"
#include "core/gate/line_changes.h"
#include "core/summary/site_table.h"
#include "core/summary/view.h"

namespace vramtrace::summary {
namespace {

using gate::Level;
using gate::Metric;
using gate::Part;
using gate::Scope;
using Holders = std::map<Gauge::Key, int64_t>;

// A job can have thousands of ranks.
constexpr size_t kMostLinesOfARank = 5;

double real(int64_t bytes) { return static_cast<double>(std::max<int64_t>(bytes, 0)); }

const Holder& holder_at(const TracedProcess& traced, Gauge::Key key) {
  return traced.accounts()[key >> 32].holders()[static_cast<HolderId>(key)];
}

// Largest first.
std::vector<gate::Line> lines_of(const TracedProcess& traced, const Holders& holders, std::string_view key) {
  std::map<std::pair<std::string, std::string>, gate::Line> by_place;
  for (const auto& [holder, bytes] : holders) {
    const NamedStack& site = traced.site(holder_at(traced, holder).stack);
    const gate::Line blank{site.id, site.label, site.owner};
    by_place.try_emplace({site.id, site.label}, blank).first->second.figures[std::string(key)] += real(bytes);
  }
  std::vector<gate::Line> lines;
  lines.reserve(by_place.size());
  for (auto& [place, line] : by_place) lines.push_back(std::move(line));
  std::ranges::stable_sort(lines, std::greater{},
                           [](const gate::Line& line) { return line.figures.begin()->second; });
  return lines;
}

// A part keeps the highest of its processes' peaks, with the lines of that one.
struct Peak {
  const Metric& metric;
  std::string_view key;
  int64_t bytes;
  int64_t ceiling;
  std::function<Holders()> holders = {};

  void offer(const TracedProcess& traced, Part& part, size_t most_lines = SIZE_MAX) const {
    const bool is_higher = real(bytes) > gate::figure(part.figures, key).value_or(0);
    gate::raise(part.figures, key, real(bytes));
    gate::raise(part.ceilings, metric.key, gate::capped(real(bytes), real(ceiling)));
    if (!is_higher || !holders || most_lines == 0) return;
    std::erase_if(part.lines, [this](const gate::Line& line) { return line.figures.contains(key); });
    const std::vector<gate::Line> lines = lines_of(traced, holders(), key);
    std::copy_n(lines.begin(), std::min(lines.size(), most_lines), std::back_inserter(part.lines));
  }
};

Peak peak_of(const Metric& metric, std::string_view key, const Gauge& gauge, int64_t margin = 0) {
  return {metric, key, gauge.peak(), gauge.ceiling() + margin, [&gauge] { return gauge.holders_at_peak(); }};
}

size_t most_lines_of(const Scope& scope) { return scope.is_rank_or_device() ? kMostLinesOfARank : SIZE_MAX; }

// Leaves out what only repeats another figure.
void tidy(Part& part, bool has_lines_from_sites) {
  const std::string without_slack(gate::kWithoutSlack);
  if (const auto bytes = gate::figure(part.figures, without_slack);
      bytes && bytes == gate::figure(part.figures, gate::kTensorPeak->key)) {
    part.figures.erase(without_slack);
    if (has_lines_from_sites)
      std::erase_if(part.lines, [&](const gate::Line& line) { return line.figures.contains(without_slack); });
    for (gate::Line& line : part.lines) {
      if (line.figures.contains(without_slack))
        line.figures = {{std::string(gate::kTensorPeak->key), line.figures[without_slack]}};
    }
  }
  for (const Metric& metric : gate::kMetrics) {
    if (part.ceiling(metric) == part.compared(metric)) part.ceilings.erase(std::string(metric.key));
  }
}

}  // namespace

int64_t scheduling_margin(const TracedProcess& traced, trace::DeviceId device) {
  const DeviceGauges& gauges = traced.get<GateLevels>().state().devices[device];
  const Gauge& requested = gauges.requested;
  const int64_t ceiling = requested.ceiling() + gauges.cache_margin(traced.accounts()[device]);
  return static_cast<int64_t>(gate::capped(real(requested.peak()), real(ceiling))) - requested.peak();
}

std::set<std::string> sites_of_expected_failures(const TracedProcess& traced) {
  std::set<std::string> expected;
  std::set<std::string> unexpected;
  for (const TestRun& test : traced.get<GateLevels>().state().tests) {
    const uint64_t allowed = test.phase.expected_failures;
    for (const trace::StackId stack : test.failed_at)
      (allowed != 0 && test.failures <= allowed ? expected : unexpected).insert(traced.site(stack).id);
  }
  std::erase_if(expected, [&](const std::string& site) { return unexpected.contains(site); });
  return expected;
}

std::function<std::vector<uint32_t>(const NamedStack&)> GateBuilder::groups() {
  if (watched_.empty()) return {};
  return [this](const NamedStack& site) {
    std::set<Scope> scopes;
    for (const Scope& pattern : watched_) {
      if (pattern.level == Level::Owner) scopes.insert({Level::Owner, site.owner});
      if (pattern.level == Level::Site && gate::names_site(pattern.name, site.id, site.label))
        scopes.insert(pattern);
    }
    std::vector<uint32_t> ids;
    for (const Scope& scope : scopes) {
      ids.push_back(std::ranges::find(groups_, scope) - groups_.begin());
      if (ids.back() == groups_.size()) groups_.push_back(scope);
    }
    return ids;
  };
}

void GateBuilder::add(const TracedProcess& traced) {
  std::vector<Scope> scopes{{}};
  if (const std::string& rank = traced.definitions.process.rank; !rank.empty())
    scopes.push_back({Level::Rank, rank});
  for (trace::DeviceId device = 0; device < traced.accounts().size(); ++device) {
    // Device 0 stands for an unknown one, and often has only pinned memory.
    const DeviceGauges& gauges = traced.get<GateLevels>().state().devices[device];
    if (device == 0 && gauges.requested.peak() == 0 && gauges.tensors.peak() == 0) continue;
    add_device(traced, device, gauges, scopes);
    add_owners(traced, device);
  }
  add_host_memory(traced, scopes);
  add_tests(traced);
  for (const RolePeaks::Subject& subject : traced.get<RolePeaks>().subjects()) {
    Part& part = figures_.parts[{subject.is_module ? Level::Module : Level::Role, subject.name}];
    gate::raise(part.figures, gate::kTensorPeak->key, real(subject.peak));
  }

  is_folded_ |= traced.folded.has_value();
  for (const auto& [whose, gauges] : traced.get<GateLevels>().groups()) {
    Part& part = figures_.parts[groups_[whose.first]];
    const int64_t cache =
        gauges.requested.peak() != 0 ? gauges.cache_margin(traced.accounts()[whose.second]) : 0;
    peak_of(*gate::kDevicePeak, gate::kDevicePeak->key, gauges.requested, cache).offer(traced, part);
    peak_of(*gate::kTensorPeak, gate::kTensorPeak->key, gauges.tensors).offer(traced, part);
  }
  for (const trace::Module& module : traced.definitions.modules) {
    const std::string file = module.path.substr(module.path.rfind('/') + 1);
    const std::string name = file.substr(0, file.find(".so"));
    if (platforms::is_gpu_library(name))
      figures_.libraries[name] =
          module.build_id.empty() ? file : fmt::format("{} (build {:.8})", file, module.build_id);
  }
}

void GateBuilder::add_device(const TracedProcess& traced, trace::DeviceId device, const DeviceGauges& gauges,
                             std::vector<Scope> scopes) {
  const Account& account = traced.accounts()[device];
  const Scope own_scope{Level::Device, device_key(traced, device)};
  scopes.push_back(own_scope);
  for (const Scope& scope : scopes) {
    Part& part = figures_.parts[scope];
    // The lines of the whole run's requested peak are among its sites.
    peak_of(*gate::kDevicePeak, gate::kDevicePeak->key, gauges.requested, gauges.cache_margin(account))
        .offer(traced, part, scope.level == Level::Overall ? 0 : kMostLinesOfARank);
    peak_of(*gate::kTensorPeak, gate::kWithoutSlack, gauges.tensors)
        .offer(traced, part, most_lines_of(scope));
    gate::raise(part.figures, gate::kTensorPeak->key, real(account.levels_at(Mark::Tensors).tensors()));
  }
  add_live(traced, device, gauges, own_scope);

  const Levels& levels = account.levels_at(Mark::Footprint);
  // A checkpoint of format 1.0 has it only as of the peak.
  const int64_t unexplained =
      std::max(traced.get<GateLevels>().state().unexplained, levels.estimate ? 0 : levels.unexplained);
  Part& whole = figures_.parts[{}];
  gate::raise(whole.figures, gate::kUnexplained->key, real(unexplained));
  // Memory that a call takes shows as unexplained where no two readings happen to bracket the call.
  gate::raise(whole.ceilings, gate::kUnexplained->key,
              real(unexplained + levels[Kind::Code] + levels[Kind::LocalMemory] + levels[Kind::Streams] +
                   levels[Kind::Graphs]));
  gate::raise(whole.figures, gate::kCardPeak->key, real(levels.own_footprint()));
  gate::raise(whole.ceilings, gate::kCardPeak->key,
              real(levels.own_footprint() + scheduling_margin(traced, device)));

  most_in_use_ = std::max(most_in_use_, account.levels_at(Mark::Demand).demand());
  figures_.threads = std::max(
      {figures_.threads, int64_t{1}, gauges.requested.most_threads(), gauges.tensors.most_threads()});
  figures_.threads_share_a_cache |= gauges.cache_margin(account) != 0;
}

// A shared holder that still has blocks at the end, such as a loader's queue, might have had all of them.
void GateBuilder::add_live(const TracedProcess& traced, trace::DeviceId device, const DeviceGauges& gauges,
                           const Scope& scope) {
  const Account& account = traced.accounts()[device];
  int64_t in_flight = 0;
  for (const auto& [key, bound] : gauges.requested.bounds_by_holder()) {
    const Holder& holder = holder_at(traced, key);
    if (holder.live.bytes != 0 && is_uncached(holder.kind))
      in_flight += std::max<int64_t>(bound - holder.live.bytes, 0);
  }
  const auto add = [](Part& part, const Metric& metric, int64_t bytes, double ceiling) {
    part.figures[std::string(metric.key)] += real(bytes);
    part.ceilings[std::string(metric.key)] += std::max(real(bytes), ceiling);
  };
  const Levels& levels = account.levels();
  const double uncached_ceiling = gate::capped(real(levels.uncached()), real(levels.uncached() + in_flight));
  // How much of its peak a cache still holds is no sign of a leak.
  const double ceiling = gauges.tensors.peak() != 0
                             ? real(gauges.requested.peak() + scheduling_margin(traced, device))
                             : uncached_ceiling;
  Part& whole = figures_.parts[{}];
  add(whole, *gate::kLive, levels.requested(), ceiling);
  add(figures_.parts[scope], *gate::kLive, levels.requested(), ceiling);
  add(whole, *gate::kLiveUncached, levels.uncached(), uncached_ceiling);
  Holders uncached;
  for (HolderId id = 0; id < account.holders().size(); ++id) {
    const Holder& holder = account.holders()[id];
    if (is_uncached(holder.kind) && holder.live.bytes != 0)
      uncached[Gauge::key_of(device, id)] = holder.live.bytes;
  }
  std::ranges::move(lines_of(traced, uncached, gate::kLiveUncached->key), std::back_inserter(whole.lines));
}

// Each line is given with the most that it held, which need not have been at the peak.
void GateBuilder::add_host_memory(const TracedProcess& traced, const std::vector<Scope>& scopes) {
  const GateLevels::State& state = traced.get<GateLevels>().state();
  for (const auto& [metric, gauge, kind] : {std::tuple(gate::kManagedPeak, &state.managed, Kind::Managed),
                                            std::tuple(gate::kPinnedPeak, &state.pinned, Kind::Pinned)}) {
    Peak peak = peak_of(*metric, metric->key, *gauge);
    peak.holders = [&traced, wanted = kind] {
      Holders holders;
      for (trace::DeviceId device = 0; device < traced.accounts().size(); ++device) {
        for (HolderId id = 0; const Holder& holder : traced.accounts()[device].holders()) {
          if (holder.kind == wanted) holders[Gauge::key_of(device, id)] = holder.highest;
          ++id;
        }
      }
      return holders;
    };
    for (const Scope& scope : scopes) peak.offer(traced, figures_.parts[scope], most_lines_of(scope));
  }
}

void GateBuilder::add_owners(const TracedProcess& traced, trace::DeviceId device) {
  const Account& account = traced.accounts()[device];
  std::map<std::string, SiteFigures> here;
  for (const Holder& holder : account.holders()) {
    if (is_requested(holder.kind) || is_tensor(holder.kind))
      here[traced.site(holder.stack).owner].add(figures_of(account, holder, true, true));
  }
  for (const auto& [name, held] : here) {
    gate::Figures& owner = figures_.owners[name];
    gate::raise(owner, gate::kDevicePeak->key, real(held.bytes_at_peak));
    gate::raise(owner, gate::kTensorPeak->key, real(held.tensor_bytes_at_peak));
    gate::raise(owner, gate::kDevicePeak->at_most_key, real(held.at_most_bytes));
    gate::raise(owner, gate::kTensorPeak->at_most_key, real(held.at_most_tensor_bytes));
    owner[std::string(gate::kLive->key)] += real(held.live_bytes);
  }
}

void GateBuilder::add_tests(const TracedProcess& traced) {
  const GateLevels::State& state = traced.get<GateLevels>().state();
  if (state.tests.empty()) return;
  figures_.workers.count = std::max(figures_.workers.count, ++workers_[traced.definitions.process.rank]);
  between_tests_.in_use += state.between_tests.in_use;
  between_tests_.uncached += state.between_tests.uncached;
  for (const TestRun& run : state.tests) {
    Test& test = figures_.tests[traced.definitions.text(run.phase.name)];
    Peak{*gate::kOwnPeak, gate::kOwnPeak->key, run.peak, run.ceiling, [&run] { return run.holders; }}.offer(
        traced, test.part);
    if (run.phase.has_budget) test.marks.budget = real(bounded(run.phase.budget));
    test.marks.failures += real(bounded(run.failures));
    test.marks.expected_failures += real(bounded(run.phase.expected_failures));
    for (const trace::StackId stack : run.failed_at) test.failed_sites.insert(traced.site(stack).id);
  }
}

// In another order, the largest test could meet the most that fixtures and earlier tests ever held, and could
// find no room in the cache. Any test could be the last.
void GateBuilder::add_order_margins() {
  double largest = 0;
  for (const auto& [name, test] : figures_.tests)
    largest = std::max(largest, test.part.ceiling(*gate::kOwnPeak));
  const Part& whole = figures_.parts[{}];
  const bool has_cache = whole.compared(*gate::kTensorPeak) != 0;
  const double in_use = std::max(real(between_tests_.in_use) + largest - real(most_in_use_), 0.0);
  const double requested = in_use + (has_cache ? largest : 0);
  const double left = real(between_tests_.uncached) - whole.compared(*gate::kLiveUncached);
  for (const auto& [metric, margin] :
       {std::pair(gate::kDevicePeak, requested), std::pair(gate::kTensorPeak, has_cache ? in_use : 0),
        std::pair(gate::kCardPeak, requested), std::pair(gate::kLiveUncached, left),
        std::pair(gate::kLive, has_cache ? requested : left)}) {
    if (margin > 0) gate::raise(figures_.workers.margins, metric->key, margin);
  }
}

GateFigures GateBuilder::finish(const Summary& summary) && {
  Part& whole = figures_.parts[{}];
  for (const Metric* metric : {gate::kCardPeak, gate::kUnexplained, gate::kLiveUncached})
    gate::raise(whole.figures, metric->key, 0);
  for (const DeviceTotal& card : summary.job.devices) {
    gate::raise(whole.figures, gate::kCardPeak->key, real(card.at_least));
    gate::raise(whole.ceilings, gate::kCardPeak->key, real(card.ceiling));
  }
  if (!figures_.tests.empty()) add_order_margins();
  // A fold does not know the budget, so it could not follow its sites and owners.
  std::erase_if(figures_.parts,
                [this](const auto& part) { return is_folded_ && part.first.is_site_or_owner(); });
  for (auto& [scope, part] : figures_.parts) tidy(part, scope.level == Level::Overall);
  gate::join_lines(whole.lines);
  return std::move(figures_);
}

}  // namespace vramtrace::summary
