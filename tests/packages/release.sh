#!/usr/bin/env bash
# Tries what tools/release.sh left in dist/, in a root that holds nothing but glibc 2.28 and a test program.
# shellcheck source=tests/packages/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/support.sh"
work=$repository/build-release
root=$scratch/root
wheel=$(basename "$repository"/dist/*-manylinux_2_28_x86_64.whl)

inside() {
  # shellcheck disable=SC2016
  env -i LD_LIBRARY_PATH=/drivers SIM_CAPACITY=8GiB HOME=/home GROW=6 PIP_ROOT_USER_ACTION=ignore \
    unshare --map-root-user --mount sh -c \
    'mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" && exec unshare --root "$0" "$@"' "$root" "$@"
}

needs_only_old_glibc() {
  local newest
  objdump -p "$1" >headers.txt
  newest=$(grep -Eo 'GLIBC_[0-9.]+' headers.txt | sort -V | tail -1)
  printf '%s\n' "$newest" GLIBC_2.28 | sort -CV || fail "$1 needs $newest"
  ! grep -E 'NEEDED|RPATH|RUNPATH' headers.txt | grep -Ev ' (lib(c|m|dl|pthread|rt)|ld-linux-x86-64)\.so' ||
    fail "$1 needs more than glibc"
  ! grep -qF "$repository" "$1" || fail "$1 names the checkout"
}

# works PREFIX LIBRARY
works() {
  needs_only_old_glibc "$root$1/bin/vramtrace"
  needs_only_old_glibc "$root$1/$2/libvramtrace.so"
  for notice in libdw-dev libjs-dygraphs LGPL-3 gcc-runtime; do
    [[ -s $root$1/share/doc/vramtrace/third-party/$notice.txt ]] || fail "$1 lacks the notice $notice"
  done
  traces_the_demo /programs/demo inside "$1/bin/vramtrace"
}

cmake -S "$repository" -B "$work/programs" -G Ninja --toolchain "$repository/cmake/Portable.cmake" \
  -DVRAMTRACE_TESTS=ON -DCMAKE_SKIP_BUILD_RPATH=ON \
  -DCMAKE_{EXE,SHARED}_LINKER_FLAGS="-static-libstdc++ -static-libgcc" >/dev/null
cmake --build "$work/programs" --target program_demo program_local_libraries plugin_shim sim_nvml sim_c10_cuda
mkdir -p "$root"/{proc,dev,tmp,home,"a folder"}
cp -a "$work"/toolchain/*/sysroot/lib64 "$work"/programs/{drivers,programs} "$root"
expect 'version 2\.28' inside /lib64/libc.so.6

tar -xf "$repository"/dist/*.tar.gz -C "$root/a folder" --strip-components 1
works "/a folder" lib
# In about one layout of six, the driver and our library both land in a gap of this glibc's loader.
for layout in {1..60}; do
  expect 'shim saw' inside "/a folder/bin/vramtrace" run -o "/tmp/$layout" -- /programs/local_libraries two_layers
done
echo "ok: lookups in 60 address layouts"

dpkg-deb --extract "$repository"/dist/*.deb "$root"
works /usr lib

# The oldest Python and pytest that the plugin supports.
micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$root/python" python=3.8 pip
"$root/python/bin/python" -m pip download --quiet --dest "$root/wheels" pytest==6.2.5
cp "$repository/dist/$wheel" "$root/wheels"
pip_install=(-m pip install --quiet --no-index --find-links /wheels --no-warn-script-location vramtrace)

inside /python/bin/python "${pip_install[@]}" --target /target
works /target libexec/vramtrace

inside /python/bin/python "${pip_install[@]}" --user
works /home/.local libexec/vramtrace

inside /python/bin/python -m venv "/a venv"
inside "/a venv/bin/python" "${pip_install[@]}" pytest
works "/a venv" libexec/vramtrace
ln -s "/a venv/bin/vramtrace" "$root/link"
traces_the_demo /programs/demo inside /link

# GROW takes one test over the budget in its marker.
cp -r "$repository/tests/programs/python" "$root/suite"
expect '4 passed' inside /link run -o /tests -- "/a venv/bin/python" -m pytest /suite/suite.py
expect 'test_small\[20\].* 25 MiB' inside /link check /tests
echo "ok: the pytest plugin"
