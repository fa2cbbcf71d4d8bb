#include <fmt/compile.h>

#include <concepts>
#include <limits>

#include "reporters/export/block_output.h"
#include "reporters/export/formats.h"
#include "reporters/export/steps.h"
#include "reporters/printable.h"

namespace vramtrace::reporters {
namespace {

constexpr std::string_view kHeadings =
    "time_ns,duration_ns,host,pid,rank,thread,device,event,name,outcome,result,bytes,address,site,location,"
    "owner,requested_bytes,tensor_bytes,footprint_bytes\n";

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

class RowWriter {
 public:
  RowWriter(std::ostream& out, const Job& job, const findings::Subject& subject)
      : out_(out),
        job_(job),
        subject_(subject),
        process_(fmt::format("{},{},{}", cell(subject.definitions.process.host),
                             subject.definitions.process.pid, cell(subject.definitions.process.rank))),
        sites_(subject.definitions.stacks.size()) {
    for (const trace::String& string : subject.definitions.strings) names_.push_back(cell(string.text));
    for (trace::DeviceId device = 0; device < subject.books().size(); ++device)
      devices_.push_back(device == 0 ? "" : subject.device_name(device));
  }

  void levels(trace::Ticks /*now*/, trace::DeviceId /*device*/, const ledger::Levels& /*levels*/) {}

  void phase(trace::Ticks now, const trace::Phase& phase, uint32_t thread) {
    const auto ended = open_phases_.extract(phase.range);
    if (ended) phase_row(now, thread, "phase_end", ended.mapped());
    if (phase.name == 0) return;
    open_phases_[phase.range] = phase.name;
    phase_row(phase.time, thread, "phase_begin", phase.name);
  }

  void step(const Step& step) {
    const trace::Clock& clock = subject_.clock;
    if (const trace::Call* call = step.call) {
      add(FMT_COMPILE("{},{},{},{},{},{},{},{},{},"), job_.time_ns(clock, call->start),
          Job::duration_ns(clock.seconds(call->duration)), process_, step.thread, devices_[step.device],
          step.kind, names_[call->api], name_of(call->outcome), call->result);
      add(FMT_COMPILE("{},0x{:x},{}"), step.bytes, step.address, site_cells(call->stack));
    } else {
      add(FMT_COMPILE("{},,{},{},{},{},,,,,,,,"), job_.time_ns(clock, step.now), process_, step.thread,
          devices_[step.device], step.kind);
    }
    const ledger::Levels& levels = subject_.books()[step.device].levels();
    add(FMT_COMPILE(",{},{},{}\n"), levels.requested(), levels.tensors(), levels.footprint());
    write_block(out_, buffer_);
  }

  void finish() { write_block(out_, buffer_, true); }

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
    add(FMT_COMPILE("{},,{},{},,{},{},,,,,,,,,,\n"), job_.time_ns(subject_.clock, time), process_, thread,
        kind, names_[name]);
    write_block(out_, buffer_);
  }

  const std::string& site_cells(trace::StackId stack) {
    std::string& cells = sites_[stack];
    if (cells.empty()) {
      const symbols::Site& site = subject_.sites.of(stack);
      cells = stack == 0 ? ",," : fmt::format("{},{},{}", site.id, cell(site.label), cell(site.owner));
    }
    return cells;
  }

  std::ostream& out_;
  const Job& job_;
  const findings::Subject& subject_;
  fmt::memory_buffer buffer_;
  std::string process_;
  std::vector<std::string> sites_;
  std::vector<std::string> names_;
  std::vector<std::string> devices_;
  std::map<uint64_t, trace::StringId> open_phases_;
};

}  // namespace

void write_csv(std::ostream& out, Job& job) {
  out << kHeadings;
  job.for_each_process([&](summary::ReplayedProcess& process) {
    RowWriter writer(out, job, process.subject());
    process.replay(Stepper(process.subject(), writer));
    writer.finish();
  });
}

}  // namespace vramtrace::reporters
