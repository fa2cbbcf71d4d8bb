#include "tests/drivers/common/faults.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <thread>

#include "tests/drivers/common/global.h"
#include "tests/drivers/common/settings.h"

namespace sim {
namespace {

bool matches(std::string_view pattern, std::string_view name) {
  return pattern == name || pattern == base_name(name);
}

// One entry of SIM_DELAY or SIM_FAIL, such as "cuMemAlloc:nth=3:ms=200".
struct Rule {
  explicit Rule(const std::string& text) {
    const std::vector<std::string> fields = split(text, ':');
    if (fields.size() < 2) reject_setting(text);
    call = fields.front();
    for (size_t i = 1; i < fields.size(); ++i) set(fields[i]);
  }

  void set(const std::string& field) {
    const auto value = [&] { return parse_number(field.substr(field.find('=') + 1)); };
    if (field == "hang") {
      hangs = true;
    } else if (field.starts_with("nth=")) {
      nth = value();
    } else if (field.starts_with("min=")) {
      min_bytes = value();
    } else if (field.starts_with("ms=")) {
      delay = std::chrono::milliseconds(value());
    } else if (field.starts_with("code=")) {
      code = static_cast<int>(value());
    } else {
      reject_setting(field);
    }
  }

  bool fires(std::string_view name, uint64_t bytes) {
    return matches(call, name) && bytes >= min_bytes && (nth == 0 || ++seen == nth);
  }

  std::string call;
  uint64_t nth = 0;
  uint64_t min_bytes = 0;
  std::chrono::milliseconds delay{0};
  bool hangs = false;
  int code = 0;
  std::atomic<uint64_t> seen = 0;
};

struct Faults {
  Faults() {
    for (const char* variable : {"SIM_DELAY", "SIM_FAIL"}) {
      for (const std::string& text : list_setting(variable)) rules.emplace_back(text);
    }
  }

  std::list<Rule> rules;
  std::vector<std::string> absent = list_setting("SIM_ABSENT");
  const char* log = std::getenv("SIM_LOG");
};

void append_to_log(const char* path, const char* name) {
  const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  if (file < 0) reject_setting(path);
  dprintf(file, "%s\n", name);
  close(file);
}

[[noreturn]] void hang(const char* name) {
  dprintf(STDERR_FILENO, "sim: hanging in %s\n", name);
  while (true) pause();
}

}  // namespace

std::string_view base_name(std::string_view name) { return name.substr(0, name.find('_')); }

bool is_absent(std::string_view name) {
  const auto& absent = global<Faults>().absent;
  return std::any_of(absent.begin(), absent.end(), [&](const auto& entry) { return matches(entry, name); });
}

int inject_faults(const char* name, uint64_t bytes, int not_supported_code) {
  auto& all = global<Faults>();
  if (all.log != nullptr) append_to_log(all.log, name);
  if (!all.absent.empty() && is_absent(name)) return not_supported_code;
  int code = 0;
  for (Rule& rule : all.rules) {
    if (!rule.fires(name, bytes)) continue;
    if (rule.hangs) hang(name);
    std::this_thread::sleep_for(rule.delay);
    if (rule.code != 0) code = rule.code;
  }
  return code;
}

}  // namespace sim
