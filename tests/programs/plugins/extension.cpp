// Stands for a Python extension: it is linked with -lcuda and loaded locally, so its host cannot see the
// driver.
#include "tests/programs/support.h"

extern "C" {

void extension_allocate() {
  start_cuda();
  allocate(kMiB);
}

void extension_allocate_on_another_thread() { on_threads(1, extension_allocate); }

// Neither scope holds the driver or this library when seen from anywhere else.
void* extension_look_up(void* scope, const char* name) { return dlsym(scope, name); }

int extension_throw_and_catch() {
  try {
    extension_allocate();
    throw 7;
  } catch (int thrown) {
    return thrown;
  }
}

// One name starts with a hooked name, and a hooked name starts with the other.
int cuMemAlloc_v2_calls() { return 11; }
int cuMemAll() { return 12; }
}
