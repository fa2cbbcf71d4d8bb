// Rule 2: a lookup gives what it would have given, or a wrapper of exactly that.
#include "tests/drivers/cuda/extras.h"
#include "tests/programs/rules/unlinked.h"

namespace {

void expect_missing(void* scope, const char* name) {
  EXPECT(dlsym(scope, name) == nullptr);
  const char* error = dlerror();
  EXPECT(error != nullptr && std::strstr(error, name) != nullptr);
}

void no_driver() {
  for (void* scope : {RTLD_DEFAULT, RTLD_NEXT, dlopen(nullptr, RTLD_NOW)})
    expect_missing(scope, "cuMemAlloc_v2");
}

void driver_out_of_scope() {
  open_and_start_driver();
  expect_missing(load("libm.so.6"), "cuMemAlloc_v2");
  no_driver();
}

void old_driver() {
  void* driver = open_and_start_driver();
  expect_missing(driver, "cuMemAllocAsync");
  expect_missing(driver, "cuGetProcAddress_v2");
  allocate_through(dlsym(driver, "cuMemAlloc_v2"));
}

void* ask(const char* name, int version, CUdriverProcAddressQueryResult expected) {
  void* function = nullptr;
  CUdriverProcAddressQueryResult status{};
  CHECK(FIND(open_and_start_driver(), cuGetProcAddress_v2)(name, &function, version, 0, &status));
  EXPECT(status == expected);
  return function;
}

// The test makes cuMemCreate absent.
void refused_by_the_driver() {
  EXPECT(ask("cuMemCreate", 12000, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND) == nullptr);
  EXPECT(ask("cuMemAllocAsync", 11000, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT) == nullptr);
}

void future_variant() {
  void* function = ask("cuMemAlloc", sim::kFutureVersion, CU_GET_PROC_ADDRESS_SUCCESS);
  CUdeviceptr address = 0;
  CHECK(reinterpret_cast<decltype(&cuMemAlloc_v9)>(function)(kMiB, 0, &address));
  EXPECT(address != 0);
}

// Only this program's RUNPATH leads to the library.
void runpath() { allocate_in_extension(RTLD_LOCAL); }

}  // namespace

int main(int, char** arguments) {
  return play(arguments, {SCENARIO(no_driver), SCENARIO(driver_out_of_scope), SCENARIO(old_driver),
                          SCENARIO(refused_by_the_driver), SCENARIO(future_variant), SCENARIO(runpath)});
}
