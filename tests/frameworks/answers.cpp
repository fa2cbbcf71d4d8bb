// The few functions of NVIDIA's libraries for which an empty stub will not do. Every stub library has them
// all.
extern "C" {

// CuPy picks its compiler's options by this.
int nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return 0;
}

// Without an algorithm, PyTorch warns at each linear layer and takes another path.
int cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*operation*/, void* /*a*/, void* /*b*/,
                                   void* /*c*/, void* /*d*/, void* /*preference*/, int /*wanted*/,
                                   void* /*algorithms*/, int* count) {
  *count = 1;
  return 0;
}

// XLA aborts on a null handle.
int cublasCreate_v2(void** handle) {
  *handle = handle;
  return 0;
}

// Older releases of XLA compile nothing until cuDNN has started, in a version as new as their own.
int cudnnCreate(void** /*handle*/) { return 0; }
int cudnnDestroy(void* /*handle*/) { return 0; }
int cudnnGetProperty(int /*part*/, int* number) {
  *number = 9;
  return 0;
}
}
