#!/usr/bin/env bash
# Installs whatever is missing for a build on Debian 12, Ubuntu 22.04 or newer. With --tests, also what the
# tests and the linters need. When nothing is missing it needs neither root nor a network.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(
  g++ cmake ninja-build python3-venv
  libdw-dev libelf-dev zlib1g-dev liblzma-dev libbz2-dev libzstd-dev libprotozero-dev
  libspdlog-dev libfmt-dev libcli11-dev nlohmann-json3-dev libtomlplusplus-dev robin-map-dev catch2 libze-dev
  libjs-dygraphs
)
test_packages=(git zsh fish bash-completion man-db dpkg-dev file openmpi-bin clang clang-format clang-tidy shellcheck golang-go eslint)
# Ubuntu has Chromium only as a snap, so there the browser tests use one if it is on the PATH.
grep -qsx ID=ubuntu /etc/os-release || test_packages+=(chromium)
test_pythons=(3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.14t)
# The last release that binds Level Zero's exported names, and the newest, which looks them up.
test_sycl_runtimes=(2025.1 2025.3)
# Much faster than the default version, which tools/lint.sh uses elsewhere.
! grep -qsx VERSION_CODENAME=bookworm /etc/os-release || test_packages+=(clang-tidy-22)

# A header, then a pattern for the NVIDIA packages that supply it. Their versions are in pyproject.toml.
declare -A header_packages=(
  [cuda.h]="nvidia-cuda-(runtime|crt)"
  [cufft.h]=nvidia-cufft
  [nvml.h]=nvidia-nvml-dev
  [nvtx3/nvToolsExt.h]=nvidia-nvtx
)
toolkit_headers=${CUDA_HOME:-/usr/local/cuda}/include
fetched_headers=build/nvidia/include
venv=build/venv

fail() {
  echo "setup: $*" >&2
  exit 2
}

install_system_packages() {
  command -v dpkg-query >/dev/null || fail "this needs Debian or Ubuntu. Elsewhere, install the like of: $*"
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "ask an administrator to install: ${missing[*]}"
    as_root=(sudo)
  fi
  echo "setup: installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

pip_install() {
  "$venv/bin/python" -m pip --version &>/dev/null || python3 -m venv --clear "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

toolkit_is_recent() {
  grep -Eqs '^#define CUDA_VERSION +(1[3-9]|[2-9][0-9])[0-9]{3}' "$toolkit_headers/cuda.h"
}

fetch_headers() {
  local header packages wanted=()
  for header in "${!header_packages[@]}"; do
    if [[ -f $fetched_headers/$header ]] || { toolkit_is_recent && [[ -f $toolkit_headers/$header ]]; }; then
      continue
    fi
    mapfile -t packages < <(grep -Eo "${header_packages[$header]}==[0-9.]+" pyproject.toml)
    wanted+=("${packages[@]}")
  done
  ((${#wanted[@]})) || return 0
  echo "setup: taking headers from ${wanted[*]}"
  local unpacked=build/nvidia/unpacked
  rm -rf "$unpacked"
  pip_install --no-deps --only-binary :all: --target "$unpacked" "${wanted[@]}"
  mkdir -p "$fetched_headers"
  cp -r "$unpacked"/nvidia/cu13/include/. "$fetched_headers"
  rm -rf "$unpacked"
}

from_conda_forge() {
  echo "setup: taking ${*:2} from conda-forge"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$PWD/build/$1" "${@:2}"
}

# Optional: the tests skip a version that is missing.
fetch_pythons() {
  command -v micromamba >/dev/null || return 0
  local version package
  for version in "${test_pythons[@]}"; do
    tools/find_python.sh "$version" >/dev/null && continue
    package=python=$version
    [[ $version != *t ]] || package=python-freethreading=${version%t}
    from_conda_forge "pythons/$version" "$package" || echo "setup: Python $version will not be tested"
  done
}

# They need a newer Level Zero loader than Debian's, and Intel's Python packages bring none.
fetch_sycl_runtimes() {
  local version
  for version in "${test_sycl_runtimes[@]}"; do
    [[ ! -f build/sycl/$version/lib/libsycl.so ]] || continue
    if command -v micromamba >/dev/null; then
      from_conda_forge "sycl/$version" "intel-sycl-rt=$version" "level-zero>=1.21"
    else
      echo "setup: without micromamba, SYCL $version will not be tested"
    fi
  done
}

case "$*" in
  "") install_system_packages "${build_packages[@]}" ;;
  --tests)
    install_system_packages "${build_packages[@]}" "${test_packages[@]}"
    pip_install --requirement tests/requirements.txt
    fetch_pythons
    fetch_sycl_runtimes
    ;;
  *) fail "usage: tools/setup.sh [--tests]" ;;
esac
fetch_headers
