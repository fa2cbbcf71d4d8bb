#include "tools/gate_io.h"

namespace vramtrace::tools {

int diff(const DiffOptions& options) {
  refuse_to_replace(options.verdict.output, {options.old_path, options.trace.path});
  const gate::Profile before = load_profile({options.old_path, options.old_run, options.trace.naming});
  write_verdict(gate::diff(before, load_profile(options.trace)), options.verdict);
  return 0;
}

}  // namespace vramtrace::tools
