// Declares every versioned name of cuda.h. support.h then needs the usual names of the few calls that it
// makes.
#pragma once

#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>

#define cuMemAlloc cuMemAlloc_v2
#define cuMemFree cuMemFree_v2
#include "tests/programs/support.h"
#undef cuMemAlloc
#undef cuMemFree
