#include "core/summary/gate/baseline.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/summary/summary.h"
#include "core/untrusted_text.h"

namespace vramtrace::gate {
namespace {

// An ordered object searches all its keys for each that is added, so it is only for what is written.
using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

[[noreturn]] void reject(std::string_view key, std::string_view wanted) {
  throw UserError(fmt::format("\"{}\" must be {}", key, wanted));
}

// Null if absent.
const Json& member(const Json& object, std::string_view key) {
  static const Json absent;
  const auto found = object.find(key);
  return found != object.end() ? *found : absent;
}

const Json& list(const Json& object, std::string_view key, bool is_required = false) {
  const Json& value = member(object, key);
  if ((value.is_null() && !is_required) ||
      (value.is_array() && std::all_of(value.begin(), value.end(), std::mem_fn(&Json::is_object))))
    return value;
  reject(key, "a list of objects");
}

std::string as_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
}

std::string text(const Json& object, std::string_view key) { return as_text(member(object, key)); }

bool flag(const Json& object, std::string_view key) {
  if (!member(object, key).is_boolean()) reject(key, "true or false");
  return member(object, key).get<bool>();
}

std::optional<double> number(const Json& object, std::string_view key) {
  const Json& value = member(object, key);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number() || value.get<double>() < 0 || value.get<double>() > 0x1p62)
    reject(key, fmt::format("a number from 0 up, not {:.40}", value.dump()));
  return value.get<double>();
}

// Over processes, live bytes add up and the rest is the largest.
void add_figures(Figures& figures, const Json& object, bool is_site = false) {
  for (const Metric& metric : kMetrics) {
    for (const std::string_view key : {metric.key, metric.steady_key, metric.pooled_key}) {
      const auto value = number(object, is_site && key == metric.key ? metric.site_key : key);
      if (key.empty() || !value) continue;
      double& total = figures[std::string(key)];
      total = &metric == kLive ? total + *value : std::max(total, *value);
    }
  }
}

Line line_of(const Json& entry, std::string site, bool is_site) {
  Line line{std::move(site), text(entry, "label"), text(entry, "owner")};
  add_figures(line.figures, entry, is_site);
  return line;
}

void read_sites(const Json& summary, Profile& profile) {
  std::vector<Line>& lines = profile.parts[{}].lines;
  for (const Json& site : list(summary, "sites", true)) {
    size_t depth = 0;
    for (const Json& frame : list(site, "frames")) {
      if (member(frame, "user") == true && ++depth == 2)
        profile.callers[text(site, "id")] = text(frame, "function");
    }
    for (const Json& line : list(site, "lines")) lines.push_back(line_of(line, text(site, "id"), true));
    if (site.contains("lines")) continue;
    Line& whole = lines.emplace_back(line_of(site, text(site, "id"), true));
    whole.is_whole_site = true;
    for (const Json& frame : list(site, "frames")) {
      if (whole.label.empty() && !text(frame, "file").empty() && member(frame, "user") != false) {
        whole.label = symbols::describe(
            {text(frame, "function"), text(frame, "file"),
             static_cast<uint32_t>(static_cast<uint64_t>(number(frame, "line").value_or(0))),
             text(frame, "module")});
      }
    }
    if (whole.label.empty()) whole.label = whole.site;
  }
}

void read_device(const Json& device, Profile& profile) {
  Figures& figures = profile.parts[{Level::Device, text(device, "ordinal")}].figures;
  add_figures(figures, device);
  if (const auto footprint = number(member(device, "peak"), "footprint_bytes"))
    figures["peak_footprint_bytes"] = std::max(figures["peak_footprint_bytes"], *footprint);
  if (!text(device, "name").empty()) profile.gpu_models.insert(text(device, "name"));
}

std::string abnormal_end(const Json& process, bool exited) {
  if (!text(process, "signal").empty()) return "was killed by signal " + text(process, "signal");
  if (!exited) return "has no recorded end";
  const std::string code = text(process, "exit_code");
  return code.empty() || code == "0" ? "" : "exited with " + code;
}

