#include "reporters/json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "reporters/gate_json.h"

namespace vramtrace::reporters {
namespace {

using Json = nlohmann::ordered_json;
using namespace model;  // NOLINT(google-build-using-namespace): this file is all about its types.

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// A rank is a number wherever the launcher gave one.
Json rank_json(const std::string& rank) {
  if (rank.empty()) return nullptr;
  const Json number = Json::parse(rank, nullptr, false);
  return number.is_number_unsigned() ? number : Json(rank);
}

template <class Items, class Convert>
Json list(const Items& items, Convert&& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json totals_json(const Totals& totals) {
  return {{"allocations", totals.allocations},
          {"frees", totals.frees},
          {"failures", totals.failures},
          {"memory_failures", totals.memory_failures},
          {"refusals", totals.refusals},
          {"pool_failures", totals.pool_failures},
          {"allocated_bytes", totals.allocated_bytes},
          {"tensors", totals.tensors},
          {"peak_device_bytes", totals.peak_device_bytes},
          {"live_device_bytes", totals.live_device_bytes},
          {"peak_tensor_bytes", totals.peak_tensor_bytes},
          {"live_tensor_bytes", totals.live_tensor_bytes},
          {"peak_footprint_bytes", totals.peak_footprint_bytes},
          {"peak_managed_bytes", totals.peak_managed_bytes},
          {"peak_pinned_bytes", totals.peak_pinned_bytes}};
}

Json ledger_json(const Breakdown& ledger) {
  Json rows;
  for (size_t row = 0; row < kRows; ++row) rows[std::string(kRowNames[row].key)] = ledger.rows[row];
  return {{"time", ledger.time},
          {"footprint_bytes", ledger.footprint},
          {"measured", ledger.measured},
          {"estimate", ledger.estimate},
          {"rows", rows}};
}

Json device_json(const DeviceUse& use) {
  return {{"ordinal", use.device.ordinal},
          {"api", use.api},
          {"uuid", use.device.uuid},
          {"name", use.device.name},
          {"capacity_bytes", use.device.capacity},
          {"limit_bytes", or_null(use.limit)},
          {"peak_device_bytes", use.peak_device_bytes},
          {"peak_tensor_bytes", use.peak_tensor_bytes},
          {"live_device_bytes", use.live_device_bytes},
          {"largest_unexplained_bytes", use.largest_unexplained},
          {"peak", ledger_json(use.peak)},
          {"end", ledger_json(use.end)}};
}

Json process_json(const Process& process) {
  Json settings = Json::object();
  for (const trace::Setting& setting : process.settings) settings[setting.name] = setting.value;
  return {{"pid", process.identity.pid},
          {"host", process.identity.host},
          {"rank", rank_json(process.identity.rank)},
          {"program", process.identity.program},
          {"exited", process.ending.exit_code.has_value()},
          {"exit_code", or_null(process.ending.exit_code)},
          {"signal", or_null(process.ending.signal)},
          {"ended_by_own_job", process.ending.by_own_job},
          {"seconds", process.seconds},
          {"folded_until", or_null(process.folded_until)},
          {"steps", {{"count", process.steps}, {"median_seconds", or_null(process.median_step_seconds)}}},
          {"settings", settings},
          {"devices", list(process.devices, device_json)}};
}

Json job_json(const Summary& summary) {
  const Job& job = summary.job;
  const auto about = [&summary](size_t process, const Json& more) {
    Json entry{{"process", process}, {"rank", rank_json(summary.processes[process].identity.rank)}};
    entry.update(more);
    return entry;
  };
  Json entry{
      {"ranks", job.ranks != 0 ? Json(job.ranks) : Json()}, {"outlier", nullptr}, {"first_failure", nullptr}};
  entry["ranks_without_gpu"] = job.ranks_without_gpu;
  if (const std::optional<Outlier>& outlier = job.outlier) {
    entry["outlier"] = about(outlier->process, {{"peak_device_bytes", outlier->bytes},
                                                {"median_bytes", outlier->median_bytes},
                                                {"location", outlier->location},
                                                {"extra_bytes_there", outlier->extra_bytes_there}});
  }
  if (const std::optional<FirstFailure>& first = job.first_failure) {
    entry["first_failure"] = about(
        first->process, {{"time", first->time}, {"location", first->location}, {"untimed", first->untimed}});
  }
  entry["devices"] = list(job.devices, [](const DeviceTotal& total) {
    return Json{{"host", total.host},
                {"uuid", total.uuid},
                {"capacity_bytes", total.capacity},
                {"processes", total.processes},
                {"at_least_bytes", total.at_least},
                {"at_most_bytes", total.at_most},
                {"time", total.time},
                {"estimate", total.estimate}};
  });
  return entry;
}

Json frame_json(const Frame& frame) {
  // Frames are most of a summary, and a list of lists is far slower to build.
  return Json::object_t{{"function", frame.function}, {"file", frame.file},     {"line", frame.line},
                        {"module", frame.module},     {"offset", frame.offset}, {"inlined", frame.inlined},
                        {"python", frame.python},     {"user", frame.user}};
}

Json with_figures(Json entry, const SiteFigures& figures) {
  entry.update({{"allocations", figures.allocations},
                {"allocated_bytes", figures.allocated_bytes},
                {"bytes_at_peak", figures.bytes_at_peak},
                {"live_bytes", figures.live_bytes},
                {"tensors", figures.tensors},
                {"tensor_bytes_at_peak", figures.tensor_bytes_at_peak},
                {"live_tensor_bytes", figures.live_tensor_bytes}});
  return entry;
}

Json line_json(const SiteLine& line) {
  const auto own = std::ranges::find(line.frames, true, &Frame::user);
  const Frame frame = own != line.frames.end() ? *own : Frame{};
  return with_figures({{"label", line.label},
                       {"owner", line.owner},
                       {"file", frame.file},
                       {"line", frame.line},
                       {"at_most_bytes", line.figures.at_most_bytes},
                       {"at_most_tensor_bytes", line.figures.at_most_tensor_bytes}},
                      line.figures);
}

Json site_json(const Site& site) {
  const SiteLine& largest = site.lines.front();
  Json entry =
      with_figures({{"id", site.id}, {"label", largest.label}, {"owner", largest.owner}}, site.figures);
  entry["lines"] = list(site.lines, line_json);
  entry["frames"] = list(largest.frames, frame_json);
  return entry;
}

// Says which process and which of its devices an entry is about.
Json with_origin(Json entry, const Process& process, trace::DeviceId device) {
  const DeviceUse* const use = process.device_with_id(device);
  entry.update({{"pid", process.identity.pid},
                {"api", use != nullptr ? Json(use->api) : Json()},
                {"device", use != nullptr ? Json(use->device.ordinal) : Json()}});
  return entry;
}

Json pool_json(const PoolUse& pool) {
  return {{"name", pool.name},
          {"allocations", pool.allocations},
          {"failures", pool.failures},
          {"peak_used_bytes", pool.peak_used_bytes},
          {"peak_reserved_bytes", pool.peak_reserved_bytes}};
}

Json finding_json(const Finding& finding) {
  return {{"kind", finding.kind},
          {"severity", name_of(finding.severity)},
          {"title", finding.title},
          {"evidence", fmt::format("{}", fmt::join(finding.evidence, "\n"))},
          {"advice", finding.advice},
          {"site", finding.site},
          {"location", finding.location},
          {"library_line", finding.library_line},
          {"source", finding.source},
          {"time", finding.time},
          {"fate", finding.fate ? Json(name_of(*finding.fate)) : Json()},
          {"cost_bytes", finding.cost_bytes},
          {"cost_seconds", finding.cost_seconds},
          {"figures", finding.figures},
          {"ranks", list(finding.ranks, rank_json)}};
}

Json holder_json(const HolderLine& line) {
  return {{"site", line.site},
          {"label", line.label},
          {"owner", line.owner},
          {"use", traits(line.kind).key},
          {"kernel", line.kernel},
          {"bytes", line.bytes},
          {"count", line.count},
          {"pool", line.pool},
          {"partitions", line.partitions},
          {"slack_bytes", line.slack},
          {"library_lines", line.by_library_line}};
}

Json host_json(const trace::HostReading& host) {
  return {{"resident_bytes", host.resident},
          {"available_bytes", host.available},
          {"total_bytes", host.total},
          {"address_space_bytes", host.address_space},
          {"address_space_limit_bytes", host.address_space_limit},
          {"cgroup_used_bytes", host.cgroup_used},
          {"cgroup_limit_bytes", host.cgroup_limit}};
}

// The text is as in "float32[8192, 32000]".
Json large_tensor_json(const LargeTensor& tensor) {
  const size_t bracket = std::min(tensor.shape.find('['), tensor.shape.size());
  const Json shape = Json::parse(tensor.shape.substr(bracket, 256), nullptr, false);
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"bytes", tensor.what.tally.bytes},
          {"shape", shape.is_array() ? shape : Json()},
          {"dtype", text_or_null(tensor.shape.substr(0, bracket))},
          {"role", model::name_of(tensor.what.role).key},
          {"module", text_or_null(tensor.what.module.name)},
          {"operator", text_or_null(tensor.what.operation)},
          {"site", tensor.site},
          {"label", tensor.label}};
}

void add_tensors(Json& entry, const View& view) {
  for (const RowName& role : kRoleNames) entry["roles"][std::string(role.key)] = 0;
  for (const TensorGroup& sum : grouped(view.tensors, Grouping::Role))
    entry["roles"][std::string(model::name_of(sum.role).key)] = sum.tally.bytes;
  entry["roles"]["rounding"] = view.tensor_slack;
  entry["modules"] = Json::array();
  for (const TensorGroup& sum : grouped(view.tensors, Grouping::Module)) {
    if (!sum.module.name.empty())
      entry["modules"].push_back(
          {{"name", sum.module.name}, {"class", sum.module.type}, {"bytes", sum.tally.bytes}});
  }
  entry["largest"] = list(view.largest, large_tensor_json);
}

Json view_json(const View& view) {
  constexpr std::array kWhen{"peak", "need", "failure", "end", "time"};
  Json entry{
      {"at", kWhen[static_cast<size_t>(view.when)]}, {"process", view.process}, {"device", view.device}};
  entry.update(ledger_json(view.ledger));
  entry["owners"] = Json::object();
  for (const auto& [owner, bytes] : view.owners) entry["owners"][owner] = bytes;
  entry["holders"] = list(view.holders, holder_json);
  add_tensors(entry, view);
  entry["managed_and_pinned"] = list(view.host_visible, holder_json);
  entry["imported"] = list(view.imported, holder_json);
  entry["outside_device_memory"] = list(view.unbacked, holder_json);
  entry["tensors_at_their_peak"] = list(view.tensors_at_their_peak, holder_json);
  entry["live_at_end"] = list(view.live_at_end, holder_json);
  entry["host"] = view.host ? host_json(*view.host) : Json();
  entry["other_processes"] = list(view.neighbours, [](const trace::Neighbour& other) {
    return Json{{"pid", other.pid}, {"bytes", other.bytes}};
  });
  entry["timeline"] = list(view.timeline, [](const Breakdown& point) {
    return Json{{"time", point.time},
                {"footprint_bytes", point.footprint},
                {"tensor_bytes", row(point.rows, Row::Tensors)},
                {"cache_bytes", row(point.rows, Row::Cache)}};
  });
  return entry;
}

Json plan_json(const FftPlan& plan) {
  return {{"shape", plan.shape},
          {"type", plan.type},
          {"batch", plan.batch},
          {"bytes", plan.bytes},
          {"work_bytes", plan.work_bytes},
          {"count", plan.count},
          {"seconds", plan.seconds},
          {"result", plan.result},
          {"site", plan.site},
          {"location", plan.location}};
}

Json phase_json(const Phase& phase) {
  return {{"name", phase.name},
          {"count", phase.count},
          {"seconds", phase.seconds},
          {"peak_device_bytes", phase.peak.requested},
          {"peak_tensor_bytes", phase.peak.tensors},
          {"peak_footprint_bytes", phase.peak.footprint}};
}

Json call_json(const std::pair<const std::string, CallCount>& entry) {
  const auto& [name, calls] = entry;
  return {{"name", name},
          {"count", calls.count},
          {"failures", calls.failures},
          {"bytes", calls.bytes},
          {"seconds", calls.seconds}};
}

}  // namespace

