// The table of the calls that move data. Numbers are the places of arguments, from 0.
#include <mpi.h>
// Open MPI 4.1 has the persistent collectives as an extension.
#include <mpi-ext.h>

#include "mpicheck/handlers.h"
#include "mpicheck/wrap_call.h"

namespace vgsafe::mpicheck {
namespace {

// Address, count and type in a row.
constexpr Buffer data(Index at, Blocks blocks = Blocks::one) {
  const int arrays =
      blocks == Blocks::listed || blocks == Blocks::typed || blocks == Blocks::partitions ? 2 : 1;
  return {at, static_cast<Index>(at + 1), static_cast<Index>(at + 1 + arrays), blocks};
}

constexpr Transfer message(Buffer source, Buffer target) {
  return {
      .source = source, .target = target, .counted = target.address != kAbsent, .packable = true};
}

constexpr Transfer reduction(Blocks source, Blocks target, Party receivers) {
  return {.source = {0, 2, 3, source},
          .target = {1, 2, 3, target, receivers},
          .in_place = InPlace::source};
}

constexpr Transfer gather(Blocks blocks, Index root) {
  return {.source = data(0).at(Party::members),
          .target = data(3, blocks).at(Party::root),
          .root = root,
          .in_place = InPlace::nothing};
}

constexpr Transfer scatter(Blocks blocks, Index target) {
  return {.source = data(0, blocks).at(Party::root),
          .target = data(target).at(Party::members),
          .root = static_cast<Index>(target + 3)};
}

constexpr Transfer all_gather(Blocks blocks) {
  return {.source = data(0), .target = data(3, blocks), .in_place = InPlace::own_block};
}

constexpr Transfer all_to_all(Blocks blocks, Index target) {
  return {.source = data(0, blocks), .target = data(target, blocks), .in_place = InPlace::target};
}

constexpr Transfer among_neighbors(Transfer transfer) {
  transfer.neighbors = true;
  return transfer;
}

constexpr Transfer read(Index buffer) { return {.target = data(buffer), .counted = true}; }
constexpr Transfer write(Index buffer) { return {.source = data(buffer)}; }

constexpr Transfer one_sided(Buffer origin, Buffer result, Index rank, Index compare = kAbsent) {
  return {.source = origin.with_peer(rank), .target = result.with_peer(rank), .compare = compare};
}

constexpr Buffer kNone{};
constexpr Transfer kSend = message(data(0).with_peer(3), kNone);
constexpr Transfer kReceive = message(kNone, data(0).with_peer(3));
constexpr Transfer kMatchedReceive = message(kNone, data(0));
constexpr Transfer kExchange = message(data(0).with_peer(3), data(5).with_peer(8));
constexpr Transfer kReplace{
    .source = data(0).with_peer(3), .target = data(0).with_peer(5), .counted = true};
constexpr Transfer kBroadcast{
    .source = data(0).at(Party::root), .target = data(0).at(Party::not_root), .root = 3};
constexpr Transfer kReduce{.source = {0, 2, 3, Blocks::one, Party::members},
                           .target = {1, 2, 3, Blocks::one, Party::root},
                           .root = 5,
                           .in_place = InPlace::source};
constexpr Transfer kPut = one_sided(data(0), kNone, 3);
constexpr Transfer kGet = one_sided(kNone, data(0), 3);
constexpr Transfer kGetAccumulate = one_sided(data(0), data(3), 6);

}  // namespace

#define CALL(function, timing, transfer)                                                       \
  VGSAFE_WRAP(function, static constexpr Transfer kTransfer = (transfer).when(Timing::timing); \
              VGSAFE_TRY_SHORT_WAY(kTransfer) Transfers handler{kTransfer})
#define BOTH(blocking_name, request_name, transfer) \
  CALL(MPI_##blocking_name, blocking, transfer) CALL(MPI_##request_name, request, transfer)
#define ALL_THREE(blocking_name, request_name, transfer) \
  BOTH(blocking_name, request_name, transfer) CALL(MPI_##blocking_name##_init, persistent, transfer)

#if defined(MPI_SESSION_NULL)
#define COLLECTIVE ALL_THREE
#elif defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
#define COLLECTIVE(blocking_name, request_name, transfer) \
  BOTH(blocking_name, request_name, transfer)             \
  CALL(MPIX_##blocking_name##_init, persistent, transfer)
#else
#define COLLECTIVE BOTH
#endif

#define SPLIT(name, transfer)                    \
  CALL(MPI_File_##name##_begin, split, transfer) \
  VGSAFE_WRAP(MPI_File_##name##_end, EndsSplit handler)

ALL_THREE(Send, Isend, kSend)
ALL_THREE(Bsend, Ibsend, kSend)
ALL_THREE(Rsend, Irsend, kSend)
ALL_THREE(Ssend, Issend, kSend)
ALL_THREE(Recv, Irecv, kReceive)
BOTH(Mrecv, Imrecv, kMatchedReceive)
CALL(MPI_Sendrecv, blocking, kExchange)
CALL(MPI_Sendrecv_replace, blocking, kReplace)

#ifdef MPI_SESSION_NULL  // MPI 4
CALL(MPI_Isendrecv, request, kExchange)
CALL(MPI_Isendrecv_replace, request, kReplace)
CALL(MPI_Psend_init, persistent, Transfer{.source = data(0, Blocks::partitions).with_peer(4)})
CALL(MPI_Precv_init, persistent, Transfer{.target = data(0, Blocks::partitions).with_peer(4)})
#endif

COLLECTIVE(Barrier, Ibarrier, Transfer{})
COLLECTIVE(Bcast, Ibcast, kBroadcast)
COLLECTIVE(Gather, Igather, gather(Blocks::per_peer, 6))
COLLECTIVE(Gatherv, Igatherv, gather(Blocks::listed, 7))
COLLECTIVE(Scatter, Iscatter, scatter(Blocks::per_peer, 3))
COLLECTIVE(Scatterv, Iscatterv, scatter(Blocks::listed, 4))
COLLECTIVE(Allgather, Iallgather, all_gather(Blocks::per_peer))
COLLECTIVE(Allgatherv, Iallgatherv, all_gather(Blocks::listed))
COLLECTIVE(Alltoall, Ialltoall, all_to_all(Blocks::per_peer, 3))
COLLECTIVE(Alltoallv, Ialltoallv, all_to_all(Blocks::listed, 4))
COLLECTIVE(Alltoallw, Ialltoallw, all_to_all(Blocks::typed, 4))
COLLECTIVE(Reduce, Ireduce, kReduce)
COLLECTIVE(Allreduce, Iallreduce, reduction(Blocks::one, Blocks::one, Party::all))
COLLECTIVE(Scan, Iscan, reduction(Blocks::one, Blocks::one, Party::all))
COLLECTIVE(Exscan, Iexscan, reduction(Blocks::one, Blocks::one, Party::not_first))
COLLECTIVE(Reduce_scatter, Ireduce_scatter, reduction(Blocks::summed, Blocks::own, Party::all))
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block,
           reduction(Blocks::per_member, Blocks::one, Party::all))
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, among_neighbors(all_gather(Blocks::per_peer)))
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, among_neighbors(all_gather(Blocks::listed)))
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, among_neighbors(all_to_all(Blocks::per_peer, 3)))
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, among_neighbors(all_to_all(Blocks::listed, 4)))
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, among_neighbors(all_to_all(Blocks::typed, 4)))

