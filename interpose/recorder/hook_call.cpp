#include "interpose/recorder/hook_call.h"

#include "interpose/base/contain.h"

namespace vramtrace::interpose {

trace::StringId intern_text(std::string_view text) noexcept {
  trace::StringId id = 0;
  contain([&] { id = recorder().intern(text, Need::Essential); });
  return id;
}

}  // namespace vramtrace::interpose
