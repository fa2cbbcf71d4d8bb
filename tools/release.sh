#!/usr/bin/env bash
# Builds once for an old glibc, and leaves the wheel, the tarball and the .deb in dist/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

glibc=2.28
work=$PWD/build-release

if ! command -v micromamba >/dev/null; then
  echo "release: this needs micromamba, to take a compiler for glibc $glibc from conda-forge" >&2
  exit 2
fi
tools/setup.sh
if [[ ! -d $work/toolchain/conda-meta ]]; then
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$work/toolchain" \
    gxx_linux-64=12 "sysroot_linux-64=$glibc"
fi
# conda's compiler would write its own folder into each binary's search path.
sed -i 's/%{!static:-rpath [^}]*}//' "$work"/toolchain/lib/gcc/*/*/specs
[[ -x $work/venv/bin/pip ]] || python3 -m venv "$work/venv"
PATH=$work/venv/bin:$PATH
pip install --quiet scikit-build-core==1.2.1 auditwheel==6.8.2 patchelf==0.19.3.0

rm -rf dist "$work/staged"
# Not isolated, because CPack needs this build after pip has ended.
pip wheel --verbose --no-build-isolation --no-deps --wheel-dir "$work/staged" . \
  --config-settings build-dir="$work/cmake" \
  --config-settings cmake.define.CMAKE_TOOLCHAIN_FILE="$PWD/cmake/Portable.cmake" \
  --config-settings cmake.define.CPACK_DEBIAN_PACKAGE_DEPENDS="libc6 (>= $glibc)"
# This refuses the tag if a binary needs a newer glibc.
auditwheel repair --plat "manylinux_${glibc/./_}_x86_64" --only-plat --wheel-dir dist "$work"/staged/*.whl
cpack --config "$work/cmake/CPackConfig.cmake" -B "$work/staged"
mv "$work"/staged/*.{tar.gz,deb} dist
ls -l dist
