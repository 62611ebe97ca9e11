# What the scripts here and .ci/run share. Source it; it changes to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Every preset configures the tests too, so their packages are in the same list.
# shellcheck disable=SC2034 # the scripts that source this read it
BUILD_PACKAGES=(g++ cmake make ninja-build catch2 flatbuffers-compiler libcli11-dev libeigen3-dev libflatbuffers-dev
  libfmt-dev libonnx-dev libonnx-testdata libprotobuf-dev libsimde-dev libutf8proc-dev
  libvips-dev libyaml-cpp-dev nlohmann-json3-dev protobuf-compiler zlib1g-dev)

# Installs those of the Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. The build needs your system's equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# build PRESET [TARGET...]. In CI, a compiler warning is an error.
build() {
  local preset=$1 options=()
  shift
  [[ -z ${CI:-} ]] || options=(-DQPORT_WERROR=ON)
  cmake --preset "$preset" --log-level=WARNING "${options[@]}"
  cmake --build --preset "$preset" --parallel "$(nproc)" --target "${@:-all}"
}