void write_json(std::ostream& out, const Summary& summary) {
  Json json{{"schema", gate::kSchema}, {"run", summary.run}, {"complete", summary.complete()}};
  json["problems"] = summary.problems;
  json["hints"] = summary.hints;
  json["totals"] = totals_json(summary.totals);
  json["findings"] = list(summary.findings, [&summary](const Finding& finding) {
    return with_origin(finding_json(finding), summary.processes[finding.process], finding.device);
  });
  json["commands"] = list(summary.commands, [](const Command& command) {
    return Json{{"exit_code", or_null(command.exit_code)}, {"signal", or_null(command.signal)}};
  });
  json["job"] = job_json(summary);
  json["processes"] = list(summary.processes, process_json);
  json["pools"] = list(summary.pools, [&summary](const PoolUse& pool) {
    return with_origin(pool_json(pool), summary.processes[pool.process], pool.device);
  });
  json["ledger"] = summary.view ? view_json(*summary.view) : Json();
  json["phases"] = list(summary.phases, phase_json);
  json["fft_plans"] = list(summary.fft_plans, plan_json);
  json["calls"] = list(summary.calls, call_json);
  json["unfinished_calls"] = list(summary.unfinished_calls, [](const UnfinishedCall& call) {
    return Json{{"name", call.name}, {"bytes", call.bytes}, {"site", call.site}};
  });
  add_gate_figures(json, summary.gate);

  // Sites follow one at a time, a line each, so that they need not all be in memory.
  const auto text_of = [](const Json& value, int indent) {
    return value.dump(indent, ' ', true, Json::error_handler_t::replace);
  };
  const std::string rest = text_of(json, 1);
  out << std::string_view(rest).substr(0, rest.rfind('\n')) << ",\n \"sites\": [";
  for (const Site& site : summary.sites)
    out << (&site == summary.sites.data() ? "\n  " : ",\n  ") << text_of(site_json(site), -1);
  out << "\n ]\n}\n";
}

}  // namespace vramtrace::reporters
