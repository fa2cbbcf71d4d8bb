// Sorts pairs of integers. Each sort takes a hidden temporary that is larger than either array.
// Usage: thrust_sort [PAIRS [SORTS]]
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

int main(int argc, char** argv) {
  const size_t pairs = argc > 1 ? std::atol(argv[1]) : 4'000'000;
  const int sorts = argc > 2 ? std::atoi(argv[2]) : 3;

  std::minstd_rand random;
  std::vector<int> host(pairs);
  thrust::device_vector<int> keys(pairs);
  thrust::device_vector<int> values(pairs);
  for (int sort = 0; sort < sorts; ++sort) {
    for (int& key : host) key = static_cast<int>(random());
    thrust::copy(host.begin(), host.end(), keys.begin());
    thrust::sequence(values.begin(), values.end());
    thrust::sort_by_key(keys.begin(), keys.end(), values.begin());

    thrust::copy(values.begin(), values.end(), host.begin());
    uint64_t checksum = 0;
    for (int value : host) checksum = checksum * 31 + value;
    std::printf("sort %d: checksum %lx\n", sort, checksum);
  }
}
