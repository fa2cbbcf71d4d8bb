#include "core/ledger/patterns/floors.h"

namespace vramtrace::ledger {

void Floors::close(Ticks now) {
  for (Book& book : books_) {
    std::vector<int64_t>& floors = current_.floors.emplace_back(book.holders().size());
    for (HolderId id = 0; id < floors.size(); ++id)
      floors[id] = std::exchange(book.holder(id).floor, book.holder(id).live.bytes);
  }
  if (stretches_.empty()) current_.began = now;
  stretches_.push_back(std::exchange(current_, {.began = now}));
  allocations_ = 0;
  if (stretches_.size() < kMostStretches) return;

  std::vector<Stretch> halved;
  for (size_t index = 0; index < kMostStretches; index += 2) {
    Stretch& merged = halved.emplace_back(std::move(stretches_[index]));
    const Stretch& next = stretches_[index + 1];
    merged.has_other_work |= next.has_other_work;
    for (size_t device = 0; device < books_.size(); ++device) {
      for (HolderId id = 0; id < merged.floors[device].size(); ++id) {
        merged.floors[device][id] = std::min(merged.floors[device][id], next.floor(device, id));
      }
    }
  }
  stretches_ = std::move(halved);
  length_ *= 2;
}

}  // namespace vramtrace::ledger
