// One process's use of one device: in brief for every device, and in full for the one that a report is about.
#pragma once

#include <optional>

#include "core/summary/summary.h"

namespace vramtrace::summary {

Ledger ledger_of(const findings::Subject& subject, const ledger::Levels& levels, trace::Ticks time);
DeviceUse device_use(const findings::Subject& subject, trace::DeviceId device);

// The first that was not recovered from, or null.
const ledger::Failure* failure_on(const findings::Subject& subject, trace::DeviceId device);

// The device with the highest claim gets the view. One that has no such instant has none.
std::optional<double> claim_to_view(const findings::Subject& subject, trace::DeviceId device, When when,
                                    double time);
View make_view(const findings::Subject& subject, trace::DeviceId device, When when);

}  // namespace vramtrace::summary
