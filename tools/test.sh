#!/usr/bin/env bash
# Sets up, builds and runs every test that needs no GPU. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools/setup.sh --tests
for preset in default sanitize; do
  cmake --preset "$preset"
  cmake --build --preset "$preset" --parallel "$(nproc)"
  ctest --preset "$preset"
done
build/venv/bin/python -m pytest -n 2 tests/integration "$@"
