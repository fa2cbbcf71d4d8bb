// Real binaries, whose stacks and lines come from running them.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <fstream>

#include "core/error.h"
#include "core/symbols/text.h"
#include "tests/unit/scratch_folder.h"
#include "tests/unit/symbols_support.h"

namespace vramtrace::testing {
namespace {

namespace fs = std::filesystem;

Strings whole_chain() {
  return {"thrust::with_temporary", "solver::reserve", "solver::step::lambda", "solver::step", "main"};
}

Strings debug_samples() {
  Strings names;
  symbols::for_each_word(DEBUG_SAMPLES, [&](const std::string& name) { names.push_back(name); });
  return names;
}

fs::path sample_path(const std::string& name) { return fs::path(SAMPLES_FOLDER) / name; }

// A trace of one stack in a private copy of a sample.
struct Traced {
  explicit Traced(const std::string& name) : binary(folder / name) {
    fs::copy(sample_path(name), binary);
    std::vector<uint8_t> id(name.begin(), name.end());
    id.resize(16, '_');
    definitions.modules.push_back({1, binary, fmt::format("{:02x}", fmt::join(id, ""))});

    const fs::path output = folder / "output";
    REQUIRE(std::system(fmt::format("'{}' >'{}'", sample_path(name).string(), output.string()).c_str()) == 0);
    std::ifstream in(output);
    std::vector<uint64_t> addresses;
    std::string kind;
    for (uint64_t value = 0; in >> kind >> value;) (kind == "line" ? lines : addresses).push_back(value);
    for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
      stack = push(definitions, stack, {.module = 1, .offset = *address});
    }
  }

  // As a fresh `vramtrace report` would see it.
  const symbols::Site& site(const fs::path& sysroot = {}) {
    sites.emplace(symbols::Names({sysroot, {}, {}}).sites(definitions, vtr));
    return sites->of(stack);
  }
  void store(const fs::path& sysroot = {}) const {
    symbols::Names({sysroot, {}, {}}).store(definitions, vtr);
  }
  std::string hints() const { return fmt::format("{}", fmt::join(sites->hints(), "\n")); }

