#include "core/summary/live.h"

#include "core/analyses/list.h"
#include "core/summary/view.h"

namespace vramtrace::summary {

LiveProcess live_process(const TracedProcess& traced, bool has_ended) {
  LiveProcess live{.process = {.identity = traced.definitions.process, .ending = traced.ending},
                   .has_ended = has_ended,
                   .failures = traced.ledger.counts().failures + traced.ledger.counts().pool_failures,
                   .findings = find_all(traced)};
  for (trace::DeviceId device = 1; device < traced.accounts().size(); ++device) {
    if (traced.accounts()[device].holders().empty()) continue;
    View& view = live.views.emplace_back(make_view(traced, device, When::End));
    view.device = live.process.devices.size();
    if (!has_ended) view.when = When::Time;
    live.process.devices.push_back(device_use(traced, device));
  }
  return live;
}

}  // namespace vramtrace::summary
