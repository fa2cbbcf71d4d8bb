# shellcheck shell=bash
# What the trials share. They work in a scratch folder, outside the checkout.
set -euo pipefail
# shellcheck disable=SC2034
repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect PATTERN COMMAND...: the command's output, whatever its status, has a line that matches.
expect() {
  "${@:2}" >output.txt 2>&1 || true
  grep -Eq -- "$1" output.txt || { cat output.txt; fail "no '$1' from: ${*:2}"; }
}

# traces_the_demo PROGRAM COMMAND...: the line that runs out of memory is named, which takes the library, the
# unwinder and the reading of debug information.
traces_the_demo() {
  expect 'at demo\.cpp:[0-9]+ in .*evaluate' "${@:2}" run -- "$1"
  echo "ok: ${*: -1}"
}
