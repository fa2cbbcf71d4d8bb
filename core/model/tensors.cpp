#include "core/model/tensors.h"

#include <map>

namespace vramtrace::model {

std::string label_of(const TensorGroup& group, Grouping by) {
  const std::string label = by == Grouping::Role       ? std::string(name_of(group.role).title)
                            : by == Grouping::Module   ? group.module.label()
                            : by == Grouping::Operator ? group.operation
                                                       : group.pool;
  return label.empty() ? "unknown" : label;
}

std::vector<TensorGroup> grouped(const std::vector<TensorGroup>& groups, Grouping by) {
  std::vector<TensorGroup> sums;
  std::map<std::string, size_t> positions;
  for (const TensorGroup& group : groups) {
    const auto [entry, added] = positions.try_emplace(label_of(group, by), sums.size());
    added ? void(sums.push_back(group)) : void(sums[entry->second].tally += group.tally);
  }
  std::ranges::stable_sort(sums, std::greater{}, [](const TensorGroup& sum) { return sum.tally.bytes; });
  return sums;
}

bool has_roles(const std::vector<TensorGroup>& groups) {
  return std::ranges::any_of(groups, [](const TensorGroup& group) {
    return group.role != trace::Role::Other && group.role != trace::Role::Workspace;
  });
}

}  // namespace vramtrace::model