BOTH(File_read, File_iread, read(1))
BOTH(File_read_all, File_iread_all, read(1))
BOTH(File_read_at, File_iread_at, read(2))
BOTH(File_read_at_all, File_iread_at_all, read(2))
BOTH(File_read_shared, File_iread_shared, read(1))
CALL(MPI_File_read_ordered, blocking, read(1))
SPLIT(read_all, read(1))
SPLIT(read_at_all, read(2))
SPLIT(read_ordered, read(1))
BOTH(File_write, File_iwrite, write(1))
BOTH(File_write_all, File_iwrite_all, write(1))
BOTH(File_write_at, File_iwrite_at, write(2))
BOTH(File_write_at_all, File_iwrite_at_all, write(2))
BOTH(File_write_shared, File_iwrite_shared, write(1))
CALL(MPI_File_write_ordered, blocking, write(1))
SPLIT(write_all, write(1))
SPLIT(write_at_all, write(2))
SPLIT(write_ordered, write(1))

CALL(MPI_Put, epoch, kPut)
CALL(MPI_Rput, epoch, kPut)
CALL(MPI_Accumulate, epoch, kPut)
CALL(MPI_Raccumulate, epoch, kPut)
CALL(MPI_Get, epoch, kGet)
CALL(MPI_Rget, epoch, kGet)
CALL(MPI_Get_accumulate, epoch, kGetAccumulate)
CALL(MPI_Rget_accumulate, epoch, kGetAccumulate)
CALL(MPI_Fetch_and_op, epoch,
     one_sided({0, kAbsent, 2, Blocks::single}, {1, kAbsent, 2, Blocks::single}, 3))
CALL(MPI_Compare_and_swap, epoch,
     one_sided({0, kAbsent, 3, Blocks::single}, {2, kAbsent, 3, Blocks::single}, 4, 1))

// It is allowed only in a passive epoch, where a local flush completes it.
int rget_accumulate(const Arguments& a) {
  const int rank = from_word<int>(a[6]);
  auto* window = from_word<MPI_Win>(a[11]);
  int result = PMPI_Get_accumulate(from_word<void*>(a[0]), from_word<int>(a[1]),
                                   from_word<MPI_Datatype>(a[2]), from_word<void*>(a[3]),
                                   from_word<int>(a[4]), from_word<MPI_Datatype>(a[5]), rank,
                                   from_word<MPI_Aint>(a[7]), from_word<int>(a[8]),
                                   from_word<MPI_Datatype>(a[9]), from_word<MPI_Op>(a[10]), window);
  if (result == MPI_SUCCESS && rank != MPI_PROC_NULL) result = PMPI_Win_flush_local(rank, window);
  if (result != MPI_SUCCESS) return result;
  return PMPI_Rget(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, 0, MPI_BYTE, window,
                   from_word<MPI_Request*>(a[12]));
}

}  // namespace vgsafe::mpicheck
