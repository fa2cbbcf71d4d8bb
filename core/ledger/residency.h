// Stands before the replay of a process whose driver backs memory in a second call, which can fail.
//
// By then the allocation would have made a peak, so events wait here until its fate is known. One that did
// not become resident goes on as what it was: addresses with no memory behind them.
#pragma once

#include <deque>
#include <unordered_map>
#include <variant>
#include <vector>

#include "core/trace/definitions.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

inline bool has_residency(const trace::Device& device) { return device.vendor == trace::Vendor::LevelZero; }

template <class First, class... Others>
std::variant<Others...> any_but_the_first(std::tuple<First, Others...>);

struct HeldEvent {
  trace::Ticks now = 0;
  uint32_t thread = 0;
  decltype(any_but_the_first(trace::EventRecords())) record;  // A Thread is not delivered.
};

template <class Sink>
class AwaitResidency {
 public:
  AwaitResidency(const trace::Definitions& definitions, Sink& sink,
                 const std::vector<HeldEvent>& earlier = {})
      : definitions_(definitions), sink_(sink) {
    for (const HeldEvent& event : earlier) {
      advance(event.now, event.thread);
      std::visit([this](const auto& record) { this->on(record); }, event.record);
    }
  }

  void advance(trace::Ticks now, uint32_t thread) {
    now_ = now;
    thread_ = thread;
  }

  template <class Record>
  void on(const Record& record) {
    Waiting& added = waiting_.emplace_back(Waiting{{now_, thread_, record}});
    look_at(added, std::get<Record>(added.record));
    while (!waiting_.empty() && (!waiting_.front().undecided || waiting_.size() > kMostWaiting)) pass_on();
  }

  // Passes on all but the last few events, and returns those.
  std::vector<HeldEvent> finish(size_t most_held = 0) && {
    while (waiting_.size() > most_held) pass_on();
    return {waiting_.begin(), waiting_.end()};
  }

 private:
  // Most programs that call the driver themselves never make the second call.
  static constexpr size_t kMostWaiting = 65536;

  struct Waiting : HeldEvent {
    bool undecided = false;
  };

  void look_at(Waiting& event, const trace::Acquire& call) {
    if (call.failed() || call.space != trace::Space::Address || call.memory != trace::Memory::Device ||
        !has_residency(definitions_.devices[call.device]))
      return;
    decide(call.address);
    event.undecided = true;
    undecided_[call.address] = &event;
  }

  void look_at(Waiting& /*event*/, const trace::Release& call) {
    if (!call.failed() && call.space == trace::Space::Address) decide(call.address);
  }

  void look_at(Waiting& /*event*/, trace::Operation& call) {
    if (call.action != trace::Action::MakeResident) return;
    trace::Acquire* const allocation = decide(call.subject);
    if (allocation == nullptr || !call.lacked_memory() || allocation->device != call.device) return;
    allocation->memory = trace::Memory::Reserved;
    call.bytes = allocation->bytes;
  }

  void look_at(Waiting& /*event*/, const auto& /*other*/) {}

  trace::Acquire* decide(uint64_t address) {
    const auto entry = undecided_.extract(address);
    if (!entry) return nullptr;
    entry.mapped()->undecided = false;
    return &std::get<trace::Acquire>(entry.mapped()->record);
  }

  void pass_on() {
    const Waiting& event = waiting_.front();
    if (event.undecided) decide(std::get<trace::Acquire>(event.record).address);
    sink_.advance(event.now, event.thread);
    std::visit([this](const auto& record) { sink_.on(record); }, event.record);
    waiting_.pop_front();
  }

  const trace::Definitions& definitions_;
  Sink& sink_;
  trace::Ticks now_ = 0;
  uint32_t thread_ = 0;
  std::deque<Waiting> waiting_;
  std::unordered_map<uint64_t, Waiting*> undecided_;
};

}  // namespace vramtrace::ledger
