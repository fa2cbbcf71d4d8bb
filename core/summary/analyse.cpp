#include "core/summary/analyse.h"

#include <algorithm>

#include "core/analyses/call_times.h"
#include "core/analyses/failures/failures.h"
#include "core/analyses/fft/plans.h"
#include "core/analyses/list.h"
#include "core/analyses/phases.h"
#include "core/analyses/pools.h"
#include "core/analyses/steps.h"
#include "core/error.h"
#include "core/replay/replayed_process.h"
#include "core/summary/gate_builder.h"
#include "core/summary/history_builder.h"
#include "core/summary/job_builder.h"
#include "core/summary/site_table.h"
#include "core/summary/view.h"
#include "core/symbols/source_text.h"

namespace vramtrace::summary {
namespace {

void add_once(std::vector<std::string>& lines, const std::string& line) {
  if (std::ranges::find(lines, line) == lines.end()) lines.push_back(line);
}

// Each API numbers its devices from 0, so a bare number may name one of each.
bool is_named(const TracedProcess& traced, trace::DeviceId device, const std::string& name) {
  return name == std::to_string(traced.definitions.devices[device].ordinal) ||
         name == device_key(traced, device);
}

class Builder {
 public:
  explicit Builder(const Selection& selection) : selection_(selection) {}

  void add(const replay::ReplayedProcess& replayed, bool among_others) {
    const TracedProcess& traced = replayed.replay.process;
    Process& process = summary_.processes.emplace_back(Process{
        traced.definitions.process, traced.definitions.settings, traced.ending, traced.run_seconds()});
    process.steps = traced.get<Steps>().count();
    process.median_step_seconds = traced.get<Steps>().median_seconds();
    for (trace::DeviceId device = 0; device < traced.accounts().size(); ++device) {
      if (device == 0 && traced.accounts()[0].holders().empty() &&
          traced.get<Failures>().worst_on(0) == nullptr)
        continue;
      process.devices.push_back(device_use(traced, device));
      add_device(traced, device, process.devices.back());
    }
    add_totals(traced);
    add_pools(traced);
    add_calls(traced);
    add_plans(traced);
    add_phases(traced);
    add_findings(traced);

    const std::string where = among_others ? replayed.reader.path().filename().string() + ": " : "";
    for (const std::string& problem : replayed.reader.problems())
      summary_.problems.push_back(where + problem);
    if (traced.folded) add_folding(traced, where, process);
    for (const trace::Gap& gap : traced.definitions.gaps) {
      if (!gap.loses_events) add_once(summary_.hints, gap.text);
    }
    for (const std::string& hint : replayed.sites.hints()) add_once(summary_.hints, hint);
  }

  const Summary& so_far() const { return summary_; }

  Summary finish() && {
    add_folding_hints();
    summary_.sites = std::move(sites_).sorted();
    std::ranges::stable_sort(summary_.findings, comes_before);
    return std::move(summary_);
  }

 private:
  using FindingKey = std::tuple<std::string, std::string, std::optional<Fate>>;

  void add_device(const TracedProcess& traced, trace::DeviceId device, const DeviceUse& use) {
    Totals& totals = summary_.totals;
    sites_.add(traced, device, use.peak_device_bytes > totals.peak_device_bytes,
               use.peak_tensor_bytes > totals.peak_tensor_bytes);
    totals.peak_device_bytes = std::max(totals.peak_device_bytes, use.peak_device_bytes);
    totals.peak_tensor_bytes = std::max(totals.peak_tensor_bytes, use.peak_tensor_bytes);
    totals.peak_footprint_bytes = std::max(totals.peak_footprint_bytes, use.peak.footprint);
    totals.live_device_bytes += use.live_device_bytes;
    totals.live_tensor_bytes += traced.accounts()[device].levels().tensors();

    if (selection_.device && (device == 0 || !is_named(traced, device, *selection_.device))) return;
    When when = selection_.when;
    if (when == When::FailureElseNeed) {
      const Failure* const worst = traced.get<Failures>().worst_on(device);
      when = !traced.ending.is_clean() && worst != nullptr && worst->fate != Fate::Survived ? When::Failure
                                                                                            : When::Need;
    }
    const std::optional<Relevance> own = relevance(traced, device, when, selection_.time);
    if (!own || (summary_.view && std::pair(when, *own) <= std::pair(when_, relevance_))) return;
    relevance_ = *own;
    summary_.view = make_view(traced, device, when);
    when_ = when;
    summary_.view->process = summary_.processes.size() - 1;
    summary_.view->device = summary_.processes.back().devices.size() - 1;
  }

  void add_folding(const TracedProcess& traced, const std::string& where, Process& process) {
    process.folded_until = traced.clock.time(traced.folded->until);
    if (traced.get<GateLevels>().misjudged_a_test()) {
      summary_.problems.push_back(
          where + "folding left the peaks of tests unknown: raise --max-size to gate this run");
    }
    missing_sections_.insert(traced.folded->missing_sections.begin(), traced.folded->missing_sections.end());
    failures_dropped_ += traced.get<Failures>().left_out();
    stacks_dropped_ += traced.ledger.counts().stacks_dropped;
  }

