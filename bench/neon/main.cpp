// Runs each layer on standard input once, between two of the calls that count_plugin.cpp listens for.
#include <unistd.h>

#include <cstdio>

#include "bench/neon/layer.h"

int main() {
  bench::Layer layer = {};
  while (std::scanf("%d %d %d %d %d %d", &layer.size, &layer.inputs, &layer.outputs, &layer.kernel,
                    &layer.stride, &layer.groups) == sizeof layer / sizeof(int)) {
    const auto run = bench::prepare(layer);
    getppid();
    const char* algorithm = run();
    getppid();
    std::puts(algorithm);
  }
}
