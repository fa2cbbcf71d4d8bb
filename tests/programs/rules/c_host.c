// Rule 7: a C program, like Python, has no C++ runtime until it loads a plugin, whose exceptions must then
// work.
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  const char* const runtime[] = {"_Unwind_RaiseException", "__cxa_throw", "_Znwm"};
  for (size_t i = 0; i < sizeof runtime / sizeof *runtime; ++i) {
    if (dlsym(dlopen(NULL, RTLD_NOW), runtime[i]) != NULL) printf("%s is visible\n", runtime[i]);
  }
  void* extension = dlopen("libextension.so", RTLD_NOW);
  if (extension == NULL) return 1;
  int (*throw_and_catch)(void) = dlsym(extension, "extension_throw_and_catch");
  printf("caught %d\n", throw_and_catch());
  return 0;
}
