// What the tensors of one instant are.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/model/levels.h"
#include "core/trace/events.h"

namespace vramtrace::model {

// In the order of trace::Role.
constexpr std::array<RowName, 9> kRoleNames{{
    {"other", "other"},
    {"parameters", "parameters"},
    {"gradients", "gradients"},
    {"optimizer_state", "optimizer state"},
    {"activations", "activations"},
    {"kv_cache", "KV cache"},
    {"inputs", "inputs"},
    {"workspaces", "workspaces"},
    {"temporaries", "temporaries"},
}};
static_assert(kRoleNames.size() == static_cast<size_t>(last_value(trace::Role())) + 1);

constexpr const RowName& name_of(trace::Role role) { return kRoleNames[static_cast<size_t>(role)]; }

// Both are empty where it is not known.
struct Module {
  std::string name;  // Repeated layers share one, as in "layers.*.mlp". A root has its class's.
  std::string type;

  // The text is that of trace::Acquire::nn_module.
  static Module named(const std::string& text) {
    const size_t split = text.rfind('\n');
    return {text.substr(0, split), text.substr(split + 1)};
  }
  // Gives "layers.*.mlp (LlamaMLP)".
  std::string label() const { return name == type ? name : name + " (" + type + ")"; }
};

// The tensors that agree in all of these.
struct TensorGroup {
  trace::Role role = trace::Role::Other;
  Module module;
  std::string operation;
  std::string pool;
  Tally tally;
};

struct LargeTensor {
  TensorGroup what;
  std::string shape;  // As in "float32[8192, 32000]". It is empty where it is not known.
  std::string site;
  std::string label;
};

enum class Grouping : uint8_t { Line, Role, Module, Operator, Pool };

// Sums the groups that share a role, a module, an operator or a pool. The largest comes first.
std::vector<TensorGroup> grouped(const std::vector<TensorGroup>& groups, Grouping by);

// Its role, module, operator or pool, or "unknown".
std::string label_of(const TensorGroup& group, Grouping by);

// False if all that is known of them is their pool.
bool has_roles(const std::vector<TensorGroup>& groups);

}  // namespace vramtrace::model
