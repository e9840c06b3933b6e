// Usage: ping_pong TRANSPORT WHO. How many registrations the kernel makes for two ranks that pass
// a message back and forth, by where their buffers come from. It runs in the Soft-RoCE guest.
#include <mpi.h>

#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "benchmarks/sample.h"
#include "tests/transports/kernel_pins.h"

namespace {

constexpr int kSize = 70000;
constexpr int kRounds = 16;
constexpr int kFreshRounds = 120;

int rank = 0;
std::array<char, kSize> static_buffer;

void exchange(char* buffer) {
  if (rank == 0) std::memset(buffer, 1, kSize);
  if (rank == 0) MPI_Send(buffer, kSize, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Recv(buffer, kSize, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(buffer, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

void exchange_fresh(std::size_t size) {
  exchange(std::make_unique_for_overwrite<char[]>(size).get());
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const auto count = [argv](const char* buffers, int rounds, auto round) {
    MPI_Barrier(MPI_COMM_WORLD);
    const long before = kernel_pins();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int index = 0; index < rounds; ++index) round(index);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 0 || buffers == nullptr) return;
    vgsafe::bench::sample(std::string{"Ping-pong over Soft-RoCE, "} + argv[1],
                          buffers + (", " + std::to_string(rounds) + " rounds"), argv[2],
                          static_cast<double>(kernel_pins() - before), "registrations");
  };

  // The transport registers its own buffers as it first needs them.
  std::vector<char> warm_up(kSize);
  count(nullptr, 4, [&](int) { exchange(warm_up.data()); });

  std::vector<char> reused(kSize);
  count("reused", kRounds, [&](int) { exchange(reused.data()); });
  std::vector<std::vector<char>> rotating(8, std::vector<char>(kSize));
  count("8 rotating", kRounds, [&](int index) { exchange(rotating[index % 8].data()); });
  count("stack", kRounds, [](int) { exchange(std::array<char, kSize>{}.data()); });
  count("static", kRounds, [](int) { exchange(static_buffer.data()); });
  // glibc keeps a block of the first size for the next round, and unmaps one of the second.
  count("fresh 300 KiB", kRounds, [](int) { exchange_fresh(300 << 10); });
  count("fresh 40 MiB", kFreshRounds, [](int) { exchange_fresh(40 << 20); });
  return MPI_Finalize();
}
