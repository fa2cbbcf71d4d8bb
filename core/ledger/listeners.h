// What the ledger tells its listeners. A listener is any object with an `on` for some of these.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "core/ledger/account.h"

namespace vramtrace::ledger {

struct Allocation {
  enum class Rounded : uint8_t { No, ToPages, AsAnArray };
  friend constexpr Rounded last_value(Rounded /*any*/) { return Rounded::AsAnArray; }

  int64_t bytes = 0;
  HolderId holder = 0;
  uint16_t device = 0;
  Rounded rounded = Rounded::No;
  int64_t slack = 0;

  VRAMTRACE_MEMBERS(bytes, holder, device, rounded, slack)

  Tally tally() const { return {bytes, 1, slack}; }
  int64_t asked_for() const { return bytes - slack; }
};

// These three come just before the accounts change, once for each change, whatever call brought it about.
// They concern only what the process allocated, and so not unused cache or imported memory.

struct Taking {
  const trace::Acquire& call;
  Allocation allocation;
  const Holder& holder;
};

struct GivingBack {
  Allocation allocation;
  const Holder& holder;
  uint64_t address;
};

// A live allocation becomes a segment, gets a role, or loses or regains its memory.
struct Moving {
  Allocation allocation;
  const Holder& from;
  const Holder& to;
  HolderId to_id;
  uint64_t address;
};

// These two, and the other records of the trace, come when the accounts have taken them in. There is no
// allocation where the call failed, or concerned no memory that counts.

struct Acquired {
  const trace::Acquire& call;
  std::optional<Allocation> allocation;
  bool is_own_refusal = false;  // A pool failed, and did not just pass on the failure of what it runs on.
};

struct Released {
  const trace::Release& call;
  std::optional<Allocation> allocation;
};

// The events that follow are this thread's.
struct ThreadSwitch {
  uint32_t thread;
};

// The next event lies at or after a time that was given to `Ledger::set_alarm`. That clears every alarm.
struct Alarm {
  Ticks now;
};

// True of the events that stand for one record each, and come when the accounts have taken it in.
template <class Event>
concept AfterRecord = std::is_same_v<Event, Acquired> || std::is_same_v<Event, Released> || requires {
  Event::fields;
};

template <class... Events>
class Channels {
 public:
  template <class Listener>
  void subscribe(Listener& listener) {
    (subscribe_to<Events>(listener), ...);
  }

  template <class Event>
  [[gnu::always_inline]] void tell(const Event& event) const {
    for (const auto& [listener, deliver] : std::get<std::vector<Slot<Event>>>(slots_))
      deliver(listener, event);
  }

 private:
  template <class Event>
  struct Slot {
    void* listener;
    void (*deliver)(void* listener, const Event& event);
  };

  template <class Event, class Listener>
  void subscribe_to(Listener& listener) {
    if constexpr (requires(const Event& event) { listener.on(event); }) {
      std::get<std::vector<Slot<Event>>>(slots_).push_back(
          {&listener, [](void* self, const Event& event) { static_cast<Listener*>(self)->on(event); }});
    }
  }

  std::tuple<std::vector<Slot<Events>>...> slots_;
};

using Listeners =
    Channels<Taking, GivingBack, Moving, Acquired, Released, ThreadSwitch, Alarm, trace::Map, trace::Unmap,
             trace::Operation, trace::FftPlan, trace::Reading, trace::Reserve, trace::HostReading,
             trace::Neighbour, trace::Phase, trace::ManagedUse, trace::SetRole>;

}  // namespace vramtrace::ledger
