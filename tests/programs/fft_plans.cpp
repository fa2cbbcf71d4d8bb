#include <cufftXt.h>

#include "tests/programs/support.h"

namespace {

// Leaves it to cuFFT to start the driver and make a context.
void sweep() {
  for (const int n : {383, 384, 385, 386, 386}) {
    cufftHandle plan = 0;
    CHECK(cufftPlan3d(&plan, 120, n, n, CUFFT_R2C));  // site: sweep
    CHECK(cufftDestroy(plan));
  }
}

cufftHandle empty_plan() {
  cufftHandle plan = 0;
  CHECK(cufftCreate(&plan));
  return plan;
}

// 131 is a large prime, so each of these has a work area.
void every_planner() {
  cufftHandle plan = 0;
  size_t work = 0;
  int shape[] = {131, 4};
  long long long_shape[] = {131, 8};
  CHECK(cufftPlan1d(&plan, 131, CUFFT_C2C, 2));
  CHECK(cufftPlan2d(&plan, 131, 2, CUFFT_R2C));
  CHECK(cufftPlan3d(&plan, 131, 2, 4, CUFFT_C2R));
  CHECK(cufftPlanMany(&plan, 2, shape, nullptr, 1, 0, nullptr, 1, 0, CUFFT_Z2Z, 3));
  CHECK(cufftMakePlan1d(empty_plan(), 131, CUFFT_D2Z, 4, &work));
  CHECK(cufftMakePlan2d(empty_plan(), 131, 6, CUFFT_Z2D, &work));
  CHECK(cufftMakePlan3d(empty_plan(), 131, 6, 2, CUFFT_C2C, &work));
  CHECK(cufftMakePlanMany(empty_plan(), 2, shape, nullptr, 1, 0, nullptr, 1, 0, CUFFT_R2C, 5, &work));
  CHECK(cufftMakePlanMany64(empty_plan(), 2, long_shape, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 6, &work));
  CHECK(cufftXtMakePlanMany(empty_plan(), 2, long_shape, nullptr, 1, 0, CUDA_R_32F, nullptr, 1, 0, CUDA_C_32F,
                            7, &work, CUDA_C_32F));
}

void own_work_area() {
  const cufftHandle plan = empty_plan();
  size_t work = 0;
  CHECK(cufftSetAutoAllocation(plan, 0));
  CHECK(cufftMakePlan3d(plan, 120, 383, 383, CUFFT_R2C, &work));
  CHECK(cufftSetWorkArea(plan, reinterpret_cast<void*>(allocate(work))));
  CHECK(cufftDestroy(plan));
}

// The test chooses the card, and so whether this fits.
void one_large_plan() {
  cufftHandle plan = 0;
  if (cufftPlan3d(&plan, 120, 383, 383, CUFFT_R2C) != CUFFT_SUCCESS) std::exit(1);  // site: large plan
}

}  // namespace

int main(int, char** arguments) {
  return play(arguments,
              {SCENARIO(sweep), SCENARIO(every_planner), SCENARIO(own_work_area), SCENARIO(one_large_plan)});
}
