// Gives libFuzzer a fuzzer's seeds and its own mutations.
#include <filesystem>
#include <fstream>

#include "tests/fuzz/fuzzer.h"

// libFuzzer takes its seeds from files, so they are written into the corpus, which is the first argument.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  if (*count < 2 || !std::filesystem::is_directory((*arguments)[1])) return 0;
  const std::filesystem::path corpus = (*arguments)[1];
  for (int number = 0; const std::string& seed : vramtrace::fuzz::seeds())
    std::ofstream(corpus / ("seed-" + std::to_string(++number)), std::ios::binary) << seed;
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  return vramtrace::fuzz::with_other_values({data, data + size}, seed)
      .copy(reinterpret_cast<char*>(data), most);
}
