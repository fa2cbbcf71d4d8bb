#include "core/summary/exported_job.h"

#include "core/analyses/phases.h"
#include "core/analyses/timeline.h"
#include "core/replay/replayed_process.h"
#include "core/summary/terms.h"

namespace vramtrace::summary {
namespace {

std::string_view kind_of(const trace::Acquire& call) {
  if (call.space == trace::Space::Block) return "allocate_tensor";
  switch (call.memory) {
    case trace::Memory::Device: return "allocate";
    case trace::Memory::Managed: return "allocate_managed";
    case trace::Memory::Pinned: return "allocate_pinned";
    case trace::Memory::Reserved: return "reserve_addresses";
    default: return "import";
  }
}

// Listens to the ledger, and tells a writer.
class Narrator {
 public:
  Narrator(const TracedProcess& traced, EventWriter& writer)
      : traced_(traced), writer_(writer), last_(traced.accounts().size()) {
    if (traced.folded) pass_on_folded_stretch();
  }

  void on(const GivingBack& event) { given_back_ += event.allocation.bytes; }
  void on(const Acquired& event) {
    const trace::Acquire& call = event.call;
    tell({.call = &call,
          .kind = kind_of(call),
          .address = call.address,
          .device = call.device,
          .bytes = call.bytes,
          .pool = call.pool,
          .nn_module = call.nn_module,
          .shape = call.shape});
  }
  void on(const trace::Map& call) { tell(call, "map", call.address); }
  void on(const trace::Unmap& call) { tell(call, "unmap", call.address); }
  void on(const trace::FftPlan& plan) { tell(plan, "fft_plan"); }
  void on(const trace::Reading& reading) { tell_if_changed(reading.device); }
  void on(const trace::Reserve& reserve) { tell_if_changed(reserve.device); }
  void on(const trace::Phase& phase) { writer_.phase(traced_.now(), phase, traced_.ledger.thread()); }

  void on(const trace::Operation& call) {
    const bool is_launch = call.action == trace::Action::Launch;
    tell(call, is_launch ? "launch" : "call", 0, is_launch ? call.label : 0);
  }

  // A free's record has no size, and names the thread's device.
  void on(const Released& event) {
    const auto& [call, allocation] = event;
    // This ends a delayed free, or concerns a block in host memory.
    if (call.space == trace::Space::Block && !allocation) return;
    tell({.call = &call,
          .kind = call.space == trace::Space::Block ? "free_tensor" : "free",
          .address = call.address,
          .device = allocation ? allocation->device : call.device,
          .bytes = given_back_ != 0 ? given_back_ : call.bytes,
          .pool = call.pool});
  }

 private:
  void tell(const trace::Call& call, std::string_view kind, uint64_t address = 0,
            trace::StringId kernel = 0) {
    tell({.call = &call,
          .kind = kind,
          .address = address,
          .device = call.device,
          .bytes = call.bytes,
          .kernel = kernel});
  }

  void tell_if_changed(trace::DeviceId device) {
    if (traced_.accounts()[device].levels() != last_[device]) tell({.kind = "reading", .device = device});
  }

  void tell(Event event) {
    for (trace::DeviceId device = 0; device < last_.size(); ++device) {
      const Levels& levels = traced_.accounts()[device].levels();
      if (levels != last_[device]) writer_.levels(traced_.now(), device, last_[device] = levels);
    }
    event.now = traced_.now();
    event.thread = traced_.ledger.thread();
    event.levels = &last_[event.device];
    writer_.event(event);
    given_back_ = 0;
  }

  void pass_on_folded_stretch() {
    for (trace::DeviceId device = 0; device < last_.size(); ++device) {
      for (const Point& point : traced_.get<Timeline>().points(device))
        writer_.levels(point.time, device, point.levels);
      const Account& account = traced_.accounts()[device];
      writer_.levels(account.time_of(Mark::Bucket), device, account.levels_at(Mark::Bucket));
      writer_.levels(traced_.now(), device, last_[device] = account.levels());
    }
    for (const trace::Phase& phase : traced_.get<Phases>().open()) writer_.phase(traced_.now(), phase, 0);
  }

  const TracedProcess& traced_;
  EventWriter& writer_;
  std::vector<Levels> last_;
  uint64_t given_back_ = 0;
};

void narrate(replay::ReplayedProcess& process, EventWriter& writer) {
  TracedProcess& traced = process.replay.process;
  process.replay.load(process.reader);
  Narrator narrator(traced, writer);
  traced.ledger.subscribe(narrator);
  process.replay.read(process.reader);
  process.replay.finish();
  writer.finish(traced.now());
}

}  // namespace

ExportedJob::ExportedJob(const job::Run& run, symbols::Names& names)
    : run_(run), names_(names), problems_(run.problems) {
  for (const std::filesystem::path& file : run.files) {
    const uint64_t started = trace::FileReader::identify(file).origin.wall_ns;
    if (started != 0) first_start_ns_ = std::min(first_start_ns_, started);
  }
}

uint64_t ExportedJob::started_ns(const trace::Clock& clock) const {
  return clock.origin().wall_ns - std::min(clock.origin().wall_ns, first_start_ns_);
}

void ExportedJob::for_each_file(const std::function<void(replay::ReplayedProcess&)>& replay) {
  for (const std::filesystem::path& file : run_.files) {
    replay::ReplayedProcess process(file, names_, run_);
    replay(process);
    const TracedProcess& traced = process.replay.process;
    if (traced.folded) {
      folded_until_ns_ =
          std::max(folded_until_ns_.value_or(0),
                   started_ns(traced.clock) + duration_ns(traced.clock.time(traced.folded->until)));
    }
    for (const std::string& problem : process.reader.problems())
      problems_.push_back(fmt::format("{}: {}", file.filename().string(), problem));
  }
}

void ExportedJob::for_each_process(const std::function<void(const ProcessEvents&)>& write) {
  for_each_file([&](replay::ReplayedProcess& process) {
    const TracedProcess& traced = process.replay.process;
    ProcessEvents events{.definitions = traced.definitions,
                         .clock = traced.clock,
                         .running_calls = traced.running_calls,
                         .started_ns = started_ns(traced.clock),
                         .site = std::bind_front(&TracedProcess::site, &traced),
                         .kernel_name = std::bind_front(&TracedProcess::kernel_name, &traced),
                         .replay = std::bind_front(narrate, std::ref(process))};
    for (trace::DeviceId device = 0; device < traced.accounts().size(); ++device)
      events.device_names.push_back(traced.device_name(device));
    write(events);
  });
}

}  // namespace vramtrace::summary
