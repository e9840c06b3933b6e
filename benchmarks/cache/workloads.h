// The same work, in the same order, for every registration cache.
//
// A contender has: a constructor from (Registrar* pins, std::size_t most_regions), where null pins
// nothing; get(start, size), put(handle) and invalidate(start, size); and a static
// allocate_owned(size).
#pragma once

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <barrier>
#include <cstring>
#include <fstream>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "benchmarks/real_pins.h"
#include "benchmarks/sample.h"

namespace vgsafe::bench {

inline constexpr std::size_t kUnlimited = SIZE_MAX;
inline constexpr std::size_t kCounts[] = {1, 1000, 100000};

inline char* map(std::size_t size, int sharing = MAP_PRIVATE) {
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) std::abort();
  return static_cast<char*>(pages);
}

struct Buffer {
  char* start;
  std::size_t size;
};

inline std::size_t space_for(std::size_t count) { return count * 8 * page_size(); }

// Uneven sizes at uneven addresses, in random order. No two share a page.
inline std::vector<Buffer> scatter(char* space, std::size_t count) {
  std::mt19937 random{7};
  std::vector<Buffer> buffers(count);
  for (Buffer& buffer : buffers) {
    buffer = {space + random() % page_size(), page_size() + random() % (3 * page_size())};
    space += (6 + random() % 3) * page_size();
  }
  std::shuffle(buffers.begin(), buffers.end(), random);
  return buffers;
}

inline std::string cell(std::size_t regions, unsigned threads = 0) {
  const auto plural = [](std::size_t count, const char* noun) {
    return std::to_string(count) + noun + (count == 1 ? "" : "s");
  };
  return plural(regions, " region") + (threads == 0 ? "" : ", " + plural(threads, " thread"));
}

// Nanoseconds a step, as each of the threads sees it. Each has a core to itself.
template <typename Work>
double on_threads(unsigned threads, std::size_t steps, Work work) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::barrier start{threads};
  std::atomic<double> total{0};
  std::vector<std::jthread> running;
  for (unsigned id = 0, core = 0; id < threads; ++id, ++core) {
    while (core < CPU_SETSIZE && !CPU_ISSET(core, &allowed)) ++core;
    running.emplace_back([&, id, core] {
      cpu_set_t one{};
      CPU_SET(core, &one);
      sched_setaffinity(0, sizeof one, &one);
      start.arrive_and_wait();
      total += nanoseconds([&] { work(id); });
    });
  }
  running.clear();
  return total / threads / static_cast<double>(steps);
}

inline double resident_bytes() {
  std::size_t pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return static_cast<double>(pages * page_size());
}

template <typename Contender>
class Workloads {
 public:
  explicit Workloads(std::string who) : who_{std::move(who)} {}

  void run(std::string_view name) {
    if (name == "owned")
      hits("Hit on owned memory", Contender::allocate_owned(space_for(100000)), 1000000);
    if (name == "watched") hits("Hit on watched memory", map(space_for(100000)), 100000);
    if (name == "ioctl") bare_ioctl();
    if (name == "shared") pinned_use("Use of a file or shared mapping, with real pins", MAP_SHARED);
    if (name == "unwatched")
      pinned_use("Use of any buffer with no watcher, with real pins", MAP_PRIVATE);
    if (name == "churn") churn();
    if (name == "release") releases();
    if (name == "footprint") footprint();
  }

 private:
  static void use(Contender& cache, Buffer buffer) {
    cache.put(cache.get(buffer.start, buffer.size));
  }

