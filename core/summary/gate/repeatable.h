// The part of a summary that is there for the gate: figures that repeat whatever the scheduler does, and
// the libraries on which they rest.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/findings/subject.h"

namespace vramtrace::gate {

struct SteadyPeak {
  struct Line {
    std::string owner;
    int64_t bytes = 0;
  };

  int64_t bytes = 0;
  int64_t pooled_bytes = 0;
  std::map<std::pair<std::string, std::string>, Line> lines;  // By site id and label.

  void raise(const SteadyPeak& other);
};

struct SteadyPeaks {
  SteadyPeak device;
  SteadyPeak tensors;

  void raise(const SteadyPeaks& other);
};

struct Test {
  SteadyPeak peak;
  std::optional<uint64_t> budget;
  uint64_t failures = 0;
  uint64_t expected_failures = 0;
  std::set<std::string> failed_sites;
};

// What one library held at a device's peaks, on the device where that was most, and in all at the end.
struct Owner {
  int64_t device_bytes = 0;
  int64_t tensor_bytes = 0;
  int64_t steady_device_bytes = 0;
  int64_t steady_tensor_bytes = 0;
  int64_t live_bytes = 0;
};

struct Repeatable {
  uint64_t threads = 0;       // The most that allocated on one device in one process; 2 if another frees.
  bool shared_cache = false;  // Several of them took tensors, so the cache's size is left to chance.
  SteadyPeaks overall;
  std::map<uint32_t, SteadyPeaks> devices;  // By ordinal.
  std::map<std::string, Owner> owners;
  std::map<std::string, Test> tests;
  std::map<std::string, std::string> libraries;  // Each one's file name and build.

  void add(const findings::Subject& subject);
};

ledger::ThreadPeaks::Traits thread_traits(symbols::ProcessSites& sites);

}  // namespace vramtrace::gate
