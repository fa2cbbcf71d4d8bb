// The way into core/symbols: names for every process of a trace.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/symbols/sites.h"
#include "core/trace/definitions.h"

namespace vramtrace::symbols {

// One process's sites. It refers to the Definitions it was made from, which must outlive it and stay as they
// are. A Site and its frames live as long as this object, also across a move.
class ProcessSites {
 public:
  struct State;
  explicit ProcessSites(std::unique_ptr<State> state);
  ProcessSites(ProcessSites&&) noexcept;
  ProcessSites& operator=(ProcessSites&&) noexcept;
  ~ProcessSites();

  // Built on first use, since most nodes are inner ones that nobody asks for. Stack 0 is "unknown".
  const Site& of(trace::StackId stack);

  // One line for each thing that kept the user's own code from being named.
  std::vector<std::string> hints() const;

 private:
  std::unique_ptr<State> state_;
};

// Use one instance for a whole job: ranks that share a binary then open it once. Not thread-safe.
class Names {
 public:
  // Throws UserError for a malformed pattern or a sysroot that is not a folder.
  explicit Names(NamingOptions options);
  ~Names();

  // Uses the names stored beside `vtr_file`, and resolves what they lack from the binaries.
  ProcessSites sites(const trace::Definitions& definitions, const std::filesystem::path& vtr_file);

  // Writes `<vtr_file's stem>.names`, with which the trace reads on any machine. Stored names are only ever
  // replaced by better ones. Throws UserError if the file cannot be written.
  void store(const trace::Definitions& definitions, const std::filesystem::path& vtr_file);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace vramtrace::symbols
