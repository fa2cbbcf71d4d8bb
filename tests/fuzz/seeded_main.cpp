// Stands in for libFuzzer, with the same inputs on every run: the kept cases, the seeds, and mutations of
// both.
//
//   fuzz_NAME MUTATIONS [CASE...]
#include <fstream>
#include <iterator>
#include <random>

#include "tests/fuzz/fuzzer.h"

namespace {

void mutate(std::string& input, const std::string& other, std::mt19937_64& random) {
  const size_t at = random() % (input.size() + 1);
  const size_t length = 1 + random() % 12;
  const auto byte = static_cast<char>(random());
  switch (random() % 6) {
    case 0: input.erase(at, length); break;
    case 1: input.insert(at, other.substr(random() % (other.size() + 1), length * length)); break;
    // In a trace, this is the largest number.
    case 2: input.replace(at, 1, std::string(1, '\0') + std::string(8, '\xff')); break;
    case 3: input.insert(at, length, at < input.size() ? input[at] : byte); break;
    default: input.replace(at, 1, 1, byte);
  }
}

// The name is out before a crash can be.
void run(const std::string& name, const std::string& input) {
  std::fprintf(stderr, "%s\n", name.c_str());
  LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
}

}  // namespace

int main(int count, char** arguments) {
  using vramtrace::fuzz::expect;
  expect(count > 1, "the number of mutations is given");
  std::vector<std::string> inputs = vramtrace::fuzz::seeds();
  for (size_t index = 0; index < inputs.size(); ++index) run("seed " + std::to_string(index), inputs[index]);
  for (int index = 2; index < count; ++index) {
    std::ifstream file(arguments[index], std::ios::binary);
    expect(file.good(), "each case can be read");
    run(arguments[index],
        inputs.emplace_back(std::istreambuf_iterator(file), std::istreambuf_iterator<char>()));
  }
  for (int turn = 0, turns = std::stoi(arguments[1]); turn < turns; ++turn) {
    std::mt19937_64 random(turn);
    std::string input = inputs[random() % inputs.size()];
    if (turn % 2 == 0) input = vramtrace::fuzz::with_other_values(input, random());
    if (turn % 4 != 0) mutate(input, inputs[random() % inputs.size()], random);
    run("mutation " + std::to_string(turn), input);
  }
  return 0;
}