  ScratchFolder folder;
  fs::path binary;
  fs::path vtr = folder / "process.vtr";
  fs::path stored = folder / "process.names";
  trace::Definitions definitions;
  trace::StackId stack = 0;
  std::vector<uint64_t> lines;
  std::optional<symbols::ProcessSites> sites;
};

TEST_CASE("Every kind of debug build gives the same functions, lines and site id") {
  static const Strings kNames = debug_samples();
  const std::string name = GENERATE(from_range(kNames));
  CAPTURE(name);
  Traced traced(name);
  const symbols::Site& site = traced.site();
  REQUIRE(functions(site) == whole_chain());
  for (size_t i = 0; i < site.frames.size(); ++i) {
    CHECK(site.frames[i]->line == traced.lines[i]);
    CHECK(fs::exists(site.frames[i]->file));
  }
  CHECK(site.frames[1]->inlined);
  CHECK_FALSE(site.frames[3]->inlined);
  CHECK(site.label == fmt::format("call_chain.cpp:{} in solver::reserve", traced.lines[1]));
  CHECK(site.owner == "Thrust");
  CHECK(site.id == "2250f83f9232");  // Users commit ids in their baselines.
  CHECK(traced.hints().empty());
}

TEST_CASE("Code that the linker discarded lends no name or line") {
  Traced traced("discarded_code");
  const symbols::Site& site = traced.site();
  REQUIRE(functions(site) == whole_chain());
  for (size_t i = 0; i < site.frames.size(); ++i) {
    CHECK((site.frames[i]->line == 0 || site.frames[i]->line == traced.lines[i]));
  }
}

TEST_CASE("Without -g a site has a function, an offset and a hint") {
  Traced traced("plain");
  const symbols::Site& site = traced.site();
  CHECK(functions(site) == Strings{"thrust::with_temporary", "solver::step", "main"});
  CHECK(site.label == fmt::format("solver::step+{:#x} in plain", site.frames[1]->offset));
  CHECK(site.frames[1]->offset < 0x100);
  CHECK_THAT(traced.hints(), ContainsSubstring("plain was built without -g"));
}

TEST_CASE("A stripped function does not borrow the exported name before it") {
  Traced traced("stripped");
  const symbols::Site& site = traced.site();
  CHECK(site.frames.back()->function == "main");
  const size_t step = site.frames.size() - 2;
  CHECK(describe(*site.frames[step]) == fmt::format("stripped+{:#x}", traced.definitions.stacks[2].offset));
  CHECK_THAT(traced.hints(), ContainsSubstring("stripped is stripped"));
}

TEST_CASE("A separate debug file is found by its link or by its build id") {
  Traced traced("linked");
  CHECK(traced.site().frames[0]->function.empty());
  const std::string& id = traced.definitions.modules[1].build_id;
  const bool by_link = GENERATE(true, false);
  const fs::path place = traced.folder / (by_link ? ".debug/linked.debug"
                                                  : fmt::format("usr/lib/debug/.build-id/{}/{}.debug",
                                                                id.substr(0, 2), id.substr(2)));
  fs::create_directories(place.parent_path());
  fs::copy(sample_path("gcc_dwarf5"), place);
  CHECK(traced.site(traced.folder.path()).frames[0]->function.empty());
  fs::copy(sample_path("linked.debug"), place, fs::copy_options::overwrite_existing);
  CHECK(functions(traced.site(traced.folder.path())) == whole_chain());
}

TEST_CASE("A binary that was rebuilt, deleted or cut short yields no name") {
  Traced traced("gcc_dwarf5");
  std::string reason = "is missing";
  SECTION("rebuilt") {
    fs::copy(sample_path("gcc_lto"), traced.binary, fs::copy_options::overwrite_existing);
    reason = "has changed since the run";
  }
  SECTION("deleted") { fs::remove(traced.binary); }
  SECTION("cut short") { fs::resize_file(traced.binary, 10); }
  CHECK(functions(traced.site()) == Strings(3));
  CHECK_THAT(traced.hints(), ContainsSubstring("gcc_dwarf5 " + reason));
}

TEST_CASE("Size and time stand in for a build id") {
  Traced traced("no_build_id");
  struct stat status = {};
  REQUIRE(stat(traced.binary.c_str(), &status) == 0);
  trace::Module& module = traced.definitions.modules[1];
  module.build_id.clear();
  module.file_bytes = status.st_size;
  module.modified_ns = status.st_mtim.tv_sec * 1'000'000'000ULL + status.st_mtim.tv_nsec;
  CHECK(functions(traced.site()) == whole_chain());
  fs::last_write_time(traced.binary, fs::last_write_time(traced.binary) + std::chrono::seconds(1));
  CHECK(functions(traced.site()) == Strings(3));
}

TEST_CASE("Stored names outlive the binary and are not replaced by worse ones") {
  Traced traced("gcc_dwarf5");
  const std::string label = traced.site().label;
  traced.store();
  fs::remove(traced.binary);
  traced.store();
  CHECK(traced.site().label == label);
  CHECK(functions(traced.site()) == whole_chain());
  CHECK(traced.hints().empty());
}

TEST_CASE("Storing again with a sysroot improves on stored names") {
  Traced traced("linked");
  traced.store();
  const ScratchFolder sysroot;
  for (const char* name : {"linked", "linked.debug"}) fs::copy(sample_path(name), sysroot / name);
  traced.store(sysroot.path());
  CHECK(functions(traced.site()) == whole_chain());
}

TEST_CASE("Later ranks reuse the names of the first") {
  Traced traced("gcc_dwarf5");
  symbols::Names names({});
  names.sites(traced.definitions, traced.vtr);
  fs::remove(traced.binary);
  CHECK(functions(names.sites(traced.definitions, traced.folder / "rank1.vtr").of(traced.stack)) ==
        whole_chain());
}

TEST_CASE("A damaged names file is reported, ignored and written again") {
  Traced traced("gcc_dwarf5");
  std::ofstream(traced.stored) << GENERATE("", "[]", R"({"version": 1, "bin)",
                                           R"({"version": 1, "binaries": {"a": [[1]]}})");
  CHECK(functions(traced.site()) == whole_chain());
  CHECK_THAT(traced.hints(), ContainsSubstring("process.names is damaged"));
  traced.store();
  traced.site();
  CHECK(traced.hints().empty());
}

TEST_CASE("A newer names file is neither read nor overwritten") {
  Traced traced("gcc_dwarf5");
  std::ofstream(traced.stored) << R"({"version": 2})";
  CHECK_THROWS_AS(traced.store(), UserError);
  CHECK(functions(traced.site()) == whole_chain());
  CHECK_THAT(traced.hints(), ContainsSubstring("newer vramtrace"));
}

TEST_CASE("An unwritable names file or an absent sysroot is the user's error") {
  Traced traced("plain");
  CHECK_THROWS_AS(traced.site(traced.folder / "absent"), UserError);
  traced.vtr = traced.folder / "absent/process.vtr";
  CHECK_THROWS_WITH(traced.store(), ContainsSubstring("process.names: No such file or directory"));
}

}  // namespace
}  // namespace vramtrace::testing
