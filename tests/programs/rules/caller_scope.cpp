// Rule 1: dlsym searches the scope of its caller, and only whole names are hooked.
#include "tests/programs/rules/unlinked.h"

namespace {

void* look_up_from_extension(void* scope, const char* name) {
  return find<void*(void*, const char*)>(load("libextension.so"), "extension_look_up")(scope, name);
}

void unhooked_names() {
  EXPECT(look_up_from_extension(RTLD_DEFAULT, "extension_allocate") != nullptr);
  EXPECT(look_up_from_extension(RTLD_NEXT, "extension_allocate") == nullptr);
  EXPECT(look_up_from_extension(RTLD_NEXT, "cuGetErrorName") != nullptr);
  EXPECT(dlsym(RTLD_DEFAULT, "extension_allocate") == nullptr);
}

void hooked_names() {
  open_and_start_driver();
  for (void* scope : {RTLD_DEFAULT, RTLD_NEXT})
    allocate_through(look_up_from_extension(scope, "cuMemAlloc_v2"));
}

void similar_names() {
  void* extension = load("libextension.so");
  EXPECT(find<int()>(extension, "cuMemAlloc_v2_calls")() == 11);
  EXPECT(find<int()>(extension, "cuMemAll")() == 12);
}

}  // namespace

int main(int, char** arguments) {
  return play(arguments, {SCENARIO(unhooked_names), SCENARIO(hooked_names), SCENARIO(similar_names)});
}
