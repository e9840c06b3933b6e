// Answers each line of input with the nanoseconds that one round takes, or with "skip REASON":
//   pinned SOURCE LIVE LEAST MOST   allocate, fill, pin and free, with LIVE buffers in turn
//   pair SIZE                       MPI_Alloc_mem and MPI_Free_mem
// SOURCE is malloc, api, mpi, or kept for buffers that are only filled.
#include <mpi.h>
#include <vgsafe/vgsafe.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <optional>
#include <random>
#include <system_error>

#include "benchmarks/real_pins.h"
#include "benchmarks/sample.h"
#include "cache/cache.h"

namespace {

using vgsafe::Cache;
using vgsafe::bench::nanoseconds;

constexpr double kBatchNanoseconds = 3e5;
constexpr double kSampleNanoseconds = 1.5e7;

struct Source {
  void* (*allocate)(std::size_t);
  void (*free)(void*);
};

void* mpi_allocate(std::size_t size) {
  void* block = nullptr;
  MPI_Alloc_mem(static_cast<MPI_Aint>(size), MPI_INFO_NULL, static_cast<void*>(&block));
  return block;
}

Source source_named(const std::string& name) {
  if (name == "malloc") return {std::malloc, std::free};
  if (name == "mpi") return {mpi_allocate, [](void* block) { MPI_Free_mem(block); }};
  return {vgsafe_alloc, vgsafe_free};
}

// One round's time: the median of short batches, which losing the core does not spoil.
template <typename Round>
double time_of(std::size_t rounds, Round round) {
  const auto batch = [&] {
    for (std::size_t done = 0; done < rounds; ++done) round();
  };
  while (nanoseconds(batch) < kBatchNanoseconds) rounds *= 2;
  std::vector<double> times;
  for (double total = 0; total < kSampleNanoseconds; total += times.back()) {
    times.push_back(nanoseconds(batch));
  }
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2] / static_cast<double>(rounds);
}

void* pin(Cache& cache, const void* block, std::size_t size) {
  const auto [record, error] = cache.acquire(block, size, 1);
  if (record == nullptr) throw std::system_error{error, std::generic_category(), "pinning"};
  return record;
}

// A long, fixed sequence, spread evenly over the powers of two.
std::vector<std::size_t> sizes_between(std::size_t least, std::size_t most) {
  std::vector<std::size_t> sizes{least};
  std::mt19937 random{1};
  std::uniform_real_distribution<double> exponent{std::log2(least), std::log2(most)};
  while (least != most && sizes.size() < 251)
    sizes.push_back(std::lround(std::exp2(exponent(random))));
  return sizes;
}

double pinned(Cache& cache, const std::string& name, std::size_t live, std::size_t least,
              std::size_t most) {
  const Source source = source_named(name);
  const bool kept = name == "kept";
  const std::vector<std::size_t> sizes = sizes_between(least, most);
  std::vector<void*> blocks(live);
  for (void*& block : blocks) {
    block = std::memset(source.allocate(kept ? most : least), 0, least);
    Cache::release(pin(cache, block, kept ? most : least));
  }
  std::size_t next_block = 0;
  std::size_t next_size = 0;
  const double time = time_of(std::max(live, sizes.size()), [&] {
    void*& block = blocks[next_block];
    const std::size_t size = sizes[next_size];
    if (++next_block == live) next_block = 0;
    if (++next_size == sizes.size()) next_size = 0;
    if (!kept) {
      source.free(block);
      block = source.allocate(size);
    }
    std::memset(block, 1, size);
    if (!kept) Cache::release(pin(cache, block, size));
  });
  for (void* block : blocks) source.free(block);
  return time;
}

}  // namespace

int main(int argc, char** argv) {
  const bool uses_mpi = argc > 1;
  if (uses_mpi) MPI_Init(&argc, &argv);
  vgsafe::bench::RealPins pins;
  std::optional<Cache> cache;
  for (std::string work; std::cin >> work;) {
    std::string source;
    std::size_t live = 0, least = 0, most = 0;
    if (work == "pair" && std::cin >> least) {
      std::cout << time_of(16, [&] { MPI_Free_mem(mpi_allocate(least)); }) << std::endl;
      continue;
    }
    std::cin >> source >> live >> least >> most;
    try {
      if (!cache) cache.emplace(*(pins = vgsafe::bench::real_pins()).registrar);
      std::cout << pinned(*cache, source, live, least, most) << std::endl;
    } catch (const std::exception& error) {
      std::cout << "skip " << error.what() << std::endl;
    }
  }
  cache.reset();
  if (uses_mpi) MPI_Finalize();
}
