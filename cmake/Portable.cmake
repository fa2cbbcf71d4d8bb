# A toolchain file: the compiler and the old glibc that tools/release.sh takes from conda-forge.
cmake_path(SET toolchain NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build-release/toolchain)
set(CMAKE_C_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-g++)

# The other libraries are the system's. Their headers come last, so that the system's glibc stays hidden.
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include")
set(CMAKE_C_FLAGS_INIT ${CMAKE_CXX_FLAGS_INIT})
set(CMAKE_LIBRARY_ARCHITECTURE x86_64-linux-gnu)

set(VRAMTRACE_RUNTIME_NOTICE ${toolchain}/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION)
