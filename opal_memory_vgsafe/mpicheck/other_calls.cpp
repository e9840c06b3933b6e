// The table of the calls that complete operations, and that make and free objects.
#include "mpicheck/handlers.h"
#include "mpicheck/wrap_call.h"

namespace vgsafe::mpicheck {

#define CALL(name, Type) VGSAFE_WRAP(MPI_##name, Type handler)
#define CALL_WITH(name, Type, argument) VGSAFE_WRAP(MPI_##name, Type handler{argument})
#define MAKES(name) CALL(name, Makes)
#define COMPLETES(name, of, count, requests, flag, which)                                    \
  VGSAFE_WRAP(MPI_##name, static constexpr Completion kCompletion(                           \
                              Completion{Completion::Of::of, count, requests, flag, which}); \
              Completes handler{kCompletion})

COMPLETES(Wait, all, kAbsent, 0, kAbsent, kAbsent)
COMPLETES(Test, all, kAbsent, 0, 1, kAbsent)
COMPLETES(Waitall, all, 0, 1, kAbsent, kAbsent)
COMPLETES(Testall, all, 0, 1, 2, kAbsent)
COMPLETES(Waitany, any, 0, 1, kAbsent, 2)
COMPLETES(Testany, any, 0, 1, 3, 2)
COMPLETES(Waitsome, some, 0, 1, kAbsent, 2)
COMPLETES(Testsome, some, 0, 1, kAbsent, 2)
CALL(Start, Starts)
CALL(Startall, Starts)
CALL(Cancel, Cancels)
CALL(Request_free, FreesRequest)
CALL(Request_get_status, PeeksAtRequest)
MAKES(Grequest_start)

CALL_WITH(Probe, Synchronises, kAbsent)
CALL_WITH(Mprobe, Synchronises, kAbsent)
CALL_WITH(Iprobe, Synchronises, 3)
CALL_WITH(Improbe, Synchronises, 3)

CALL(Alloc_mem, AllocatesMemory)
CALL(Free_mem, FreesMemory)
CALL_WITH(Win_create, ExposesMemory, 0)
CALL_WITH(Win_attach, ExposesMemory, 1)
CALL(Win_detach, DetachesMemory)
MAKES(Win_create_dynamic)
CALL(Win_allocate, AllocatesWindow)
CALL(Win_allocate_shared, AllocatesSharedWindow)
CALL(Win_free, FreesWindow)
CALL_WITH(Win_fence, EndsEpoch, kAbsent)
CALL_WITH(Win_complete, EndsEpoch, kAbsent)
CALL_WITH(Win_unlock, EndsEpoch, 0)
CALL_WITH(Win_unlock_all, EndsEpoch, kAbsent)
CALL_WITH(Win_flush, EndsEpoch, 0)
CALL_WITH(Win_flush_all, EndsEpoch, kAbsent)
CALL_WITH(Win_flush_local, EndsEpoch, 0)
CALL_WITH(Win_flush_local_all, EndsEpoch, kAbsent)
CALL_WITH(Win_lock, Synchronises, kAbsent)
CALL_WITH(Win_lock_all, Synchronises, kAbsent)
CALL_WITH(Win_sync, Synchronises, kAbsent)
CALL_WITH(Win_wait, Synchronises, kAbsent)
CALL_WITH(Win_test, Synchronises, 1)

MAKES(Cart_create)
MAKES(Cart_sub)
MAKES(Comm_accept)
MAKES(Comm_connect)
MAKES(Comm_create)
MAKES(Comm_create_group)
MAKES(Comm_dup)
MAKES(Comm_dup_with_info)
MAKES(Comm_idup)
MAKES(Comm_join)
MAKES(Comm_spawn)
MAKES(Comm_spawn_multiple)
MAKES(Comm_split)
MAKES(Comm_split_type)
MAKES(Dist_graph_create)
MAKES(Dist_graph_create_adjacent)
MAKES(Graph_create)
MAKES(Intercomm_create)
MAKES(Intercomm_merge)
CALL(Comm_free, Frees)
CALL(Comm_disconnect, Frees)

MAKES(Type_contiguous)
MAKES(Type_create_darray)
MAKES(Type_create_hindexed)
MAKES(Type_create_hindexed_block)
MAKES(Type_create_hvector)
MAKES(Type_create_indexed_block)
MAKES(Type_create_resized)
MAKES(Type_create_struct)
MAKES(Type_create_subarray)
MAKES(Type_dup)
MAKES(Type_indexed)
MAKES(Type_vector)
CALL(Type_get_contents, GetsContents)
CALL(File_get_view, GetsView)
CALL(Type_free, Frees)

MAKES(Comm_group)
MAKES(Comm_remote_group)
MAKES(File_get_group)
MAKES(Win_get_group)
MAKES(Group_difference)
MAKES(Group_excl)
MAKES(Group_incl)
MAKES(Group_intersection)
MAKES(Group_range_excl)
MAKES(Group_range_incl)
MAKES(Group_union)
CALL(Group_free, Frees)

MAKES(Info_create)
MAKES(Info_dup)
MAKES(Comm_get_info)
MAKES(File_get_info)
MAKES(Win_get_info)
CALL(Info_free, Frees)

MAKES(File_open)
CALL(File_close, Frees)
CALL(Op_create, MakesOperator)
CALL(Op_free, Frees)
CALL(Reduce_local, ReducesLocally)
CALL(Finalize, Finalizes)

#ifdef MPI_SESSION_NULL  // MPI 4
CALL_WITH(Pready, ReadiesPartitions, ReadiesPartitions::Form::one)
CALL_WITH(Pready_range, ReadiesPartitions, ReadiesPartitions::Form::range)
CALL_WITH(Pready_list, ReadiesPartitions, ReadiesPartitions::Form::list)
CALL(Parrived, TestsPartition)
MAKES(Comm_create_from_group)
MAKES(Comm_idup_with_info)
MAKES(Intercomm_create_from_groups)
MAKES(Group_from_session_pset)
MAKES(Info_create_env)
MAKES(Session_get_info)
MAKES(Session_get_pset_info)
CALL(Session_finalize, Finalizes)
#endif

// Open MPI's own does nothing.
VGSAFE_MPI_WRAPPER(PMPI_Pcontrol)(int level) {
  const Locked lock;
  if (checker != nullptr && checker->host.obeys_pcontrol && (level == 0 || level == 1)) {
    checker->reports.pause(level == 0);
    checker->open_or_close_short_way();
  }
  return MPI_SUCCESS;
}

}  // namespace vgsafe::mpicheck
