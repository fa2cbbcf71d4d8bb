#include "tools/screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <string>

namespace vramtrace::tools {
namespace {

// The alternate screen, no cursor and no wrapping; and back.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
constexpr std::array kWakingSignals{SIGWINCH, SIGTSTP};

const termios* keyboard_to_restore = nullptr;
volatile std::sig_atomic_t must_suspend = 0;

void put(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
    if (written <= 0) return;
    text.remove_prefix(written);
  }
}

void restore_terminal() {
  put(kLeave);
  if (keyboard_to_restore != nullptr) tcsetattr(STDIN_FILENO, TCSANOW, keyboard_to_restore);
}

// At once, since the first replay of a long trace takes a while.
void end_by(int signal) {
  restore_terminal();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void wake_for(int signal) {
  if (signal == SIGTSTP) must_suspend = 1;
}

}  // namespace

TerminalSize terminal_size(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0) return {};
  return {size.ws_row, size.ws_col};
}

Screen::Screen() {
  if (termios settings{}; tcgetattr(STDIN_FILENO, &settings) == 0) keyboard_ = settings;
  keyboard_to_restore = keyboard_ ? &*keyboard_ : nullptr;
  // These get through only during `wait`, so none is missed just before it.
  sigset_t waking;
  sigemptyset(&waking);
  for (const int signal : kWakingSignals) {
    sigaddset(&waking, signal);
    std::signal(signal, wake_for);
  }
  pthread_sigmask(SIG_BLOCK, &waking, &outside_mask_);
  for (const int signal : kEndingSignals) std::signal(signal, end_by);
  enter();
}

Screen::~Screen() {
  restore_terminal();
  for (const int signal : kEndingSignals) std::signal(signal, SIG_DFL);
  for (const int signal : kWakingSignals) std::signal(signal, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &outside_mask_, nullptr);
  keyboard_to_restore = nullptr;
}

void Screen::enter() {
  if (keyboard_) {
    termios single_keys = *keyboard_;
    single_keys.c_lflag &= ~(ICANON | ECHO);
    single_keys.c_cc[VMIN] = 1;
    single_keys.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &single_keys);
  }
  put(kEnter);
}

void Screen::draw(std::string_view frame) {
  // Each line is cleared on its own, since clearing the screen flickers.
  std::string text = "\x1b[H";
  const size_t rows = terminal_size(STDOUT_FILENO).rows;
  for (size_t row = 0; row < rows; ++row) {
    const std::string_view line = frame.substr(0, frame.find('\n'));
    text.append(row == 0 ? "" : "\r\n").append("\x1b[K").append(line);
    frame.remove_prefix(std::min(line.size() + 1, frame.size()));
  }
  put(text);
}

Screen::Event Screen::wait(double seconds) {
  pollfd input{keyboard_ ? STDIN_FILENO : -1, POLLIN, 0};
  double whole = 0;
  const double fraction = std::modf(std::max(seconds, 0.0), &whole);
  const timespec timeout{static_cast<time_t>(whole), static_cast<long>(fraction * 1e9)};
  const int ready = ppoll(&input, 1, &timeout, &outside_mask_);
  if (ready > 0) return read_key();
  if (must_suspend != 0) {
    must_suspend = 0;
    restore_terminal();
    std::raise(SIGSTOP);
    enter();
  }
  return ready == 0 ? Event::Timeout : Event::Redraw;
}

Screen::Event Screen::read_key() {
  char key = 0;
  if (read(STDIN_FILENO, &key, 1) <= 0) return Event::Quit;  // The terminal has gone.
  switch (key) {
    case 'q': return Event::Quit;
    // An arrow's sequence ends in a letter.
    case 'k':
    case 'A': return Event::Up;
    case 'j':
    case 'B': return Event::Down;
    default: return Event::Redraw;
  }
}

}  // namespace vramtrace::tools
