#include "core/platforms/library_table.h"

#include "core/platforms/cuda_runtime_names.h"

namespace vramtrace::platforms {
namespace {

using enum Match;

// Modules come before paths, because packages bundle other owners' libraries. Wheels rename them to
// libNAME-HASH.so, hence [.-].
constexpr LibraryEntry kTable[] = {
    {Module, "", "libvramtrace.so*", Code::Tracer},
    {Module, "", "libcuda.so* libcudart[.-]*"},
    {Module, "cuFFT", "libcufft[.-]* libcufftw[.-]* libcufftMp[.-]*"},
    {Module, "cuBLAS", "libcublas[.-]* libcublasLt[.-]* libnvblas[.-]*"},
    {Module, "cuDNN", "libcudnn[._-]*"},
    {Module, "NCCL", "libnccl[.-]*"},
    {Module, "cuSOLVER", "libcusolver[.-]* libcusolverMg[.-]*"},
    {Module, "cuSPARSE", "libcusparse[.-]* libcusparseLt[.-]*"},
    {Module, "cuRAND", "libcurand[.-]*"},
    {Module, "PyTorch", "libc10.so* libc10_* libtorch.so* libtorch_c[pu]* libtorch_python.so* libtorch_xpu*"},
    {Module, "XLA", "xla_cuda_plugin.so xla_extension.so libjax_common.so"},
    {Module, "TensorFlow", "libtensorflow[._]* _pywrap_tensorflow_internal.so"},
    {Module, "RMM", "librmm[.-]*"},
    {Module, "ggml", "libggml[.-]*"},
    {Module, "Triton", "libtriton.so __triton_launcher.*"},
    {Module, "SYCL", "libsycl[.-]* libur_* libpi_* libumf.so*"},
    {Module, "", "python python[23] python3.[0-9] python3.[0-9][0-9] python3.[0-9]*[dt] libpython3*",
     Code::Interpreter},
    {Module, "",
     "ld-linux* ld-2.* linux-vdso* libc.so* libc-2.* libdl[.-]* libpthread[.-]* librt[.-]* libm.so* "
     "libstdc++* "
     "libc++* libgcc_s* libgomp[.-]* libomp[.-]* libiomp5* libtbb* libgfortran[.-]* libffi[.-]* _ctypes.* "
     "lib[atl]san.so* libubsan.so* libmpi[._-]* libmpich* libopen-pal* libuc[mpst].so* libuct_* libze_* "
     "libnvidia-* libnvrtc* libnvJitLink* libcupti* libnvToolsExt* libToolsInjection*"},

    {Path, "PyTorch",
     "*-packages/torch/* */pytorch/torch/* */libtorch/include/* */torchinductor_*/* <eval_with_key>*"},
    {Path, "CuPy", "*-packages/cupy/* *-packages/cupyx/* *-packages/cupy_backends/*"},
    {Path, "XLA",
     "*-packages/jax/* *-packages/jaxlib/* *-packages/jax_plugins/* *-packages/jax_cuda*_plugin/*"},
    {Path, "TensorFlow", "*-packages/tensorflow/*"},
    {Path, "RMM", "*-packages/rmm/* */include/rmm/*"},
    {Path, "Numba", "*-packages/numba/* *-packages/numba_cuda/*"},
    {Path, "Triton", "*-packages/triton/* */.triton/cache/*"},
    {Path, "Thrust", "*/include/thrust/* */include/cub/* */include/cccl/*"},
    {Path, "SYCL", "*/include/sycl/*"},
    {Path, "", "*/site-packages/* */dist-packages/*", Code::Package},
    {Path, "", "*/lib/python3.*/* */lib64/python3.*/* <frozen*"},
    {Path, "", "/lib/* /lib64/* /usr/lib/* /usr/lib64/* /usr/include/* */include/c++/*"},
    {Path, "", "/usr/local/cuda*/include/* */cuda_runtime.h */include/crt/* *.cudafe1.stub.c"},

    {Function, "Thrust", "thrust::* cub::* cuda::*"},
    {Function, "PyTorch", "at::* c10::* c10d::* torch::*"},
    {Function, "XLA", "xla::* stream_executor::*"},
    {Function, "RMM", "rmm::*"},
    {Function, "ggml", "ggml_*"},
    {Function, "SYCL", "sycl::* cl::sycl::*"},
    {Function, "cuFFT",
     "cufftPlan[123]d cufftPlanMany cufftMakePlan[123]d cufftMakePlanMany* cufftCreate cufftDestroy "
     "cufftExec[CRZD]2[CRZD] cufftXt* libcufft_static_*",
     Code::LinkedIn},
    {Function, "cuBLAS", "cublas*_v2 cublasGemm*Ex cublasLtCreate cublasLtMatmul libcublas*_static_*",
     Code::LinkedIn},
    {Function, "NCCL", "ncclCommInit* ncclGroupEnd ncclAllReduce ncclCuda*alloc* ncclCuMemAlloc",
     Code::LinkedIn},
    {Function, "", kCudaRuntimeFunctions, Code::LinkedIn},
    {Function, "", "cuda*_ptsz cuda*_ptds cuda*_v[23] __cuda[A-Z]* __cudart* cudart::* libcudart_static_*",
     Code::LinkedIn},
    {Function, "",
     "__device_stub__* __wrapper__device_stub_* __sti__* __nv_* nvtx3::* nvtx*_v3 cudaLaunchKernelEx::*"},
    {Function, "", "std::* __gnu_cxx::* __gthread_* pybind11::* nanobind::* _start __libc_*"},
};

}  // namespace

std::span<const LibraryEntry> library_table() { return kTable; }

}  // namespace vramtrace::platforms