void read_processes(const Json& summary, Profile& profile) {
  std::map<std::string, std::pair<std::string, size_t>> endings;
  Figures& totals = profile.parts[{}].figures;
  for (const Json& process : list(summary, "processes", true)) {
    ++profile.processes;
    const std::string rank = text(process, "rank");
    if (!rank.empty()) profile.ranks.insert(rank);
    if (const std::string end = abnormal_end(process, flag(process, "exited")); !end.empty()) {
      const std::string name =
          text(process, "program") + (rank.empty() ? "" : fmt::format(" (rank {})", rank));
      ++endings.try_emplace(end, name, 0).first->second.second;
    }
    if (const auto seconds = number(process, "seconds"))
      totals["seconds"] = std::max(totals["seconds"], *seconds);
    for (const Json& device : list(process, "devices")) read_device(device, profile);
  }
  for (const auto& [end, who] : endings) {
    profile.faults.push_back(fmt::format(
        "{} {}{}", who.first, end, who.second > 1 ? fmt::format(", like {} more", who.second - 1) : ""));
  }
  // A script or a launcher can fail though every process that reached a GPU ended well.
  for (const Json& command : list(summary, "commands")) {
    const std::string end = abnormal_end(command, !text(command, "exit_code").empty());
    if (!end.empty() && endings.try_emplace(end).second) profile.faults.push_back("its command " + end);
  }
  if (profile.processes == 0) profile.faults.emplace_back("it has no process");
}

void read_totals(const Json& summary, Profile& profile) {
  const Json& totals = member(summary, "totals");
  for (const char* key :
       {"allocations", "failures", "peak_device_bytes", "peak_tensor_bytes", "live_device_bytes"}) {
    if (!number(totals, key)) reject(key, "among the \"totals\"");
  }
  Figures& figures = profile.parts[{}].figures;
  add_figures(figures, totals);
  for (const Json& call : list(summary, "calls"))
    figures["call_seconds"] += number(call, "seconds").value_or(0);
  if (number(totals, "allocations") == 0.0) profile.faults.emplace_back("it has no allocation");
  if (flag(summary, "complete")) return;
  const Json& problems = member(summary, "problems");
  profile.faults.push_back("it is incomplete" + (problems.empty() ? "" : ": " + as_text(problems.front())));
}

// Returns the sites at which failures were expected.
std::set<std::string> read_tests(const Json& summary, Profile& profile) {
  std::set<std::string> excused;
  for (const Json& test : list(summary, "tests")) {
    Part& part = profile.parts[{Level::Phase, text(test, "name")}];
    add_figures(part.figures, test);
    if (!part.figures.contains(kOwnPeak->key)) reject(kOwnPeak->key, "given for each test");
    for (const Json& line : list(test, "lines"))
      part.lines.push_back(line_of(line, text(line, "site"), false));
    const TestMarks marks{number(test, "budget_bytes"), number(test, "failures").value_or(0),
                          number(test, "expected_failures").value_or(0)};
    profile.tests[text(test, "name")] = marks;
    double& unexpected = profile.parts[{}].figures["failures"];
    unexpected -= std::min({unexpected, marks.failures, marks.expected_failures});
    if (marks.expected_failures == 0) continue;
    for (const Json& site : member(test, "failed_sites")) excused.insert(as_text(site));
  }
  return excused;
}

// With one thread, the peaks that stand in for the observed one equal it.
void fill_in_steady(Figures& figures) {
  for (const Metric& metric : kMetrics) {
    const auto peak = figure(figures, metric.key);
    for (const std::string_view key : {metric.steady_key, metric.pooled_key}) {
      if (peak && !key.empty()) figures[std::string(key)] = *peak;
    }
  }
}

void read_threads(const Json& threads, Profile& profile) {
  if (threads.is_null()) return;
  profile.threads = static_cast<uint64_t>(number(threads, "count").value_or(0));
  profile.shared_cache = flag(threads, "share_a_cache");
  for (const Json& device : list(threads, "devices")) read_device(device, profile);
  if (profile.threads != 1) {
    for (const Json& line : list(threads, "lines"))
      profile.parts[{}].lines.push_back(line_of(line, text(line, "site"), false));
    return;
  }
  for (auto& [scope, part] : profile.parts) {
    fill_in_steady(part.figures);
    for (Line& line : part.lines) fill_in_steady(line.figures);
  }
}

