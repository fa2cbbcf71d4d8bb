#include "reporters/html/page_data.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "reporters/job_sections.h"
#include "reporters/printable.h"
#include "reporters/sections.h"
#include "reporters/tensor_sections.h"

namespace vramtrace::reporters {
namespace {

using Json = nlohmann::ordered_json;
using model::History;
using model::Summary;

constexpr size_t kMostFindings = 50;
constexpr size_t kMostLines = 16;
constexpr size_t kMostRows = 50;
constexpr size_t kLongestText = 500;

std::string text(std::string_view raw) {
  if (raw.size() <= kLongestText) return printable(raw);
  size_t length = kLongestText;
  while (length > 0 && (raw[length] & 0xc0) == 0x80) --length;
  return printable(raw.substr(0, length)) + "...";
}

Json texts(const std::vector<std::string>& lines) {
  Json array = Json::array();
  for (size_t index = 0; index < std::min(lines.size(), kMostLines); ++index)
    array.push_back(text(lines[index]));
  if (lines.size() > kMostLines)
    array.push_back(fmt::format("and {} more", format_count(lines.size() - kMostLines)));
  return array;
}

// The stacks of all devices as one tree, since the ranks of a job mostly run the same code.
class CallTree {
 public:
  // The node of the innermost frame, or -1.
  int add(const std::vector<model::Frame>& frames, const std::vector<uint32_t>& stack) {
    int node = -1;
    for (const uint32_t frame : stack) {
      const auto [entry, added] =
          node_numbers_.try_emplace({node, number_of(frames[frame])}, node_numbers_.size());
      if (added) nodes.push_back({node, entry->first.second});
      node = entry->second;
    }
    return node;
  }

  Json frame_list = Json::array();  // [name, file or module, is the user's, is Python]
  Json nodes = Json::array();       // [parent, frame]

 private:
  int number_of(const model::Frame& frame) {
    const auto [known, is_new] = by_address_.try_emplace(&frame);
    if (!is_new) return known->second;
    const std::string name = model::describe(frame);
    const std::string& source = frame.file.empty() ? frame.module : frame.file;
    const auto [entry, added] = by_name_.try_emplace({name, source}, by_name_.size());
    if (added) frame_list.push_back({text(name), text(source), frame.user, frame.python});
    return known->second = entry->second;
  }

