#include "mpicheck/requests.h"

namespace vgsafe::mpicheck {

void Requests::add(Operation& operation, MPI_Request& handle) {
  operation.request = handle;
  if (find(handle) != nullptr) {
    if (spare_stand_ins_.empty()) {
      PMPI_Grequest_start([](void*, MPI_Status*) { return MPI_SUCCESS; },
                          [](void*) { return MPI_SUCCESS; }, [](void*, int) { return MPI_SUCCESS; },
                          nullptr, &spare_stand_ins_.emplace_back());
    }
    handle = spare_stand_ins_.back();
    spare_stand_ins_.pop_back();
    ++stand_ins_out_;
  }
  operation.handle = handle;
  table_.set(key_of(handle), operation);
}

void Requests::remove(Operation& operation) {
  table_.erase(key_of(operation.handle));
  if (operation.handle != operation.request) {
    spare_stand_ins_.push_back(operation.handle);
    --stand_ins_out_;
  }
  operation.handle = nullptr;
}

void Requests::free_spare_stand_ins() {
  for (MPI_Request& stand_in : std::exchange(spare_stand_ins_, {})) {
    PMPI_Grequest_complete(stand_in);
    PMPI_Request_free(&stand_in);
  }
}

void Requests::report_leaks(Call& call) {
  for (Operation* operation : table_.values()) {
    Note* origin = operation->made != nullptr ? operation->made : operation->started;
    reports_.report(call, Check::request_leak, origin, operation->footprint.target.hull.begin);
    if (operation->active) operations_.finish(nullptr, *operation, 0);
    operations_.give_back(*operation);
  }
  for (Operation* orphan : orphans_) {
    operations_.finish(nullptr, *orphan, Operations::kEverything);
    operations_.give_back(*orphan);
  }
}

}  // namespace vgsafe::mpicheck