Profile read_profile(const Json& summary) {
  if (!member(summary, "schema").is_number()) throw UserError("not a summary: it has no \"schema\" number");
  if (member(summary, "schema") != summary::kSchema)
    throw UserError(
        fmt::format("this vramtrace reads schema {}, not {}", summary::kSchema, text(summary, "schema")));
  Profile profile{.is_trimmed = member(summary, "baseline") == true};
  read_totals(summary, profile);
  read_processes(summary, profile);
  read_sites(summary, profile);
  for (const auto& [key, level] : {std::pair("owners", Level::Owner), std::pair("phases", Level::Phase)}) {
    for (const Json& entry : list(summary, key))
      add_figures(profile.parts[{level, text(entry, "name")}].figures, entry);
  }
  const std::set<std::string> excused = read_tests(summary, profile);
  read_threads(member(summary, "threads"), profile);
  for (const Json& finding : list(summary, "findings", true)) {
    const std::string site = text(finding, "site");
    profile.findings.push_back({text(finding, "kind"), text(finding, "severity"), site,
                                text(finding, "location"), text(finding, "title"), excused.contains(site)});
  }
  for (const auto& library : member(summary, "libraries").items())
    profile.libraries[library.key()] = as_text(library.value());
  for (const Json& model : member(summary, "gpu_models")) profile.gpu_models.insert(as_text(model));
  return profile;
}

class Trimmer {
 public:
  Trimmer(const Profile& profile, const Budget& budget) : profile_(profile) {
    for (const Section& section : budget.sections) {
      for (const auto& [metric, tolerance] : section.tolerances)
        asked_.emplace(section.pattern.level, metric);
    }
  }

  OrderedJson summary() const {
    OrderedJson json{{"schema", summary::kSchema}, {"baseline", true}, {"complete", true}};
    json["totals"] = with_figures({{"allocations", as_json(profile_.overall().figures.at("allocations"))}},
                                  profile_.overall().figures, Level::Overall);
    json["gpu_models"] = profile_.gpu_models;
    json["libraries"] = profile_.libraries;
    json["processes"] = processes();
    json["findings"] = findings();
    json["sites"] = sites();
    if (profile_.threads != 0) {
      json["threads"] = {{"count", profile_.threads},
                         {"share_a_cache", profile_.shared_cache},
                         {"devices", parts(Level::Device, "ordinal")},
                         {"lines", steady_lines()}};
    }
    json["owners"] = parts(Level::Owner, "name");
    json["phases"] = parts(Level::Phase, "name");
    json["tests"] = tests();
    return json;
  }

 private:
  static OrderedJson as_json(double value) {
    return value == std::floor(value) ? OrderedJson(static_cast<uint64_t>(value)) : OrderedJson(value);
  }

  bool wants(Level level, const Metric& metric) const {
    if (level != Level::Overall && level != Level::Site) return asked_.contains({level, &metric});
    // A site's figure is known only if the total is, and a total's lines are those of the sites.
    return metric.by_default || asked_.contains({Level::Overall, &metric}) ||
           asked_.contains({Level::Site, &metric});
  }

  OrderedJson with_figures(OrderedJson entry, const Figures& figures, Level level) const {
    for (const Metric& metric : kMetrics) {
      for (const std::string_view key : {metric.key, metric.steady_key, metric.pooled_key}) {
        const auto value = figure(figures, key);
        if (value && wants(level, metric) && (key == metric.key || profile_.threads > 1))
          entry[key] = as_json(*value);
      }
    }
    return entry;
  }

  OrderedJson parts(Level level, const char* name) const {
    OrderedJson entries = OrderedJson::array();
    for (const auto& [scope, part] : profile_.parts) {
      if (scope.level != level) continue;
      const OrderedJson entry = with_figures({{name, scope.name}}, part.figures, level);
      if (entry.size() > 1) entries.push_back(entry);
    }
    return entries;
  }

  OrderedJson processes() const {
    OrderedJson entries = OrderedJson::array();
    for (const std::string& rank : profile_.ranks) entries.push_back({{"rank", rank}, {"exited", true}});
    while (entries.size() < profile_.processes) entries.push_back({{"exited", true}});
    return entries;
  }

  OrderedJson findings() const {
    std::set<std::array<std::string, 3>> errors;
    for (const KnownFinding& finding : profile_.findings) {
      if (finding.severity == "error" && !finding.expected)
        errors.insert({finding.kind, finding.site, finding.location});
    }
    OrderedJson entries = OrderedJson::array();
    for (const auto& [kind, site, location] : errors)
      entries.push_back({{"kind", kind}, {"severity", "error"}, {"site", site}, {"location", location}});
    return entries;
  }

