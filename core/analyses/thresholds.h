// The thresholds of findings that docs/findings.md lists.
#pragma once

#include "core/units.h"

namespace vramtrace::analyses::threshold {

// Below these, nothing is worth a finding.
constexpr int64_t kNotableBytes = 32 * kMiB;
constexpr double kNotableSeconds = 0.05;
constexpr int64_t kLargeBytes = 256 * kMiB;
constexpr uint64_t kRepeats = 5;  // From here on, something is a habit.

// A cost is a warning from this share of the card, or of the run's time.
constexpr double kWarningShareOfCard = 0.25;
constexpr double kWarningShareOfRun = 0.1;
constexpr double kShortestLoopShareOfRun = 0.1;

constexpr double kSpikeRatio = 2;           // The peak against the usual level.
constexpr double kSpikeShareOfTime = 0.25;  // The most that a spike, or a site that makes it, may last.

constexpr double kSlowFailureSeconds = 0.1;    // A failing cuMemAlloc takes 3 ms on an H100.
constexpr int64_t kOvershootBytes = 2 * kMiB;  // A small allocation may open a page beyond the limit.

constexpr double kKeptCallSeconds = 0.001;  // Faster calls are only counted.
constexpr double kSlowCallRatio = 20;
constexpr double kTypicalCallSeconds = 0.002;  // Stands in for "its like" where a function has few calls.
constexpr double kSecondsPerDeviceGiB = 0.001;
constexpr double kSecondsPerPinnedGiB = 0.25;
constexpr double kSlowCallWarningSeconds = 0.25;

constexpr double kFftWorkToData = 2;
constexpr double kFftJumpRatio = 4;
constexpr double kFftNeighbourDistance = 0.1;  // On every axis.

constexpr uint64_t kTemporariesAtOnce = 4;
constexpr double kTemporaryShareOfPeak = 0.25;

constexpr double kPressureRatio = 4;
constexpr double kPressureFreeShare = 0.75;  // The most that the slow calls had free, against the fast ones.

constexpr double kRemoteWaitSeconds = 0.005;
constexpr double kSecondsPerMigratedGiB = 0.1;
constexpr double kSecondsPerFaultedGiB = 0.5;
constexpr double kSecondsPerFault = 0.0005;

constexpr size_t kGrowthStretches = 12;
constexpr size_t kGrowthRises = 6;
constexpr int64_t kGrowthBytes = kMiB;
constexpr double kGrowthSecondsAlone = 1;  // Growth with no free or launch in between must last this long.
constexpr double kExitSeconds = 0.02;

constexpr double kPreallocationShareOfCard = 0.4;
constexpr double kStrandedShareOfFootprint = 0.1;

}  // namespace vramtrace::analyses::threshold
