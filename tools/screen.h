// The terminal as a whole screen with single keys. It is put back however the program ends or is suspended,
// short of SIGKILL.
#pragma once

#include <termios.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <string_view>

namespace vramtrace::tools {

struct TerminalSize {
  size_t rows = 24;
  size_t columns = 80;
};
TerminalSize terminal_size(int descriptor);

class Screen {
 public:
  enum class Event : uint8_t { Timeout, Redraw, Up, Down, Quit };

  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Lines and columns that do not fit are cut.
  static void draw(std::string_view frame);
  Event wait(double seconds);

 private:
  void enter();
  static Event read_key();

  std::optional<termios> keyboard_;  // As it was. Empty if the input is not a terminal.
  sigset_t outside_mask_{};
};

}  // namespace vramtrace::tools