  // How many it registered in two seconds. grdma's search is linear, so it would take minutes.
  static std::size_t fill(Contender& cache, std::span<const Buffer> buffers) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{2};
    std::size_t count = 0;
    while (count < buffers.size() && std::chrono::steady_clock::now() < deadline)
      use(cache, buffers[count++]);
    return count;
  }

  bool fills(Contender& cache, std::span<const Buffer> buffers) {
    if (fill(cache, buffers) == buffers.size()) return true;
    skip(who_ + " with " + cell(kCounts[2]), "it does not register them in two seconds");
    return false;
  }

  template <typename Work>
  void time(const char* work, const std::string& which, std::size_t steps, Work body) {
    bench::sample(work, which, who_, nanoseconds(body) / static_cast<double>(steps), "ns");
  }

  void hits(const char* work, char* space, std::size_t most_steps) {
    for (const std::size_t count : kCounts) {
      Contender cache{nullptr, kUnlimited};
      const std::vector<Buffer> buffers = scatter(space, count);
      // Twice, since the first hit on a region may cost more than later ones.
      if (!fills(cache, buffers) || !fills(cache, buffers)) continue;
      const double hundred_hits = nanoseconds([&] {
        for (std::size_t index = 0; index < 100; ++index) use(cache, buffers[index % count]);
      });
      const std::size_t steps = hundred_hits > 1e5 ? most_steps / 5 : most_steps;
      std::array<std::vector<Buffer>, 2> orders;
      std::mt19937 random{11};
      for (auto& order : orders) {
        while (order.size() < steps) order.push_back(buffers[random() % count]);
      }
      for (const unsigned threads : {1, 2}) {
        const double each = on_threads(threads, steps, [&](unsigned id) {
          for (const Buffer buffer : orders[id]) use(cache, buffer);
        });
        bench::sample(work, cell(count, threads), who_, each, "ns");
      }
    }
  }

  // The cheapest question that a userfaultfd answers, and the one that vgsafe asks.
  void bare_ioctl() {
    constexpr std::size_t kSteps = 100000;
    const char* work = "Hit on watched memory";
    const int descriptor = static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
    const Range pages = Range::of(map(page_size()), page_size());
    uffdio_api api{UFFD_API, 0, 0};
    uffdio_register watch{{pages.begin, pages.size()}, UFFDIO_REGISTER_MODE_WP, 0};
    if (ioctl(descriptor, UFFDIO_API, &api) != 0 || ioctl(descriptor, UFFDIO_REGISTER, &watch) != 0)
      return skip(work, "no userfaultfd");
    const auto time_ioctl = [&](const char* who, unsigned long request, auto argument) {
      for (const std::size_t count : kCounts) {
        for (const unsigned threads : {1, 2}) {
          const double each = on_threads(threads, kSteps, [&](unsigned /*id*/) {
            auto copy = argument;
            for (std::size_t step = 0; step < kSteps; ++step) ioctl(descriptor, request, &copy);
          });
          bench::sample(work, cell(count, threads), who, each, "ns");
        }
      }
    };
    time_ioctl("cheapest ioctl", UFFDIO_WRITEPROTECT, uffdio_writeprotect{});
    time_ioctl("range-checking ioctl", UFFDIO_CONTINUE,
               uffdio_continue{{pages.begin, pages.size()}, 0, 0});
    close(descriptor);
  }

  void pinned_use(const char* work, int sharing) try {
    const RealPins pins = real_pins();
    Contender cache{pins.registrar.get(), kUnlimited};
    for (const std::size_t kibibytes : {68, 3000}) {
      const Buffer buffer{map(kibibytes << 10, sharing), kibibytes << 10};
      use(cache, buffer);
      time(work, std::to_string(kibibytes) + " KiB", 1000, [&] {
        for (int step = 0; step < 1000; ++step) use(cache, buffer);
      });
    }
  } catch (const std::system_error& error) {
    skip(work, error.what());
  }

  // The cached buffers are a window that slides over twice as many, in random order of address.
  void churn() {
    constexpr std::size_t kSteps = 200;
    constexpr std::size_t kRounds = 100;
    for (const std::size_t count : {1000, 100000}) {
      const std::vector<Buffer> buffers = scatter(map(space_for(2 * count)), 2 * count);
      Contender cache{nullptr, count};
      if (!fills(cache, std::span{buffers}.first(count))) continue;
      std::size_t next = count;
      const auto at = [&](std::size_t index) { return buffers[index % buffers.size()]; };
      const auto invalidate = [&](Buffer buffer) { cache.invalidate(buffer.start, buffer.size); };
      const auto use_new = [&](std::size_t steps) {
        for (const std::size_t end = next + steps; next < end; ++next) use(cache, at(next));
      };
      // The median round, which losing the core does not spoil.
      const auto time_rounds = [&](const char* work, auto before, auto steps) {
        std::array<double, kRounds> times{};
        for (double& each : times) each = (before(), nanoseconds(steps) / kSteps);
        std::ranges::sort(times);
        bench::sample(work, cell(count), who_, times[kRounds / 2], "ns");
      };

      const auto make_room = [&] {
        for (std::size_t step = 0; step <= kSteps; ++step) invalidate(at(next - count + step));
        use_new(1);  // Some caches put invalidations off until now.
      };
      time_rounds("Miss, less the pin", make_room, [&] { use_new(kSteps); });
      time_rounds(
          "Miss with an eviction, less the pin", [] {}, [&] { use_new(kSteps); });
      std::size_t visits = 0;
      time_rounds(
          "Invalidation and the next miss, less the pin", [] {},
          [&] {
            for (std::size_t step = 0; step < kSteps; ++step) {
              const Buffer buffer = at(next - 1 - visits++ * 7919 % count);
              invalidate(buffer);
              use(cache, buffer);
            }
          });
    }
  }

  void releases() {
    constexpr std::size_t kSteps = 3000;
    const char* work = "Release of memory that was never registered";
    Contender cache{nullptr, kUnlimited};
    for (const bool near_a_buffer : {false, true}) {
      char* space = map((kSteps + 2) * page_size(), MAP_PRIVATE);
      mprotect(space, page_size(), PROT_NONE);  // Keeps it from merging with its neighbour.
      std::memset(space += page_size(), 1, (kSteps + 1) * page_size());
      if (near_a_buffer) use(cache, {space + kSteps * page_size(), page_size()});
      time(work,
           near_a_buffer ? "munmap of a page, in a mapping with a cached buffer"
                         : "munmap of a page, elsewhere",
           kSteps, [&] {
             for (std::size_t step = 0; step < kSteps; ++step)
               munmap(space + step * page_size(), page_size());
           });
    }
  }

  void footprint() {
    constexpr std::size_t kCount = 70000;
    const std::vector<Buffer> buffers = scatter(map(space_for(kCount)), kCount);
    Contender cache{nullptr, kUnlimited};
    use(cache, buffers[0]);
    const double before = resident_bytes();
    const std::size_t filled = fill(cache, buffers);
    fill(cache, std::span{buffers}.first(filled));  // A first hit may take more memory.
    const auto count = static_cast<double>(filled);
    const double each = (resident_bytes() - before) / count;
    bench::sample("Memory for each cached region", "with the interface's own record", who_, each,
                  "B");
  }

  std::string who_;
};

// Usage: CONTENDER WHO WORKLOAD...
template <typename Contender>
void run_workloads(int argc, char** argv) {
  for (int index = 2; index < argc; ++index) Workloads<Contender>{argv[1]}.run(argv[index]);
}

}  // namespace vgsafe::bench
