#include "reporters/tensor_sections.h"

#include <fmt/format.h>

namespace vramtrace::reporters {
namespace {

using model::Grouping;
using model::TensorGroup;

std::string largest_parts(const std::vector<TensorGroup>& all, const TensorGroup& sum, Grouping by) {
  constexpr size_t kPartsShown = 2;
  std::vector<TensorGroup> own;
  std::ranges::copy_if(
      all, std::back_inserter(own), [&, label = label_of(sum, by)](const TensorGroup& group) {
        return label_of(group, by) == label && (by != Grouping::Role || !group.module.name.empty());
      });
  if (by != Grouping::Role && !has_roles(all)) return count_of(sum.tally.count, "block");
  std::vector<std::string> parts;
  for (const TensorGroup& part : grouped(own, by == Grouping::Role ? Grouping::Module : Grouping::Role)) {
    if (parts.size() == kPartsShown || part.tally.bytes < sum.tally.bytes / 20) break;
    parts.push_back(format_bytes(part.tally.bytes) + (by == Grouping::Role
                                                          ? " in " + part.module.name
                                                          : " " + label_of(part, Grouping::Role)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

Table tensors_table(const model::View& view, Grouping by, size_t most_rows) {
  constexpr std::array kNouns{"line", "role", "module", "operator", "pool"};
  const char* const noun = kNouns.at(static_cast<size_t>(by));
  Table table{fmt::format("Tensors by {}", noun)};
  const std::vector<TensorGroup> sums = grouped(view.tensors, by);
  model::Tally rest;
  for (const TensorGroup& sum : sums) {
    if (table.rows.size() < most_rows || sums.size() == most_rows + 1) {
      table.rows.push_back({format_bytes(sum.tally.bytes), label_of(sum, by)});
      if (std::string parts = largest_parts(view.tensors, sum, by); !parts.empty())
        table.rows.back().push_back(std::move(parts));
    } else {
      rest += {sum.tally.bytes, 1};
    }
  }
  if (rest.count != 0)
    table.rows.push_back({format_bytes(rest.bytes), count_of(rest.count, fmt::format("other {}", noun))});
  if (view.tensor_slack != 0) table.rows.push_back({format_bytes(view.tensor_slack), "rounding by the pool"});
  return table;
}

Table largest_tensors_table(const model::View& view, size_t most_rows) {
  Table table{"Largest tensors"};
  for (const model::LargeTensor& tensor : view.largest) {
    const TensorGroup& what = tensor.what;
    const std::string origin =
        what.operation +
        (what.module.name.empty() ? "" : (what.operation.empty() ? "in " : " in ") + what.module.name);
    std::vector<std::string> row{format_bytes(what.tally.bytes), tensor.shape, label_of(what, Grouping::Role),
                                 origin.empty() ? tensor.label : origin};
    if (!tensor.shape.empty() && table.rows.size() < most_rows &&
        std::ranges::find(table.rows, row) == table.rows.end())
      table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace vramtrace::reporters
