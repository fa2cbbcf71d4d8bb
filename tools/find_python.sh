#!/usr/bin/env bash
# Prints the path of a CPython such as 3.12, or 3.14t for a free-threaded one. Fails if there is none.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

name=python${1:?usage: tools/find_python.sh VERSION}
candidates=(build/pythons/*/bin/"$name")
if root=$(pyenv root 2>/dev/null); then candidates+=("$root"/versions/*/bin/"$name"); fi
mapfile -t -O "${#candidates[@]}" candidates < <(type -aP "$name")

# A pyenv shim is there for versions that it will not run, and a free-threaded build also has the plain name.
probe='import ctypes, sys
assert ("t" in sys.abiflags) == sys.argv[1].endswith("t")
print(sys.executable)'
for candidate in "${candidates[@]}"; do
  "$candidate" -c "$probe" "$name" 2>/dev/null && exit
done
exit 1
