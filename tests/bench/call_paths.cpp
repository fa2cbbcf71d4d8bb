#include "call_paths.h"

#include <array>
#include <cmath>
#include <random>
#include <set>
#include <stdexcept>

namespace {

// Frames differ in size, as real ones do. The store after the call keeps it from becoming a jump.
template <size_t FrameBytes>
[[gnu::always_inline]] inline void descend(const Level* next, const Leaf& leaf) {
  [[maybe_unused]] volatile char locals[FrameBytes];
  next->enter ? next->enter(next + 1, leaf) : leaf();
  locals[0] = 0;
}

// Named one by one, because a report may drop template arguments. pairs.py finds them by their prefix.
void level_a(const Level* next, const Leaf& leaf) { descend<8>(next, leaf); }
void level_b(const Level* next, const Leaf& leaf) { descend<24>(next, leaf); }
void level_c(const Level* next, const Leaf& leaf) { descend<40>(next, leaf); }
void level_d(const Level* next, const Leaf& leaf) { descend<72>(next, leaf); }
void level_e(const Level* next, const Leaf& leaf) { descend<104>(next, leaf); }
void level_f(const Level* next, const Leaf& leaf) { descend<168>(next, leaf); }
void level_g(const Level* next, const Leaf& leaf) { descend<264>(next, leaf); }
void level_h(const Level* next, const Leaf& leaf) { descend<520>(next, leaf); }
constexpr std::array kLevels{level_a, level_b, level_c, level_d, level_e, level_f, level_g, level_h};

}  // namespace

std::vector<CallPath> distinct_call_paths(size_t count, size_t depth) {
  if (std::pow(kLevels.size(), depth) < static_cast<double>(count)) {
    throw std::invalid_argument("too many stacks for this depth");
  }
  std::mt19937 random;
  std::set<std::vector<size_t>> choices;
  while (choices.size() < count) {
    std::vector<size_t> choice(depth);
    for (size_t& level : choice) level = random() % kLevels.size();
    choices.insert(choice);
  }
  std::vector<CallPath> paths;
  for (const auto& choice : choices) {
    CallPath& path = paths.emplace_back();
    for (size_t level : choice) path.push_back({kLevels[level]});
    path.push_back({nullptr});
  }
  return paths;
}
