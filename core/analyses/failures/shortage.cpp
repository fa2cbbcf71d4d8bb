#include "core/analyses/failures/shortage.h"

#include "core/analyses/pools.h"

namespace vramtrace::analyses {
namespace {

// The driver keeps a little for itself, and rounds up.
constexpr int64_t kDeviceSlack = 64 * kMiB;
constexpr int64_t kHostSlack = 64 * kMiB;

std::optional<Shortage> host_shortage(const trace::HostReading& host, int64_t needed) {
  if (host.cgroup_limit != 0 &&
      bounded(host.cgroup_limit) - bounded(host.cgroup_used) < needed + kHostSlack) {
    return Shortage{Resource::Cgroup,
                    fmt::format("The cgroup's memory ran out, not the GPU's: {} of its {} limit was in use.",
                                format_bytes(host.cgroup_used), format_bytes(host.cgroup_limit)),
                    "Raise the host memory limit of the container or the job (--memory, --mem)."};
  }
  if (host.total != 0 && bounded(host.available) < needed + kHostSlack) {
    return Shortage{Resource::HostMemory,
                    fmt::format("Host memory ran out, not the GPU's: {} of {} was available.",
                                format_bytes(host.available), format_bytes(host.total)),
                    "Give the machine more RAM, or use less of it."};
  }
  return std::nullopt;
}

// The pool asked for no more memory, so a limit of its own was the cause, unless the card had no room either.
Shortage pool_shortage(const TracedProcess& process, const Failure& failure, int64_t free) {
  const trace::DeviceId device = failure.call.device;
  const std::string name = process.pool_name(failure.capped_pool);
  const PoolLevels levels =
      levels_of_pool(failure.capped_pool, process.accounts()[device], failure.snapshot.holdings);
  const int64_t needed = std::max(levels.used + bounded(failure.call.bytes), levels.reserved);
  const int64_t room = levels.reserved + free - kDeviceSlack;
  const std::string held = fmt::format("{} held {}, with {} in use, and asked the driver for no more", name,
                                       format_bytes(levels.reserved), format_bytes(levels.used));
  if (needed >= room) {
    return {Resource::Device,
            fmt::format(
                "{}. Raising its limit would not have helped: it needed {}, and the card had room for {}.",
                held, format_bytes(needed), format_bytes(levels.reserved + free))};
  }
  const auto part_of_card = [&](int64_t bytes) {
    return fmt::format("{} ({} of the card)", format_bytes(bytes),
                       format_percent(share(bytes, process.capacity(device))));
  };
  return {
      Resource::PoolCap,
      fmt::format("{}'s own limit ran out, not the card's memory. {}, though {} was free.", name, held,
                  format_bytes(free)),
      fmt::format("{} It needs more than {}, and there is room for {}.",
                  process.pool(failure.capped_pool).cap_advice, part_of_card(needed), part_of_card(room))};
}

}  // namespace

int64_t free_at(const TracedProcess& process, const Failure& failure) {
  const int64_t by_ledger =
      std::max<int64_t>(process.capacity(failure.call.device) - failure.snapshot.levels.footprint(), 0);
  if (!failure.evidence.free) return by_ledger;
  return std::min(bounded(*failure.evidence.free), process.size_limit() ? by_ledger : INT64_MAX);
}

Shortage find_shortage(const TracedProcess& process, const Failure& failure, int64_t device_bytes,
                       int64_t host_bytes) {
  const int64_t free = free_at(process, failure);
  const std::string capacity = format_bytes(process.capacity(failure.call.device));
  if (failure.refused) {
    return {Resource::Limit,
            fmt::format("vramtrace refused it, under --limit {}: {} was left.",
                        process.setting("VRAMTRACE_LIMIT").value_or(""), format_bytes(free))};
  }
  if (failure.capped_pool != 0 && failure.call.device != 0) return pool_shortage(process, failure, free);
  if (failure.call.device != 0 && device_bytes != 0 && free < device_bytes + kDeviceSlack) {
    return {Resource::Device,
            fmt::format("The device ran out: {} of {} was free{}.", format_bytes(free), capacity,
                        failure.evidence.free ? "" : ", going by this process's own allocations")};
  }
  if (const std::optional<trace::HostReading>& host = failure.evidence.host) {
    if (const std::optional<Shortage> shortage = host_shortage(*host, host_bytes)) return *shortage;
    // The driver reserves far more addresses than it uses, so with the rest ruled out, a limit is the cause.
    if (host->address_space_limit != 0) {
      return {Resource::AddressSpace,
              fmt::format("Address space ran out, not the GPU: the process is limited to {} (ulimit -v) and "
                          "had {} of it.",
                          format_bytes(host->address_space_limit), format_bytes(host->address_space)),
              "Remove the limit with `ulimit -v unlimited`, and limit resident memory with a cgroup instead: "
              "the driver reserves many GiB of addresses that it never backs."};
    }
  }
  if (failure.call.device == 0 || device_bytes == 0)
    return {Resource::Unknown, "The trace does not show which resource ran out."};
  return {Resource::Unknown,
          fmt::format("The driver refused it although {} of {} was free.", format_bytes(free), capacity)};
}

}  // namespace vramtrace::analyses
