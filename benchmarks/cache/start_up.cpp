// Usage: start_up WHO CASE. What MPI_Init and MPI_Finalize cost rank 0.
#include <mpi.h>

#include <fstream>

#include "benchmarks/sample.h"

int main(int argc, char** argv) {
  using namespace vgsafe::bench;
  double time = nanoseconds([&] { MPI_Init(&argc, &argv); });
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // Proportional, so a library that the node's ranks share counts in part.
  std::ifstream rollup{"/proc/self/smaps_rollup"};
  for (std::string word; rollup >> word && word != "Pss:";) {
  }
  double kibibytes = 0;
  rollup >> kibibytes;
  time += nanoseconds(MPI_Finalize);
  if (rank != 0) return 0;
  sample("MPI_Init and MPI_Finalize", argv[2], argv[1], time / 1e6, "ms");
  sample("Memory of a rank after MPI_Init", argv[2], argv[1], kibibytes, "KiB");
}