  void add_folding_hints() {
    std::optional<double> until;
    size_t count = 0;
    double end = 0;
    for (const Process& process : summary_.processes) {
      if (!process.folded_until) continue;
      until = std::max(until, process.folded_until);
      end = std::max(end, process.seconds);
      ++count;
    }
    if (!until) return;
    std::string hint = fmt::format(
        "{} folded to stay within --max-size, and {} full detail from {} to the end at {}. Totals, peaks and "
        "holders cover the whole run; the earlier timeline is coarse.",
        summary_.processes.size() == 1 ? "The trace was"
        : count == 1                   ? "One trace was"
                                       : format_count(count) + " traces were",
        count == 1 ? "has" : "have", format_seconds(*until), format_seconds(end));
    if (selection_.when == When::Time && selection_.time < *until)
      hint += " The instant shown is the nearest that was kept.";
    if (failures_dropped_ != 0)
      hint +=
          fmt::format(" Findings leave out {} of that stretch.", count_of(failures_dropped_, "failed call"));
    if (stacks_dropped_ != 0)
      hint += fmt::format(" It had too many distinct stacks, so the site of {} is unknown.",
                          count_of(stacks_dropped_, "allocation"));
    if (!missing_sections_.empty())
      hint += fmt::format(" The analysis of {} is known only from then on.",
                          fmt::join(missing_sections_, " and of "));
    summary_.hints.insert(summary_.hints.begin(), hint);
  }

  void add_totals(const TracedProcess& traced) {
    const Counts& counts = traced.ledger.counts();
    Totals& totals = summary_.totals;
    totals.allocations += counts.allocations;
    totals.frees += counts.frees;
    totals.failures += counts.failures;
    totals.memory_failures += counts.failures - counts.invalid_requests;
    totals.refusals += counts.refusals;
    totals.pool_failures += counts.pool_failures;
    totals.allocated_bytes += counts.allocated_bytes;
    totals.tensors += counts.tensors;
    totals.peak_managed_bytes = std::max(totals.peak_managed_bytes, counts.peak_managed);
    totals.peak_pinned_bytes = std::max(totals.peak_pinned_bytes, counts.peak_pinned);
  }

  void add_pools(const TracedProcess& traced) {
    for (trace::PoolId pool = 1; pool < traced.definitions.pools.size(); ++pool) {
      for (trace::DeviceId device = 0; device < traced.accounts().size(); ++device) {
        const Pools::Totals& totals = traced.get<Pools>().of(pool, device);
        PoolUse use{traced.pool_name(pool), summary_.processes.size() - 1, device, 0, totals.failures,
                    totals.peak.used,       totals.peak.reserved};
        for (const Holder& holder : traced.accounts()[device].holders())
          use.allocations += holder.pool == pool ? holder.allocations : 0;
        if (use.allocations != 0 || use.failures != 0) summary_.pools.push_back(std::move(use));
      }
    }
  }

  void add_calls(const TracedProcess& traced) {
    const auto& by_api = traced.get<CallTimes>().by_api();
    for (trace::StringId api = 0; api < by_api.size(); ++api) {
      if (!by_api[api]) continue;
      CallCount& total = summary_.calls[traced.definitions.text(api)];
      total.count += by_api[api]->count;
      total.failures += by_api[api]->failures;
      total.bytes += by_api[api]->bytes;
      total.seconds += traced.seconds(by_api[api]->time);
    }
    for (const trace::RunningCall& call : traced.running_calls) {
      sites_.line_for(traced, call.stack);
      summary_.unfinished_calls.push_back(
          {traced.definitions.text(call.api), call.bytes, traced.site(call.stack).id});
    }
  }

  void add_plans(const TracedProcess& traced) {
    for (const PlanTotals& totals : traced.get<FftPlans>().all()) {
      const trace::FftPlan& plan = totals.plan;
      const NamedStack& site = traced.site(plan.stack);
      sites_.line_for(traced, plan.stack);
      const std::string name = plan_name(traced, plan);
      const auto [entry, added] =
          plans_.try_emplace({name, site.label, plan.result}, summary_.fft_plans.size());
      if (added) {
        FftPlan& listed = summary_.fft_plans.emplace_back(FftPlan{.name = name,
                                                                  .shape = {plan.nx, plan.ny, plan.nz},
                                                                  .type = traced.definitions.text(plan.type),
                                                                  .batch = plan.batch,
                                                                  .result = plan.result,
                                                                  .site = site.id,
                                                                  .location = site.label});
        while (listed.shape.size() > 1 && listed.shape.back() == 0) listed.shape.pop_back();
      }
      FftPlan& listed = summary_.fft_plans[entry->second];
      listed.bytes = std::max(listed.bytes, totals.taken);
      listed.work_bytes = std::max(listed.work_bytes, plan.bytes);
      listed.count += totals.count;
      listed.seconds += traced.seconds(totals.time);
    }
  }

