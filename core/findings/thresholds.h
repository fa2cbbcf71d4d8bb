// Every threshold of every finding. docs/findings.md lists the same figures.
#pragma once

#include "core/units.h"

namespace vramtrace::findings::threshold {

// Below these, nothing is worth a finding.
constexpr int64_t kNotableBytes = 32 * kMiB;
constexpr double kNotableSeconds = 0.05;

// A cost is a warning from this share of the card, or of the run's time.
constexpr double kWarningShareOfCard = 0.25;
constexpr double kWarningShareOfRun = 0.1;

constexpr double kSpikeRatio = 2;           // The peak against the usual level.
constexpr double kSpikeShareOfTime = 0.25;  // The most that a spike, or a site that makes it, may last.

constexpr double kSlowCallRatio = 20;
constexpr double kTypicalCallSeconds = 0.002;  // Stands in for "its like" where a function has few calls.
constexpr double kSecondsPerDeviceGiB = 0.001;
constexpr double kSecondsPerPinnedGiB = 0.25;
constexpr double kSlowCallWarningSeconds = 0.25;

}  // namespace vramtrace::findings::threshold
