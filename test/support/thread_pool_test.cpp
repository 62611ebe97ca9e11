#include "support/thread_pool.h"

#include <catch2/catch.hpp>
#include <chrono>
#include <ctime>
#include <latch>
#include <vector>

#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

// Ends only if all the workers run at the same time.
void meet(ThreadPool& pool, int workers) {
  std::latch everyone(workers);
  pool.run(workers, [&](int) { everyone.arrive_and_wait(); });
}

TEST_CASE("a pool calls each worker at most once, and has finished when it returns", "[threads]") {
  ThreadPool pool;
  for (int round = 0; round < 300; ++round) {
    std::vector<int> calls(1 + round % 5);
    pool.run(static_cast<int>(calls.size()), [&](int worker) { ++calls[worker]; });
    REQUIRE(calls[0] == 1);
    REQUIRE(std::ranges::max(calls) == 1);
  }
}

TEST_CASE("a pool's threads sleep between jobs, and wake for the next", "[threads]") {
  ThreadPool pool;
  meet(pool, 4);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 20);
  meet(pool, 4);
}

TEST_CASE("a parallel loop visits each index once and reports the first failure", "[threads]") {
  std::vector<int> visits(100);
  parallel_for(visits.size(), [&](size_t index, size_t) { ++visits[index]; });
  CHECK(visits == std::vector<int>(100, 1));
  CHECK_THROWS_WITH(parallel_for(100, [](size_t index, size_t) { require(index < 40, "item {}", index); }),
                    "item 40");
}

TEST_CASE("a parallel loop inside another has one worker", "[threads]") {
  std::vector<size_t> workers(8);
  parallel_for(workers.size(), [&](size_t index, size_t) {
    workers[index] = thread_count();
    parallel_for(10, [&](size_t, size_t worker) { workers[index] += worker; });
  });
  CHECK(workers == std::vector<size_t>(8, 1));
}

}  // namespace
}  // namespace qport
