# Cross-compiles for 32-bit Arm Linux with Debian's toolchain, and runs the results under qemu.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++)
# Android's armeabi-v7a has NEON, which Debian does not take for granted.
set(CMAKE_CXX_FLAGS_INIT -mfpu=neon)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -L /usr/arm-linux-gnueabihf)
