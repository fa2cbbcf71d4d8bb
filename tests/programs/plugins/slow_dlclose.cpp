// A preload that holds a thread up just after its library has gone, as the scheduler may.
#include <dlfcn.h>
#include <unistd.h>

extern "C" int dlclose(void* library) noexcept {
  const int result = reinterpret_cast<decltype(&dlclose)>(dlsym(RTLD_NEXT, "dlclose"))(library);
  usleep(10'000);
  return result;
}
