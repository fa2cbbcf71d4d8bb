// The worker's side of the protocol that workers.py describes.
#pragma once

#include <unistd.h>

#include <chrono>
#include <iostream>
#include <string>

#include "../gpu/programs/driver.h"

template <class Work>
double nanoseconds_for(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

template <class Batch>
void serve(CUdevice device, Batch time_batch) {
  char name[256] = {};
  CHECK(cuDeviceGetName(name, sizeof name, device));
  std::cout << getpid() << ' ' << name << std::endl;
  for (std::string request; std::getline(std::cin, request);) std::cout << time_batch(request) << std::endl;
}
