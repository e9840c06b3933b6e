// Usage: message_cost WHO. What a message costs a rank that sends it to itself, where no network
// hides the work on either end.
#include <mpi.h>
#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "benchmarks/sample.h"
#include "watch/watcher.h"

namespace {

using namespace vgsafe;

constexpr char kWork[] = "A message on pml ucx, both ends";
constexpr char kFromWatched[] = "9000 B from watched to owned memory";
// The longest that is copied rather than proved lies between these.
constexpr int kSize = 3000;
constexpr int kProvedSize = 9000;
constexpr int kBuffers = 1000;
constexpr std::size_t kStride = 3072;

// The best of many short batches, since the differences are smaller than any disturbance.
template <typename Work>
double time_of(Work work) {
  double best = 1e18;
  for (int batch = 0; batch < 150; ++batch) {
    best = std::min(best, bench::nanoseconds([&] {
                      for (int index = 0; index < kBuffers; ++index) work(index);
                    }));
  }
  return best / kBuffers;
}

void pass(const char* from, char* to, int size) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(to, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Send(from, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void time_messages(const char* who, char* watched) {
  char* block = nullptr;
  MPI_Alloc_mem((kBuffers + 5) * kStride, MPI_INFO_NULL, static_cast<void*>(&block));
  // The speed of a copy depends on alignment, which must not differ between the contenders.
  auto* const inbox = reinterpret_cast<char*>(align_up(reinterpret_cast<Address>(block), 4096));
  char* const owned = inbox + 3 * kStride;
  std::fill_n(inbox, (kBuffers + 3) * kStride, 1);

  const auto report = [who](const char* which_case, auto work) {
    bench::sample(kWork, which_case, who, time_of(work), "ns");
  };
  report("8 B", [&](int) { pass(watched, watched + 512, 8); });
  report("100 B", [&](int) { pass(watched, watched + 512, 100); });
  report("3000 B in owned memory", [&](int) { pass(owned, inbox, kSize); });
  report("3000 B in owned memory, 1000 buffers",
         [&](int index) { pass(owned + index * kStride, inbox, kSize); });
  report("3000 B from watched to owned memory",
         [&](int) { pass(watched + kStride, inbox, kSize); });
  report(kFromWatched, [&](int) { pass(watched + kStride, inbox, kProvedSize); });
  auto* const shared = static_cast<char*>(
      mmap(nullptr, kProvedSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  report("9000 B from a shared mapping to owned memory",
         [&](int) { pass(shared, inbox, kProvedSize); });

  // A system call also slows the code after it, so it is timed in its place.
  if (std::string_view{who} == "stock") {
    const watch::Watching watching;
    const Range pages = Range::of(watched + kStride, kProvedSize).whole_pages();
    bool proven = watch::ensure_watched(pages).refusal == watch::Refusal::none;
    const double time = time_of([&](int) {
      proven &= watch::confirm(pages);
      pass(watched + kStride, inbox, kProvedSize);
    });
    if (proven) bench::sample(kWork, kFromWatched, "stock and one ioctl", time, "ns");
  }
  MPI_Free_mem(block);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<char> memory(1 << 20, 1);
  auto* const watched =
      reinterpret_cast<char*>(align_up(reinterpret_cast<Address>(memory.data()), 4096));
  MPI_Init(&argc, &argv);
  time_messages(argv[1], watched);
  return MPI_Finalize();
}
