// What the heap keeps in memory.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "cases.h"

namespace {

std::size_t status_bytes(const std::string& field) {
  std::ifstream status{"/proc/self/status"};
  std::size_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == field) status >> kilobytes;
  }
  return kilobytes << 10;
}

const std::size_t kAtStart = status_bytes("VmRSS:");

std::size_t grown(const char* field) { return std::max(status_bytes(field), kAtStart) - kAtStart; }
std::size_t resident() { return grown("VmRSS:"); }
std::size_t peak() { return grown("VmHWM:"); }

void* touched(std::size_t size) {
  void* block = malloc(size);
  CHECK(block != nullptr);
  return std::memset(block, 1, size);
}

void fill_and_free(std::size_t total, std::size_t size) {
  std::vector<void*> blocks(total / size);
  for (void*& block : blocks) block = touched(size);
  for (void* block : blocks) free(block);
}

void phases() {
  for (const std::size_t size : {2048UL, 128 * kMiB, 1024UL, kMiB, 32'768UL, 32 * kMiB, 512UL}) {
    fill_and_free(128 * kMiB, size);
  }
  // No phase adds to the one before. The rest is jemalloc's records, and the pool's slack.
  CHECK(peak() < 128 * kMiB * 115 / 100);
}

void trim() {
  fill_and_free(64 * kMiB, 1024);
  fill_and_free(32 * kMiB, kMiB);
  CHECK(resident() >= 32 * kMiB);
  CHECK(malloc_trim(0) == 1 && resident() < 10 * kMiB);
}

void budget_of_16_mib() {
  fill_and_free(64 * kMiB, kMiB);
  CHECK(resident() > 15 * kMiB && resident() < 22 * kMiB);
}

void idle_after_300_ms() {
  free(touched(64 * kMiB));
  CHECK(resident() >= 60 * kMiB);
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds{20};
  while (resident() > 8 * kMiB) {
    for (int call = 0; call < 1000; ++call) free(touched(5000));
    CHECK(std::chrono::steady_clock::now() < end);
  }
}

void sparse() {
  for (int round = 0; round < 4; ++round) {
    auto* block = static_cast<char*>(calloc(512, kMiB));
    CHECK(block[0] == 0 && block[300 * kMiB] == 0);
    block[0] = block[300 * kMiB] = 1;
    void* neighbour = malloc(kMiB);
    block = static_cast<char*>(realloc(block, 600 * kMiB));
    CHECK(block[0] == 1 && block[300 * kMiB] == 1);
    free(block);
    free(neighbour);
  }
  CHECK(peak() < 32 * kMiB);
}

void growing_side_by_side() {
  constexpr std::size_t kStep = 32 << 10;
  char* blocks[2] = {};
  std::size_t bytes_moved = 0;
  for (std::size_t size = 0; size < 64 * kMiB; size += kStep) {
    for (char*& block : blocks) {
      const auto old = reinterpret_cast<std::uintptr_t>(block);
      block = static_cast<char*>(realloc(block, size + kStep));
      if (reinterpret_cast<std::uintptr_t>(block) != old) bytes_moved += size;
      std::memset(block + size, 1, kStep);
    }
  }
  CHECK(filled_with(blocks[0], 64 * kMiB, 1) && filled_with(blocks[1], 64 * kMiB, 1));
  CHECK(bytes_moved < 5 * 128 * kMiB);
  CHECK(peak() < 128 * kMiB * 115 / 100);
}

void address_limit() {
  const rlim_t most = status_bytes("VmSize:") + 256 * kMiB;
  const rlimit limit{most, most};
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
  free(touched(200 * kMiB));
  free(touched(240 * kMiB));
  errno = 0;
  CHECK(malloc(300 * kMiB) == nullptr && errno == ENOMEM);
  void* last = nullptr;
  std::size_t total = 0;
  for (; void* block = malloc(1024); total += 1024) last = block;
  CHECK(errno == ENOMEM && total > 160 * kMiB && last != nullptr);
}

void mapping_in_the_way() {
  const auto page = static_cast<std::size_t>(getpagesize());
  char* end = static_cast<char*>(valloc(1));
  while (owned(end)) end += page;
  CHECK(mmap(end, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
        end);
  fill_and_free(64 * kMiB, 1024);
  fill_and_free(64 * kMiB, 8 * kMiB);
  free(realloc(touched(kMiB), 64 * kMiB));
}

}  // namespace

int main(int argc, char** argv) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  return run_cases(argc, argv,
                   {{"phases", phases},
                    {"trim", trim},
                    {"budget_of_16_mib", budget_of_16_mib},
                    {"idle_after_300_ms", idle_after_300_ms},
                    {"sparse", sparse},
                    {"growing_side_by_side", growing_side_by_side},
                    {"address_limit", address_limit},
                    {"mapping_in_the_way", mapping_in_the_way}});
}
