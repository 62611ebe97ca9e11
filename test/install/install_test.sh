#!/usr/bin/env bash
# Installs a build into a scratch folder and, with nothing but what is there, does what docs/install.md says.
#
#   install_test.sh BUILD_FOLDER
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

expect() {
  # shellcheck disable=SC2053 # the second is a pattern
  [[ $1 == $2 ]] || { echo "expected '$2', but got '$1'" >&2; exit 1; }
}

# Moved after installing, since nothing may depend on the prefix.
cmake --install "$1" --prefix "$scratch/first" >/dev/null
prefix="$scratch/my tools"
mv "$scratch/first" "$prefix"
cd "$scratch"
PATH="$prefix/bin:$PATH"
share="$prefix/share/qport"

qport quantize "$share/fashion/model.onnx" --calib "$share/fashion/calib" --mean 0 --std 255 --fast -o fashion.qpm
qport compare "$share/fashion/paddle" fashion.qpm --data "$share/fashion/eval" --max-drop 1

cmake -S "$share/examples/classify" -B example -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build example
expect "$(example/classify fashion.qpm "$share/examples/classify/sneaker.gray")" "class 7,*"

# shellcheck source=../../scripts/completion.bash
source "$prefix/share/bash-completion/completions/qport"
completions() {
  COMP_WORDS=(qport "$@")
  COMP_CWORD=$#
  _qport qport "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
  echo "${COMPREPLY[*]}"
}
expect "$(completions qu)" quantize
expect "$(completions quantize --tar)" --target
expect "$(completions quantize --target nn)" nnapi

ls "$prefix"/lib/qport/nnapi-host/{libneuralnetworks.so,include} "$prefix/share/doc/qport/docs/c-api.md"
