#!/usr/bin/env bash
# Sets up, builds, traces an example that runs out of GPU memory, and prints its report.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools/setup.sh
cmake --preset default
cmake --build --preset default --parallel "$(nproc)" --target vramtrace program_demo sim_nvml

if nvidia-smi --list-gpus 2>/dev/null | grep '^GPU'; then
  echo "Running on the real GPU."
else
  echo "No GPU was found: running on the simulated driver."
  export LD_LIBRARY_PATH=$PWD/build/drivers SIM_CAPACITY=8GiB
fi

rm -rf build/demo-trace
# The example ends in a failure on purpose, and the report below says all that `run` would.
build/bin/vramtrace run -o build/demo-trace -- build/programs/demo 2>build/demo.log || true
printf '\n$ vramtrace run -o build/demo-trace -- build/programs/demo\n$ vramtrace report build/demo-trace\n'
build/bin/vramtrace report build/demo-trace || { cat build/demo.log; exit 1; }
