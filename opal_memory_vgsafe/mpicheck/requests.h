// The requests that the user holds.
#pragma once

#include <vector>

#include "mpicheck/operations.h"

namespace vgsafe::mpicheck {

// Open MPI gives one and the same handle for all sends that it completes at once. To tell them
// apart, the user gets a stand-in whenever a handle is already taken: a generalized request that
// the library never sees again.
class Requests {
 public:
  Requests(Operations& operations, Reports& reports) : operations_{operations}, reports_{reports} {}

  void add(Operation& operation, MPI_Request& handle);
  Operation* find(MPI_Request handle) const { return table_.find(key_of(handle)); }
  // The library has freed the request. The operation is the caller's to give back.
  void remove(Operation& operation);

  bool has_stand_ins() const { return stand_ins_out_ != 0; }
  MPI_Request librarys(MPI_Request handle) const {
    const Operation* operation = find(handle);
    return operation != nullptr ? operation->request : handle;
  }
  // While the library still runs.
  void free_spare_stand_ins();

  // Requests that the user freed while their data was still due, or their shadow in use.
  std::vector<Operation*>& orphans() { return orphans_; }

  void report_leaks(Call& call);

 private:
  Operations& operations_;
  Reports& reports_;
  Table<Operation> table_;
  std::vector<MPI_Request> spare_stand_ins_;
  std::size_t stand_ins_out_ = 0;
  std::vector<Operation*> orphans_;
};

}  // namespace vgsafe::mpicheck
