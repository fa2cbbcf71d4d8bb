#include <algorithm>
#include <numeric>
#include <utility>

#include "core/model/history.h"

namespace vramtrace::model {
namespace {

constexpr size_t kStacksForEachCall = 16;

// Which are among the heaviest. One of negative weight never is.
std::vector<bool> heaviest(const std::vector<double>& weights, size_t most) {
  std::vector<size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&weights](size_t index) { return weights[index]; });
  order.resize(std::min(order.size(), most));
  std::vector<bool> kept(weights.size());
  for (const size_t index : order) kept[index] = weights[index] >= 0;
  return kept;
}

void fold_lines(History& history, size_t most) {
  std::vector<double> weights(history.lines.size());
  for (const History::Stack& stack : history.stacks)
    weights[stack.line] = history.lines[stack.line].label.empty() ? -1 : weights[stack.line] + stack.weight;
  const std::vector<bool> kept = heaviest(weights, most);

  std::vector<History::Line> lines;
  std::vector<uint32_t> moved_to;
  std::map<std::tuple<std::string, Kind, std::string_view>, uint32_t> rests;
  for (History::Line& line : history.lines) {
    if (kept[moved_to.size()]) {
      moved_to.push_back(lines.size());
      lines.push_back(std::move(line));
      continue;
    }
    const auto [rest, added] = rests.try_emplace({line.owner, line.kind, line.role}, lines.size());
    if (added) lines.push_back({.owner = line.owner, .kind = line.kind, .row = line.row, .role = line.role});
    lines[rest->second].allocations += line.allocations;
    lines[rest->second].allocated_bytes += line.allocated_bytes;
    moved_to.push_back(rest->second);
  }
  history.lines = std::move(lines);
  for (History::Stack& stack : history.stacks) stack.line = moved_to[stack.line];
}

// Returns where each stack went.
std::vector<uint32_t> fold_stacks(History& history, size_t most) {
  std::vector<double> weights;
  weights.reserve(history.stacks.size());
  for (const History::Stack& stack : history.stacks)
    weights.push_back(stack.folded || history.lines[stack.line].label.empty() ? -1 : stack.weight);
  const std::vector<bool> kept = heaviest(weights, most);

  std::vector<History::Stack> stacks;
  std::vector<uint32_t> moved_to;
  std::map<uint32_t, uint32_t> rests;
  for (History::Stack& stack : history.stacks) {
    if (kept[moved_to.size()]) {
      moved_to.push_back(stacks.size());
      stacks.push_back(std::move(stack));
      continue;
    }
    const auto [rest, added] = rests.try_emplace(stack.line, stacks.size());
    if (added) stacks.push_back({.line = stack.line, .folded = true});
    stacks[rest->second].weight += stack.weight;
    moved_to.push_back(rest->second);
  }
  history.stacks = std::move(stacks);
  return moved_to;
}

void move_changes(History::Instant& instant, const std::vector<uint32_t>& moved_to) {
  std::map<uint32_t, Tally> sums;
  for (const auto& [stack, change] : std::exchange(instant.changes, {})) {
    sums[moved_to[stack]] += change;
  }
  for (const auto& [stack, sum] : sums) {
    if (sum.bytes != 0 || sum.count != 0) instant.changes.push_back({stack, sum});
  }
}

}  // namespace

void trim(History& history, size_t most) {
  if (history.stacks.size() > most) {
    fold_lines(history, most);
    const std::vector<uint32_t> moved_to = fold_stacks(history, most);
    for (History::Instant& instant : history.instants) move_changes(instant, moved_to);
  }
  history.calls.resize(std::min(history.calls.size(), most / kStacksForEachCall));
  size_t phases = 0;
  for (size_t spans = 0; phases < history.phases.size() && spans < most; ++phases)
    spans += history.phases[phases].spans.size();
  history.phases.resize(phases);
}

bool shrink(Histories& histories) {
  constexpr size_t kFewestStacks = 64;
  if (histories.most_stacks > kFewestStacks) {
    histories.most_stacks /= 2;
    for (History& history : histories.kept) trim(history, histories.most_stacks);
    return true;
  }
  if (histories.kept.size() < 2) return false;
  histories.kept.resize(histories.kept.size() / 2);
  return true;
}

}  // namespace vramtrace::model