  std::map<const model::Frame*, int> by_address_;
  std::map<std::pair<std::string, std::string>, int> by_name_;
  std::map<std::pair<int, int>, int> node_numbers_;
};

Json line_json(const History::Line& line) {
  return {{"label", text(line.label)},
          {"owner", text(line.owner)},
          {"kernel", text(line.kernel)},
          {"use", traits(line.kind).key},
          {"row", line.row ? Json(static_cast<int>(*line.row)) : Json()},
          {"role", line.role},
          {"allocations", line.allocations},
          {"allocatedBytes", line.allocated_bytes}};
}

// Lists, not objects, since there are thousands: [time, footprint, rows, measured, estimate, changes].
Json instant_json(const History::Instant& instant) {
  std::vector<int64_t> changes;
  for (const auto& [stack, change] : instant.changes)
    changes.insert(changes.end(), {stack, change.bytes, change.count});
  const model::Breakdown& ledger = instant.ledger;
  return {ledger.time, ledger.footprint, ledger.rows, ledger.measured ? 1 : 0, ledger.estimate ? 1 : 0,
          changes};
}

Json call_json(const History::Call& call) {
  return {{"title", text(call.title)},
          {"location", text(call.location)},
          {"began", call.began},
          {"seconds", call.seconds},
          {"failure", call.failure ? Json(*call.failure) : Json()}};
}

Json device_json(const Summary& summary, const History& history, CallTree& tree) {
  const model::Process& process = summary.processes[history.process];
  const model::DeviceUse& use = process.devices[history.device];
  Json json{{"process", history.process},
            {"processName", text(name_of(process))},
            {"host", text(process.identity.host)},
            {"number", history.device},
            {"id", use.device.id},
            {"label", text(use.label)},
            {"capacity", use.limit.value_or(model::bounded(use.device.capacity))},
            {"limited", use.limit.has_value()},
            {"allLines", history.all_lines},
            {"allStacks", history.all_stacks},
            {"allCalls", history.all_calls},
            {"allPhases", history.all_phases}};
  for (const char* list : {"lines", "stacks", "instants", "landmarks", "calls", "phases"})
    json[list] = Json::array();
  for (const History::Line& line : history.lines) json["lines"].push_back(line_json(line));
  for (const History::Stack& stack : history.stacks)
    json["stacks"].push_back(
        {stack.line, tree.add(history.frames, stack.frames), stack.folded ? 1 : 0, text(stack.module)});
  for (const History::Instant& instant : history.instants) {
    for (const std::string& name : instant.names)
      json["landmarks"].push_back({{"name", name}, {"instant", json["instants"].size()}});
    json["instants"].push_back(instant_json(instant));
  }
  for (const History::Call& call : history.calls) json["calls"].push_back(call_json(call));
  for (const History::PhaseSpans& phase : history.phases)
    json["phases"].push_back({{"name", text(phase.name)}, {"joined", phase.joined}, {"spans", phase.spans}});
  return json;
}

Json findings_json(const Summary& summary) {
  Json list = Json::array();
  for (const model::Finding& finding : summary.findings) {
    if (list.size() == kMostFindings) break;
    list.push_back({{"kind", finding.kind},
                    {"severity", name_of(finding.severity)},
                    {"title", text(finding.title)},
                    {"location", text(finding.location)},
                    {"source", text(finding.source)},
                    {"libraryLine", text(finding.library_line)},
                    {"evidence", texts(finding.evidence)},
                    {"advice", text(finding.advice)},
                    {"ranks", texts(finding.ranks)},
                    {"process", finding.process},
                    {"device", finding.device},
                    {"time", finding.time}});
  }
  return list;
}

Json tables_json(const Summary& summary) {
  std::vector<Table> tables = other_tables(summary, kMostRows);
  if (summary.view && summary.view->when == model::When::Failure)
    std::ranges::move(ledger_tables(summary, kMostRows), std::back_inserter(tables));
  else if (summary.view && has_roles(summary.view->tensors))
    tables.push_back(largest_tensors_table(*summary.view, kMostRows));
  Json list = Json::array();
  for (const Table& table : tables) {
    Json rows = Json::array();
    for (const std::vector<std::string>& row : table.rows) rows.push_back(texts(row));
    list.push_back({{"title", text(table.title)}, {"numberColumns", table.number_columns}, {"rows", rows}});
  }
  return list;
}

const char* opening_landmark(const Summary& summary) {
  switch (summary.view ? summary.view->when : model::When::Peak) {
    case model::When::Failure: return "failure";
    case model::When::Need: return "need";
    case model::When::End: return "end";
    case model::When::Time: return "time";
    default: return "peak";
  }
}

}  // namespace

std::string page_data(const Summary& summary, const model::Histories& histories) {
  CallTree tree;
  Json devices = Json::array();
  for (const History& history : histories.kept) devices.push_back(device_json(summary, history, tree));
  Json rows = Json::array();
  for (const model::RowName& row : model::kRowNames) rows.push_back({{"key", row.key}, {"title", row.title}});
  return Json{{"headline", texts(headline(summary))},   {"complete", summary.complete()},
              {"hints", texts(summary.hints)},          {"findings", findings_json(summary)},
              {"allFindings", summary.findings.size()}, {"tables", tables_json(summary)},
              {"opening", opening_landmark(summary)},   {"rows", rows},
              {"devices", std::move(devices)},          {"allDevices", histories.all},
              {"frames", std::move(tree.frame_list)},   {"nodes", std::move(tree.nodes)}}
      .dump();
}

}  // namespace vramtrace::reporters
