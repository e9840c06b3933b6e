// Answers each line of input, "CALL THREADS LIVE LEAST MOST", with the nanoseconds that a thread
// takes to allocate and free one block. CALL is malloc or new, and LIVE a power of two.
#include <algorithm>
#include <barrier>
#include <iostream>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "benchmarks/sample.h"

namespace {

constexpr std::size_t kBatch = 1024;
constexpr std::size_t kBatches = 20;
constexpr std::size_t kTries = 21;

// The median of short tries, which a thread that loses its core does not spoil.
template <typename Allocate, typename Free>
double time_of(std::size_t live, std::size_t least, std::size_t most, Allocate allocate,
               Free free) {
  std::mt19937 random{1};
  std::vector<std::size_t> sizes(kBatch);
  for (std::size_t& size : sizes) size = least + random() % (most - least + 1);
  std::vector<void*> blocks(live);
  for (void*& block : blocks) block = allocate(least);
  std::vector<double> times(kTries);
  for (double& time : times) {
    time = vgsafe::bench::nanoseconds([&] {
      for (std::size_t step = 0; step < kBatches * kBatch; ++step) {
        void*& block = blocks[step & (live - 1)];
        free(block);
        block = allocate(sizes[step % kBatch]);
        *static_cast<volatile char*>(block) = 1;
      }
    });
  }
  for (void* block : blocks) free(block);
  std::ranges::sort(times);
  return times[kTries / 2] / (kBatches * kBatch);
}

}  // namespace

int main() {
  std::string call;
  for (std::size_t threads = 0, live = 0, least = 0, most = 0;
       std::cin >> call >> threads >> live >> least >> most;) {
    std::vector<double> times(threads);
    std::barrier start{static_cast<std::ptrdiff_t>(threads)};
    const auto work = [&](std::size_t index) {
      start.arrive_and_wait();
      times[index] =
          call == "new"
              ? time_of(
                    live, least, most, [](std::size_t size) { return operator new(size); },
                    [](void* block) { operator delete(block); })
              : time_of(
                    live, least, most, [](std::size_t size) { return std::malloc(size); },
                    [](void* block) { std::free(block); });
    };
    {
      std::vector<std::jthread> others;
      for (std::size_t index = 1; index < threads; ++index) others.emplace_back(work, index);
      work(0);
    }
    std::cout << std::reduce(times.begin(), times.end()) / static_cast<double>(threads)
              << std::endl;
  }
}