  void add_phases(const TracedProcess& traced) {
    std::vector<std::pair<trace::StringId, PhaseTotals>> phases(traced.get<Phases>().by_name().begin(),
                                                                traced.get<Phases>().by_name().end());
    std::ranges::stable_sort(phases, {}, [](const auto& phase) { return phase.second.first_began; });
    for (const auto& [id, totals] : phases) {
      const std::string& name = traced.definitions.text(id);
      const auto [entry, added] = phases_.try_emplace(name, summary_.phases.size());
      if (added) summary_.phases.push_back({name});
      Phase& phase = summary_.phases[entry->second];
      phase.count += totals.count;
      phase.seconds += traced.seconds(totals.time);
      phase.peak.raise(totals.peak);
    }
  }

  void add_findings(const TracedProcess& traced) {
    const std::set<std::string> expected = sites_of_expected_failures(traced);
    std::map<FindingKey, size_t> alike;
    for (Finding& finding : find_all(traced)) {
      if (expected.contains(finding.site) && finding.severity != Severity::Note &&
          (finding.severity == Severity::Error || finding.fate)) {
        finding.severity = Severity::Note;
        finding.evidence.emplace_back("The test's marker expects this failure.");
      }
      finding.process = summary_.processes.size() - 1;
      sites_.line_for(traced, finding.stack);
      finding.source = symbols::source_text(traced.site(finding.stack), traced.definitions.process.host,
                                            static_cast<int64_t>(traced.clock.wall_ns_after(0)));
      const FindingKey key{finding.kind, finding.location, finding.fate};
      add_finding(std::move(finding), {key, alike[key]++}, traced.definitions.process.rank);
    }
  }

  // Processes that share a finding report it once, by its worst instance. Each has its own numbers for
  // devices, so findings that differ only in their device go by their order.
  void add_finding(Finding finding, const std::pair<FindingKey, size_t>& key, const std::string& rank) {
    const auto [entry, added] = findings_.try_emplace(key, summary_.findings.size());
    if (added) summary_.findings.push_back(finding);
    Finding& kept = summary_.findings[entry->second];
    if (comes_before(finding, kept)) {
      finding.ranks = std::move(kept.ranks);
      kept = std::move(finding);
    }
    if (!rank.empty()) kept.ranks.push_back(rank);
  }

  const Selection& selection_;
  Summary summary_;
  SiteTable sites_;
  Relevance relevance_;
  When when_ = When::Peak;
  std::set<std::string_view> missing_sections_;
  uint64_t failures_dropped_ = 0;
  uint64_t stacks_dropped_ = 0;
  std::map<std::tuple<std::string, std::string, uint32_t>, size_t> plans_;
  std::map<std::string, size_t> phases_;
  std::map<std::pair<FindingKey, size_t>, size_t> findings_;
};

void check_selection(const Summary& summary, const Selection& selection) {
  if (selection.rank && summary.processes.empty())
    throw UserError(fmt::format("the trace has no rank {}", *selection.rank));
  if (summary.view) return;
  if (selection.when == When::Failure)
    throw UserError("the trace has no failure that the program did not recover from");
  if (selection.when == When::Time) {
    double longest = 0;
    for (const Process& process : summary.processes) longest = std::max(longest, process.seconds);
    if (selection.time > longest) {
      throw UserError(fmt::format("the trace ends at {}, before {}", format_seconds(longest),
                                  format_seconds(selection.time)));
    }
  }
  if (selection.device) throw UserError(fmt::format("the program did not use device {}", *selection.device));
}

}  // namespace

Summary analyse(const job::Run& run, symbols::Names& names, const Selection& selection,
                Histories* histories) {
  if (run.files.empty()) throw UserError(job::why_there_is_no_trace(run));
  Builder builder(selection);
  JobBuilder job(run);
  GateBuilder gate(selection.watched);
  for (const std::filesystem::path& file : run.files) {
    if (selection.rank && trace::FileReader::identify(file).process.rank != *selection.rank) continue;
    replay::ReplayedProcess process(
        file, names, run, {.with_gauges = selection.with_gate_figures, .groups = gate.groups()},
        selection.when == When::Time ? std::optional(selection.time) : std::nullopt);
    job.add(process);
    if (selection.with_gate_figures) gate.add(process.replay.process);
    builder.add(process, run.files.size() > 1);
    if (histories != nullptr) add_histories(*histories, process.replay.process, builder.so_far());
  }
  Summary summary = std::move(builder).finish();
  summary.run = run.name;
  summary.problems.insert(summary.problems.end(), run.problems.begin(), run.problems.end());
  std::move(job).finish(summary, !selection.rank);
  if (selection.with_gate_figures) summary.gate = std::move(gate).finish(summary);
  check_selection(summary, selection);
  return summary;
}

}  // namespace vramtrace::summary