  OrderedJson sites() const {
    std::map<std::string, std::map<std::string, OrderedJson>> by_site;
    for (const Line& line : profile_.overall().lines) {
      OrderedJson entry{{"label", line.label}, {"owner", line.owner}};
      for (const Metric& metric : kMetrics) {
        // Who held what at the observed peak is left to chance where threads overlap.
        if (!wants(Level::Site, metric) || (profile_.threads > 1 && !metric.steady_key.empty())) continue;
        if (const double value = figure(line.figures, metric.key).value_or(0); value != 0)
          entry[metric.site_key] = as_json(value);
      }
      if (entry.size() > 2) by_site[line.site][line.label] = entry;
    }
    OrderedJson entries = OrderedJson::array();
    for (const auto& [id, lines] : by_site) {
      OrderedJson& site = entries.emplace_back(OrderedJson{{"id", id}});
      for (const auto& [label, line] : lines) site["lines"].push_back(line);
    }
    return entries;
  }

  static void add_lines(OrderedJson& entries, const Part& part, std::string_view key) {
    for (const Line& line : part.lines) {
      if (const auto value = figure(line.figures, key))
        entries.push_back(
            {{"site", line.site}, {"label", line.label}, {"owner", line.owner}, {key, as_json(*value)}});
    }
  }

  OrderedJson steady_lines() const {
    OrderedJson entries = OrderedJson::array();
    for (const Metric& metric : kMetrics) {
      if (profile_.threads > 1) add_lines(entries, profile_.overall(), metric.steady_key);
    }
    return entries;
  }

  // Whether a test that takes nothing is in the trace at all depends on the order of tests.
  OrderedJson tests() const {
    OrderedJson entries = OrderedJson::array();
    for (const auto& [name, marks] : profile_.tests) {
      const Part& part = profile_.parts.at({Level::Phase, name});
      if (figure(part.figures, kOwnPeak->key) == 0.0 && marks.failures == 0) continue;
      OrderedJson& entry = entries.emplace_back(OrderedJson{{"name", name}});
      for (const std::string_view key : {kOwnPeak->key, kOwnPeak->pooled_key}) {
        const auto value = figure(part.figures, key);
        if (value && (key == kOwnPeak->key || profile_.threads > 1)) entry[key] = as_json(*value);
      }
      if (marks.failures > marks.expected_failures) entry["failures"] = as_json(marks.failures);
      add_lines(entry["lines"] = OrderedJson::array(), part, kOwnPeak->key);
    }
    return entries;
  }

  const Profile& profile_;
  std::set<std::pair<Level, const Metric*>> asked_;
};

// A list's entries stay on one line each, so that a change to a baseline is easy to review.
void write_lines(std::ostream& out, const OrderedJson& json, const std::string& indent) {
  out << (json.is_array() ? '[' : '{');
  const char* separator = "\n";
  for (const auto& item : json.items()) {
    out << std::exchange(separator, ",\n") << indent << ' ';
    if (json.is_object()) out << OrderedJson(item.key()).dump() << ": ";
    if (json.is_object() && item.value().is_structured() && !item.value().empty()) {
      write_lines(out, item.value(), indent + ' ');
    } else {
      out << item.value().dump();
    }
  }
  out << '\n' << indent << (json.is_array() ? ']' : '}');
}

}  // namespace

Profile read_summary(const std::string& text, const std::string& file_name) {
  try {
    if (json_nests_too_deeply(text))
      throw UserError(fmt::format("not a summary: it is nested more than {} deep", kDeepestJson));
    return read_profile(Json::parse(text));
  } catch (const Json::exception& error) {
    const std::string_view why = error.what();
    throw UserError(
        fmt::format("{}: not a JSON summary in UTF-8: {:.200}", file_name, why.substr(why.find("] ") + 2)));
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", file_name, error.what()));
  }
}

void write_baseline(std::ostream& out, const Profile& profile, const Budget& budget) {
  write_lines(out, Trimmer(profile, budget).summary(), "");
  out << '\n';
}

}  // namespace vramtrace::gate
