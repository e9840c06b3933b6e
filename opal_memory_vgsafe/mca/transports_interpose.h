// Open MPI calls its components through tables of functions, and vgsafe steps in by changing them.
#pragma once

#include "mca/compat.h"

#include <type_traits>

extern "C" {
#include "ompi/mca/pml/pml.h"
}

namespace vgsafe::mca::transports {

template <auto Member, typename Around, typename Function>
struct Interposed;

template <auto Member, typename Around, typename Result, typename... Arguments>
struct Interposed<Member, Around, Result (*)(Arguments...)> {
  static inline Result (*original)(Arguments...) = nullptr;
  static Result call(Arguments... arguments) { return Around{}(Interposed{}, arguments...); }
  Result operator()(Arguments... arguments) const { return original(arguments...); }
};

// From now on, `table.*Member` calls `around(original, arguments...)`. Every table that is given
// the same `around` must have held the same function. Doing it again changes nothing.
template <auto Member, typename Table, typename Around>
void interpose(Table& table, Around /*around*/) noexcept {
  auto& slot = table.*Member;
  using Call = Interposed<Member, Around, std::remove_reference_t<decltype(slot)>>;
  if (slot == Call::call) return;
  if (Call::original != slot) Call::original = slot;
  slot = Call::call;
}

// Wraps the calls that start a transfer. They all begin with the buffer, count and datatype.
template <typename Around>
void interpose_transfers(mca_pml_base_module_t& pml, Around around) noexcept {
  interpose<&mca_pml_base_module_t::pml_send>(pml, around);
  interpose<&mca_pml_base_module_t::pml_isend>(pml, around);
  interpose<&mca_pml_base_module_t::pml_recv>(pml, around);
  interpose<&mca_pml_base_module_t::pml_irecv>(pml, around);
  interpose<&mca_pml_base_module_t::pml_mrecv>(pml, around);
  interpose<&mca_pml_base_module_t::pml_imrecv>(pml, around);
}

}  // namespace vgsafe::mca::transports
