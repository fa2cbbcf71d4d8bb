#pragma once

#include <stdexcept>

namespace vramtrace {

// A fault in what the user gave us. The command prints its one line and exits with 2.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace vramtrace
