# Only fmt's headers are used, so the same package serves a cross build.
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
qport_library(qport_support PRIVATE -pthread)
target_compile_options(qport_support PUBLIC $<BUILD_INTERFACE:-idirafter${FMT_INCLUDE_DIR}>)
