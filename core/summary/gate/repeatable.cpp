#include "core/summary/gate/repeatable.h"

#include <algorithm>

namespace vramtrace::gate {
namespace {

using findings::Subject;
using ledger::Mark;
using ledger::Measure;

constexpr std::array<std::string_view, 13> kGpuLibraries{
    "libc10_cuda", "libcublas",   "libcublasLt", "libcuda", "libcudart",     "libcudnn",    "libcufft",
    "libcusolver", "libcusparse", "libnccl",     "libsycl", "libtorch_cuda", "libze_loader"};

SteadyPeak named(const Subject& subject, trace::DeviceId device, const ledger::ThreadPeak& peak) {
  SteadyPeak result{peak.sum, peak.pooled};
  for (const auto& [holder, bytes] : peak.holders) {
    const symbols::Site& site = subject.sites.of(subject.books()[device].holders()[holder].stack);
    SteadyPeak::Line& line = result.lines[{site.id, site.label}];
    if (line.owner.empty()) line.owner = site.owner;
    line.bytes += bytes;
  }
  return result;
}

void add_owners(const Subject& subject, trace::DeviceId device, const ledger::ThreadPeak& taken,
                const ledger::ThreadPeak& tensors, std::map<std::string, Owner>& owners) {
  const ledger::Book& book = subject.books()[device];
  std::map<std::string, Owner> here;
  const auto owner_of = [&](const ledger::Holder& holder) -> Owner& {
    return here[subject.sites.of(holder.stack).owner];
  };
  for (const ledger::Holder& holder : book.holders()) {
    if (ledger::is_tensor(holder.use))
      owner_of(holder).tensor_bytes += book.tally_at(Mark::Tensors, holder).bytes;
    if (!ledger::is_requested(holder.use)) continue;
    Owner& owner = owner_of(holder);
    owner.device_bytes += book.tally_at(Mark::Requested, holder).bytes;
    owner.live_bytes += holder.live.bytes;
  }
  for (const auto& [id, bytes] : taken.holders) owner_of(book.holders()[id]).steady_device_bytes += bytes;
  for (const auto& [id, bytes] : tensors.holders) owner_of(book.holders()[id]).steady_tensor_bytes += bytes;
  for (const auto& [name, part] : here) {
    Owner& owner = owners[name];
    for (const auto peak : {&Owner::device_bytes, &Owner::tensor_bytes, &Owner::steady_device_bytes,
                            &Owner::steady_tensor_bytes})
      owner.*peak = std::max(owner.*peak, part.*peak);
    owner.live_bytes += part.live_bytes;
  }
}

void add_test(const Subject& subject, const ledger::TestRun& run, Test& test) {
  test.peak.raise(named(subject, run.device, run.peak));
  if (run.phase.has_budget) test.budget = run.phase.budget;
  test.failures += run.failures;
  test.expected_failures += run.phase.expected_failures;
  for (const trace::StackId stack : run.failed_at) test.failed_sites.insert(subject.sites.of(stack).id);
}

bool passes_through(const symbols::Site& site, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(site.frames, [&](const symbols::Frame* frame) {
    return std::ranges::any_of(prefixes,
                               [&](std::string_view prefix) { return frame->function.starts_with(prefix); });
  });
}

// PyTorch takes cuBLAS's workspaces as tensors of its own.
bool is_set_up_once(const symbols::Site& site) {
  return site.owner == "cuBLAS" || site.owner == "NCCL" ||
         passes_through(site, {"at::cuda::getCurrentCUDABlas", "at::cuda::getCUDABlasLtWorkspace",
                               "at::cuda::setWorkspaceForHandle"});
}

}  // namespace

void SteadyPeak::raise(const SteadyPeak& other) {
  pooled_bytes = std::max(pooled_bytes, other.pooled_bytes);
  if (other.bytes <= bytes) return;
  bytes = other.bytes;
  lines = other.lines;
}

void SteadyPeaks::raise(const SteadyPeaks& other) {
  device.raise(other.device);
  tensors.raise(other.tensors);
}

void Repeatable::add(const Subject& subject) {
  const ledger::ThreadPeaks& peaks = subject.replay.ledger.thread_peaks;
  for (trace::DeviceId device = 0; device < subject.books().size(); ++device) {
    const ledger::ThreadPeak tensors = peaks.process().peak(device, Measure::Tensors);
    // A sum above the peak shows a thread that only frees.
    const ledger::Book& book = subject.books()[device];
    const bool is_shared = tensors.threads > 1 || tensors.sum > book.levels_at(Mark::Tensors).tensors();
    const ledger::ThreadPeak taken =
        peaks.process().peak(device, is_shared ? Measure::Demand : Measure::Requested);
    if (taken.threads == 0) continue;
    const bool overlap = is_shared || taken.sum > book.levels_at(Mark::Requested).requested();
    threads = std::max<uint64_t>({threads, taken.threads, overlap ? 2U : 1U});
    shared_cache |= is_shared;
    const SteadyPeaks here{named(subject, device, taken), named(subject, device, tensors)};
    overall.raise(here);
    add_owners(subject, device, taken, tensors, owners);
    devices[subject.definitions.devices[device].ordinal].raise(here);
  }
  for (const ledger::TestRun& run : peaks.tests())
    add_test(subject, run, tests[subject.definitions.text(run.phase.name)]);
  for (const trace::Module& module : subject.definitions.modules) {
    const std::string file = module.path.substr(module.path.rfind('/') + 1);
    const std::string name = file.substr(0, file.find(".so"));
    if (std::ranges::find(kGpuLibraries, name) != kGpuLibraries.end())
      libraries[name] =
          module.build_id.empty() ? file : fmt::format("{} (build {:.8})", file, module.build_id);
  }
}

ledger::ThreadPeaks::Traits thread_traits(symbols::ProcessSites& sites) {
  return {.main_thread_waits =
              [&sites](trace::StackId stack) {
                return passes_through(sites.of(stack), {"torch::autograd::Engine::"});
              },
          .is_set_up_once = [&sites](trace::StackId stack) { return is_set_up_once(sites.of(stack)); }};
}

}  // namespace vramtrace::gate
