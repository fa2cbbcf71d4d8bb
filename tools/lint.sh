#!/usr/bin/env bash
# Runs every formatter check and linter, and fails if any did. Give paths to check only those.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
paths=("$@")
failed=()

files() {
  git ls-files --cached --others --exclude-standard -- "${paths[@]}" | grep -E "$1" |
    while read -r file; do [[ ! -f $file ]] || echo "$file"; done || true
}

# clang-tidy needs a file's flags, and the programs that need the CUDA Toolkit have none without it.
compiled() {
  while read -r file; do ! grep -qF "/$file\"" build-lint/compile_commands.json || echo "$file"; done
}

# check NAME XARGS_ARGUMENTS... <FILES
check() {
  echo "lint: $1"
  xargs --delimiter '\n' --no-run-if-empty "${@:2}" || failed+=("$1")
}

# tidy PROGRAM <FILES
# Without carets, clang does not print how many warnings it ignored in system headers.
tidy() {
  check "${1##*/}" --max-args 1 --max-procs "$(nproc)" \
    "$1" -p build-lint --quiet --extra-arg=-fno-caret-diagnostics --extra-arg=-Wno-everything
}

tools/setup.sh --tests
cmake --preset lint >/dev/null
# Older versions also search the system headers of every file, which takes most of their time.
clang_tidy=$(command -v clang-tidy-22 || echo clang-tidy)

check clang-format clang-format --dry-run --Werror < <(files '\.(c|cpp|cu|h)$')
check shellcheck shellcheck < <(files '\.sh$|^\.ci/run$')
# Only Debian's own build of Node looks in Debian's folder by itself.
check eslint env NODE_PATH=/usr/share/nodejs eslint --format unix < <(files '\.js$')
check "ruff check" build/venv/bin/ruff check --quiet < <(files '\.py$')
check "ruff format" build/venv/bin/ruff format --check --quiet < <(files '\.py$')
check mypy build/venv/bin/mypy < <(files '\.py$' | grep -v '^tests/')
# Clang 22 rejects the SYCL runtime's headers.
sycl='/sycl_[^/]*\.cpp$'
tidy "$clang_tidy" < <(files '\.(c|cpp)$' | grep -Ev "$sycl" | compiled)
tidy clang-tidy < <(files "$sycl" | compiled)

if ((${#failed[@]})); then
  printf 'lint: %s failed\n' "${failed[@]}" >&2
  exit 1
fi
