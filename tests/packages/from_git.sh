#!/usr/bin/env bash
# Tries `pip install` from the checkout's last commit, as a user who is not root and has no CUDA Toolkit.
# The test program and the simulated driver come from build/.
# shellcheck source=tests/packages/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/support.sh"
((EUID != 0)) || fail "run this as an ordinary user"
export CUDA_HOME=$scratch/none

python3 -m venv "a venv"
install=("a venv/bin/python" -m pip install "git+file://$repository")
expect 'apt-get install libspdlog-dev libcli11-dev$' "${install[@]}" \
  --config-settings cmake.args="-DCMAKE_DISABLE_FIND_PACKAGE_spdlog=ON;-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON"
echo "ok: missing libraries are named"

"${install[@]}" --quiet pytest
export LD_LIBRARY_PATH=$repository/build/drivers SIM_CAPACITY=8GiB
traces_the_demo "$repository/build/programs/demo" "a venv/bin/vramtrace"
expect 'mark\.vramtrace' "a venv/bin/python" -m pytest --markers
echo "ok: the pytest plugin"
