#include <fmt/compile.h>

#include <concepts>
#include <limits>

#include "core/model/tensors.h"
#include "reporters/export/block_output.h"
#include "reporters/export/formats.h"
#include "reporters/printable.h"

namespace vramtrace::reporters {
namespace {

constexpr std::string_view kHeadings =
    "time_ns,duration_ns,host,pid,rank,thread,device,event,name,outcome,result,bytes,address,site,location,"
    "owner,requested_bytes,tensor_bytes,footprint_bytes,pool,module,shape\n";

// A spreadsheet runs a cell that begins like a formula, even a quoted one.
std::string cell(std::string_view raw) {
  std::string text = printable(raw);
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos)
    text.insert(0, 1, '\'');
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

class RowWriter final : public model::EventWriter {
 public:
  RowWriter(std::ostream& out, const model::ProcessEvents& source)
      : out_(out),
        source_(source),
        process_(fmt::format("{},{},{}", cell(source.definitions.process.host),
                             source.definitions.process.pid, cell(source.definitions.process.rank))),
        sites_(source.definitions.stacks.size()),
        modules_(source.definitions.strings.size()) {
    for (const trace::String& string : source.definitions.strings) names_.push_back(cell(string.text));
    for (const trace::Pool& pool : source.definitions.pools) pools_.push_back(cell(pool.name));
    for (trace::DeviceId device = 0; device < source.device_names.size(); ++device)
      devices_.push_back(device == 0 ? "" : source.device_names[device]);
  }

  void levels(trace::Ticks /*now*/, trace::DeviceId /*device*/, const model::Levels& /*levels*/) override {}

  void phase(trace::Ticks now, const trace::Phase& phase, uint32_t thread) override {
    const auto ended = open_phases_.extract(phase.range);
    if (ended) phase_row(now, thread, "phase_end", ended.mapped());
    if (phase.name == 0) return;
    open_phases_[phase.range] = phase.name;
    phase_row(phase.time, thread, "phase_begin", phase.name);
  }

  void event(const model::Event& event) override {
    const trace::Clock& clock = source_.clock;
    if (const trace::Call* call = event.call) {
      add(FMT_COMPILE("{},{},{},{},{},{},{},{},{},"), source_.time_ns(call->start),
          model::duration_ns(clock.seconds(call->duration)), process_, event.thread, devices_[event.device],
          event.kind, names_[call->api], model::name_of(call->outcome), call->result);
      add(FMT_COMPILE("{},0x{:x},{}"), event.bytes, event.address, site_cells(call->stack));
    } else {
      add(FMT_COMPILE("{},,{},{},{},{},,,,,,,,"), source_.time_ns(event.now), process_, event.thread,
          devices_[event.device], event.kind);
    }
    const model::Levels& levels = *event.levels;
    add(FMT_COMPILE(",{},{},{},{},{},{}\n"), levels.requested(), levels.tensors(), levels.footprint(),
        pools_[event.pool], module_cell(event.nn_module), names_[event.shape]);
    write_block(out_, buffer_);
  }

  void finish(trace::Ticks /*end*/) override { write_block(out_, buffer_, true); }

 private:
  static size_t most_bytes(std::string_view text) { return text.size(); }
  static size_t most_bytes(std::integral auto /*number*/) {
    return std::numeric_limits<uint64_t>::digits10 + 1;
  }

  // Making room once and writing through a pointer is far faster than appending each field.
  template <class Format, class... Arguments>
  void add(const Format& format, const Arguments&... arguments) {
    const size_t used = buffer_.size();
    buffer_.resize(used + fmt::string_view(format).size() + (most_bytes(arguments) + ...));
    buffer_.resize(fmt::format_to(buffer_.data() + used, format, arguments...) - buffer_.data());
  }

  void phase_row(trace::Ticks time, uint32_t thread, std::string_view kind, trace::StringId name) {
    add(FMT_COMPILE("{},,{},{},,{},{},,,,,,,,,,,,,\n"), source_.time_ns(time), process_, thread, kind,
        names_[name]);
    write_block(out_, buffer_);
  }

  const std::string& module_cell(trace::StringId id) {
    if (id != 0 && modules_[id].empty())
      modules_[id] = cell(model::Module::named(source_.definitions.text(id)).name);
    return modules_[id];
  }

  const std::string& site_cells(trace::StackId stack) {
    std::string& cells = sites_[stack];
    if (cells.empty()) {
      const model::NamedStack& site = source_.site(stack);
      cells = stack == 0 ? ",," : fmt::format("{},{},{}", site.id, cell(site.label), cell(site.owner));
    }
    return cells;
  }

  std::ostream& out_;
  const model::ProcessEvents& source_;
  fmt::memory_buffer buffer_;
  std::string process_;
  std::vector<std::string> sites_;
  std::vector<std::string> modules_;
  std::vector<std::string> names_;
  std::vector<std::string> pools_;
  std::vector<std::string> devices_;
  std::map<uint64_t, trace::StringId> open_phases_;
};

}  // namespace

void write_csv(std::ostream& out, model::EventSource& job) {
  out << kHeadings;
  job.for_each_process([&](const model::ProcessEvents& process) {
    RowWriter writer(out, process);
    process.replay(writer);
  });
}

}  // namespace vramtrace::reporters
