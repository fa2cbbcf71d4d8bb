// Runs a function under any number of distinct call stacks.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

struct Level;
using Leaf = std::function<void()>;
using LevelFunction = void (*)(const Level* next, const Leaf& leaf);
struct Level {
  LevelFunction enter;  // Null after the last level.
};
using CallPath = std::vector<Level>;

// The same paths in every process. Throws if `depth` frames cannot make `count` distinct ones.
std::vector<CallPath> distinct_call_paths(size_t count, size_t depth);

inline void call_through(const CallPath& path, const Leaf& leaf) { path[0].enter(&path[1], leaf); }
