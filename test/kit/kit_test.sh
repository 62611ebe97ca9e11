#!/usr/bin/env bash
# What scripts/test-kit does with a build.
#
#   kit_test.sh BUILD_FOLDER
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/my app"
cd "$scratch/my app"
cp -r "$build/qport-kit" qport
cp "$root/test/kit/CMakeLists.txt" "$root/examples/classify/classify.c" .
# Programs, headers and libraries are looked for in an empty folder, as under the NDK's toolchain.
cmake -S . -B build -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DQPORT_JNI=ON -DQPORT_WERROR=ON \
  -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_FLAGS=-stdlib=libc++ \
  -DCMAKE_FIND_ROOT_PATH="$scratch/nothing" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
  -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$scratch/lib"
cmake --build build --parallel "$(nproc)"

if ninja -C build -t deps | grep -E '^ +/usr/include/(fmt|flatbuffers)/'; then
  echo "The kit used the host's headers" >&2
  exit 1
fi
if readelf --dynamic "$scratch/lib/libqport.so" | grep NEEDED |
  grep -vE '\[(libc|libm|libc\+\+|libc\+\+abi|libunwind|libgcc_s|ld-linux.*)\.so'; then
  echo "libqport needs more than the C and C++ libraries" >&2
  exit 1
fi

sneaker="$root/examples/classify/sneaker.gray"
"$build/bin/qport" quantize "$root/data/fashion/model.onnx" --calib "$root/data/fashion/calib" \
  --mean 0 --std 255 --fast -o fashion.qpm
build/classify fashion.qpm "$sneaker" | grep '^class 7,'

javac --release 8 -Xlint:all,-options -Werror -d classes qport/java/src/qport/*.java "$root/test/kit/SessionTest.java"
java -Xcheck:jni -Djava.library.path="$scratch/lib" -cp classes SessionTest fashion.qpm "$sneaker"
