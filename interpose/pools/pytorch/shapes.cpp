// Nearly every tensor is made by one of two functions, which know its shape and then ask the allocator.
#include <fmt/format.h>

#include "interpose/base/system.h"
#include "interpose/pools/pytorch/tensors.h"

namespace vramtrace::interpose::pools::pytorch {
namespace {

struct Sizes {
  const int64_t* first;
  size_t count;
};

// It is a copy, since an exception may leave it behind when the caller's sizes are gone.
struct Shape {
  static constexpr size_t kMostDimensions = 8;

  bool is_wanted = false;
  uint8_t type = 0;
  uint8_t dimensions = 0;
  uint64_t block = 0;
  std::array<int64_t, kMostDimensions> sizes{};
};
constinit thread_local Shape next_shape;

// In the order of c10::ScalarType. Those with no name are rare.
constexpr std::array<std::pair<std::string_view, int>, 25> kTypes{{
    {"uint8", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"float16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex32", 4},
    {"complex64", 8},
    {"complex128", 16},
    {"bool", 1},
    {"qint8", 1},
    {"quint8", 1},
    {"qint32", 4},
    {"bfloat16", 2},
    {},
    {},
    {},
    {},
    {},
    {},
    {},
    {"float8_e5m2", 1},
    {"float8_e4m3fn", 1},
}};

// An entry has the upper bits of a shape's hash, and its id below.
struct KnownShapes {
  static constexpr int kIdBits = 20;
  // Texts are never folded away, and a server sees new shapes for ever.
  static constexpr uint32_t kMost = 16384;

  std::array<std::atomic<uint64_t>, 2 * size_t{kMost}> entries{};
  std::atomic<uint32_t> count{0};
  std::atomic<trace::StringId> newest{0};
};

[[gnu::cold]] trace::StringId learn_shape(const Shape& shape, Need need) noexcept {
  trace::StringId id = 0;
  contain([&] {
    const auto* const first = shape.sizes.data();
    id = recorder().intern(
        fmt::format("{}[{}]", kTypes[shape.type].first, fmt::join(first, first + shape.dimensions, ", ")),
        need);
  });
  auto& known = per_process<KnownShapes>();
  if (id > known.newest) {
    known.newest = id;
    ++known.count;
  }
  return id;
}

[[gnu::cold]] void check_layout(const Tensor* tensor, uint64_t block) noexcept {
  const int saved_errno = errno;
  is_layout_known = is_readable(&tensor->storage->device_type) && is_readable(&tensor->storage->data) &&
                    number(tensor->storage->data) == block && tensor->storage->device_type == kCudaType;
  errno = saved_errno;
}

template <class Make>
uintptr_t make_tensor(const Tensor** result, Sizes sizes, uint8_t type, const Make& make) {
  Shape& shape = next_shape;
  shape.is_wanted = sizes.count <= Shape::kMostDimensions && type < kTypes.size() && kTypes[type].second != 0;
  shape.block = 0;
  if (shape.is_wanted) {
    shape.type = type;
    shape.dimensions = static_cast<uint8_t>(sizes.count);
    for (size_t index = 0; index < sizes.count; ++index) shape.sizes[index] = sizes.first[index];
  }
  const uintptr_t returned = make();
  shape.is_wanted = false;
  if (shape.block != 0 && !is_layout_known.load(std::memory_order_relaxed)) [[unlikely]]
    check_layout(*result, shape.block);
  return returned;
}

// The first argument is where the tensor goes.
using Empty = uintptr_t(const Tensor**, Sizes, void*, uint64_t, uint8_t, uint16_t);
constexpr auto empty = [](const Entry& /*entry*/, Empty* real, const Tensor** result, Sizes sizes,
                          void* allocator, uint64_t keys, uint8_t type, uint16_t format) {
  return make_tensor(result, sizes, type, [&] { return real(result, sizes, allocator, keys, type, format); });
};

using EmptyStrided = uintptr_t(const Tensor**, Sizes, Sizes, void*, uint64_t, uint8_t);
constexpr auto empty_strided = [](const Entry& /*entry*/, EmptyStrided* real, const Tensor** result,
                                  Sizes sizes, Sizes strides, void* allocator, uint64_t keys, uint8_t type) {
  return make_tensor(result, sizes, type,
                     [&] { return real(result, sizes, strides, allocator, keys, type); });
};

}  // namespace

trace::StringId shape_of(const trace::Acquire& block) {
  Shape& shape = next_shape;
  if (!std::exchange(shape.is_wanted, false)) return 0;
  shape.block = block.address;
  uint64_t bytes = kTypes[shape.type].second;
  uint64_t hash = mix(shape.type, shape.dimensions);
  for (const int64_t size : std::span(shape.sizes).first(shape.dimensions)) {
    bytes *= size;
    hash = mix(hash, size);
  }
  if (bytes > block.bytes) return 0;
  if (block.failed()) return learn_shape(shape, Need::Usual);

  auto& known = per_process<KnownShapes>();
  constexpr uint64_t kIds = (uint64_t{1} << KnownShapes::kIdBits) - 1;
  std::atomic<uint64_t>& slot = known.entries[hash % known.entries.size()];
  if (const uint64_t entry = slot.load(std::memory_order_relaxed); (entry ^ hash) <= kIds) [[likely]]
    return entry & kIds;
  if (known.count >= KnownShapes::kMost) return 0;
  const trace::StringId id = learn_shape(shape, Need::Optional);
  if (id <= kIds) slot = (hash & ~kIds) | id;
  return id;
}

VRAMTRACE_HOOK_WITH(
    FlatThunks, kTorchCpu,
    _ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeESt8optionalINS1_12MemoryFormatEE,
    Empty, empty);
VRAMTRACE_HOOK_WITH(
    FlatThunks, kTorchCpu,
    _ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE,
    EmptyStrided, empty_strided);

}  // namespace vramtrace::interpose::pools::pytorch
