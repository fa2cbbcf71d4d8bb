// Times allocate-and-free pairs: each line on stdin runs one batch and is answered with the ns per pair.
// A pair frees a live block, picked at random, and allocates one of a random size under a random stack.
#include <CLI/CLI.hpp>
#include <cstdint>
#include <random>
#include <thread>

#include "call_paths.h"
#include "serve.h"

namespace {

struct Options {
  size_t depth = 16;
  size_t stacks = 64;
  size_t live = 64;
  size_t threads = 1;
  size_t pairs = 5'000;
  size_t size_doublings = 12;
  bool plain = false;
};

// One thread's blocks. The seeds are fixed, so every process asks the driver for the same things.
class alignas(128) Churn {
 public:
  Churn(const Options& options, const std::vector<CallPath>& paths, size_t seed)
      : options_(options), paths_(paths), random_(seed), blocks_(options.live) {
    CHECK(cuCtxGetCurrent(&context_));
    CHECK(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING));
    for (CUdeviceptr& block : blocks_) allocate(block);
  }

  void run_batch() {
    CHECK(cuCtxSetCurrent(context_));
    nanoseconds = nanoseconds_for([this] {
      for (size_t pair = 0; pair < options_.pairs; ++pair) {
        CUdeviceptr& block = blocks_[random_() % blocks_.size()];
        CHECK(options_.plain ? cuMemFree(block) : cuMemFreeAsync(block, stream_));
        allocate(block);
      }
    });
  }

  double nanoseconds = 0;  // Of the last batch.

  void wait() { CHECK(cuStreamSynchronize(stream_)); }

 private:
  // Whole floats from 256 bytes up, with each doubling equally likely.
  size_t random_size() {
    const size_t floats = size_t{64} << random_() % options_.size_doublings;
    return (floats + random_() % floats) * sizeof(float);
  }

  void allocate(CUdeviceptr& block) {
    const size_t bytes = random_size();
    const auto leaf = [&] {
      CHECK(options_.plain ? cuMemAlloc(&block, bytes) : cuMemAllocAsync(&block, bytes, stream_));
    };
    call_through(paths_[random_() % paths_.size()], std::cref(leaf));
  }

  const Options& options_;
  const std::vector<CallPath>& paths_;
  std::mt19937 random_;
  std::vector<CUdeviceptr> blocks_;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
};

// Otherwise the pool shrinks at each wait, and the benchmark would time its regrowth.
void keep_pool_memory(CUdevice device) {
  CUmemoryPool pool = nullptr;
  cuuint64_t threshold = UINT64_MAX;
  CHECK(cuDeviceGetDefaultMemPool(&pool, device));
  CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
}

void serve_pairs(const Options& options) {
  const CUdevice device = use_first_device();
  keep_pool_memory(device);
  const auto paths = distinct_call_paths(options.stacks, options.depth);
  std::vector<Churn> churns;
  churns.reserve(options.threads);
  while (churns.size() < options.threads) churns.emplace_back(options, paths, churns.size());

  serve(device, [&](const std::string&) {
    {
      std::vector<std::jthread> others;
      for (size_t i = 1; i < churns.size(); ++i) others.emplace_back(&Churn::run_batch, &churns[i]);
      churns[0].run_batch();
    }
    double elapsed = 0;
    for (Churn& churn : churns) {
      churn.wait();
      elapsed += churn.nanoseconds;
    }
    return elapsed / static_cast<double>(options.pairs * churns.size());
  });
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Times one batch of allocate-and-free pairs for each line on stdin");
  const auto add = [&](const char* name, size_t& value, const char* help) {
    return app.add_option(name, value, help)->check(CLI::PositiveNumber)->capture_default_str();
  };
  add("--depth", options.depth, "Frames that vary; main and its kin come on top");
  add("--stacks", options.stacks, "Distinct stacks");
  add("--live", options.live, "Live allocations per thread");
  add("--threads", options.threads, "Threads, each with its own stream");
  add("--pairs", options.pairs, "Pairs per thread and batch");
  add("--size-doublings", options.size_doublings, "Sizes stay under 256 << this")->check(CLI::Range(1, 24));
  app.add_flag("--plain", options.plain, "Use cuMemAlloc and cuMemFree");
  CLI11_PARSE(app, argc, argv);
  serve_pairs(options);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
