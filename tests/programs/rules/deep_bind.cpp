// Rule 11: a plugin that binds to its own dependencies first, and so past every preload.
#include "tests/programs/rules/unlinked.h"

int main() {
  allocate_in_extension(RTLD_DEEPBIND);
  return 0;
}
