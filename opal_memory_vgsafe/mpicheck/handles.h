// The communicators, datatypes and other objects that the user has yet to free.
#pragma once

#include <unordered_map>

#include "mpicheck/reports.h"

namespace vgsafe::mpicheck {

class Handles {
 public:
  explicit Handles(Reports& reports) : reports_{reports} {}

  void add(Call& call, Check leak, Address handle);
  void remove(Address handle);
  Note* origin(Address handle) const;
  void report_leaks(Call& call);

 private:
  struct Made {
    Check leak;
    Note* note;
  };

  Reports& reports_;
  // Each MPI_Comm_group of one communicator gives the same handle, and needs its own free.
  std::unordered_map<Address, std::vector<Made>> made_;
};

}  // namespace vgsafe::mpicheck
