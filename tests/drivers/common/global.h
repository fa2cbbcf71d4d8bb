#pragma once

namespace sim {

// Made at first use and never destroyed, because programs call drivers from constructors and destructors.
template <class State>
State& global() {
  static auto* const instance = new State;
  return *instance;
}

}  // namespace sim
