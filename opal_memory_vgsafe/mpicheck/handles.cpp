#include "mpicheck/handles.h"

#include <algorithm>

namespace vgsafe::mpicheck {
namespace {

bool is_predefined(Check leak, Address handle) {
  for (const Address constant :
       {key_of(MPI_COMM_NULL), key_of(MPI_GROUP_NULL), key_of(MPI_GROUP_EMPTY),
        key_of(MPI_DATATYPE_NULL), key_of(MPI_INFO_NULL)}) {
    if (handle == constant) return true;
  }
  if (leak != Check::datatype_leak) return false;
  int count = 0;
  int combiner = 0;
  PMPI_Type_get_envelope(reinterpret_cast<MPI_Datatype>(handle), &count, &count, &count, &combiner);
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
         combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

}  // namespace

void Handles::add(Call& call, Check leak, Address handle) {
  if (!is_predefined(leak, handle)) made_[handle].push_back({leak, reports_.note(call)});
}

void Handles::remove(Address handle) {
  const auto entry = made_.find(handle);
  if (entry == made_.end()) return;
  reports_.release(entry->second.back().note);
  entry->second.pop_back();
  if (entry->second.empty()) made_.erase(entry);
}

Note* Handles::origin(Address handle) const {
  const auto entry = made_.find(handle);
  return entry == made_.end() ? nullptr : entry->second.back().note;
}

void Handles::report_leaks(Call& call) {
  for (auto& [handle, times] : std::exchange(made_, {})) {
    for (Made& made : times) {
      reports_.report(call, made.leak, made.note);
      reports_.release(made.note);
    }
  }
}

}  // namespace vgsafe::mpicheck
