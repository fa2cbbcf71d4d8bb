#pragma once

#include <vector>

#include "core/findings/finding.h"
#include "core/findings/subject.h"

namespace vramtrace::findings {

using Findings = std::vector<Finding>;

// Everything that one process's trace shows, worst first, with one finding of a kind for each line.
Findings find_all(const Subject& subject);

// Added to a finding's weight, which is otherwise at most 1, to put a cause ahead of its symptom.
constexpr double kExplainsAnother = 1;
constexpr double kCauseOfFailure = 3;

// One file each.
void find_allocator_retries(const Subject& subject, Findings& found);
void find_blocking_frees(const Subject& subject, Findings& found);
void find_capacity_probing(const Subject& subject, Findings& found);
void find_context_failures(const Subject& subject, Findings& found);
void find_fft_replanning(const Subject& subject, Findings& found);
void find_fft_workspaces(const Subject& subject, Findings& found);
void find_fragmentation(const Subject& subject, Findings& found);
void find_growth(const Subject& subject, Findings& found);
void find_idle_contexts(const Subject& subject, Findings& found);
void find_kernel_local_memory(const Subject& subject, Findings& found);
void find_limit_overshoots(const Subject& subject, Findings& found);
void find_managed_migration(const Subject& subject, Findings& found);
void find_out_of_memory(const Subject& subject, Findings& found);
void find_pool_regrowth(const Subject& subject, Findings& found);
void find_preallocation(const Subject& subject, Findings& found);
void find_pressure_slowdowns(const Subject& subject, Findings& found);
void find_remote_managed_access(const Subject& subject, Findings& found);
void find_size_limits(const Subject& subject, Findings& found);
void find_slow_calls(const Subject& subject, Findings& found);
void find_slow_failures(const Subject& subject, Findings& found);
void find_spikes(const Subject& subject, Findings& found);
void find_temporary_allocations(const Subject& subject, Findings& found);

// What one finding recognises and another must leave to it, or mention.
bool is_capacity_probing(const Subject& subject, const ledger::Failure& failure);
bool is_in_temporary_buffer(const Subject& subject, trace::StackId stack);
bool is_startup(const ledger::Failure& failure);
bool was_killed_in_startup(const Subject& subject, const trace::RunningCall& call);

}  // namespace vramtrace::findings
