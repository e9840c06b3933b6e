#include <valgrind/memcheck.h>

#include <algorithm>
#include <utility>

#include "mpicheck/checker.h"
#include "mpicheck/handlers.h"

namespace vgsafe::mpicheck {
namespace {

void add_handle(Call& call, Check leak, Address handle) {
  if (leak == Check::datatype_leak) checker->layouts.forget(handle);
  if (checker->sites.locate(call) && checker->memcheck) checker->handles.add(call, leak, handle);
}

// A user's operator reads the library's scratch buffers, which a peer or a card may have written.
// So each is called through one of these. The C++ and Java bindings pass further arguments.
using Operator = void(Address, Address, const int*, void*, Word, Word, Word);

struct UserOperator {
  Operator* function = nullptr;
  bool from_fortran = false;
};

constexpr std::size_t kMostOperators = 128;
constinit std::array<UserOperator, kMostOperators> user_operators{};
constinit std::atomic<int> local_reductions{0};

[[gnu::noinline]] Operator* define_operands(std::size_t slot, Address in, Address inout, int count,
                                            void* type) {
  const UserOperator& user = user_operators[slot];
  if (local_reductions != 0) return user.function;
  const Locked lock;
  const Layout* layout =
      checker->layouts.find(user.from_fortran ? PMPI_Type_f2c(*static_cast<MPI_Fint*>(type))
                                              : *static_cast<MPI_Datatype*>(type));
  if (layout == nullptr) return user.function;
  Bytes operands;
  add_elements(operands, in, *layout, count);
  add_elements(operands, inout, *layout, count);
  for (const Range& range : operands.ranges) {
    VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(range.begin, range.size());
  }
  return user.function;
}

template <std::size_t slot>
void call_operator(Address in, Address inout, const int* count, void* type, Word a, Word b,
                   Word c) {
  define_operands(slot, in, inout, *count, type)(in, inout, count, type, a, b, c);
  asm volatile("");  // After a tail call, Memcheck would take the operator's locals for defined.
}

template <std::size_t... slots>
constexpr auto operator_callers(std::index_sequence<slots...> /*all*/) {
  return std::array{&call_operator<slots>...};
}

}  // namespace

void Makes::after(Call& call) {
  if (call.result != MPI_SUCCESS) return;
  const Signature& signature = call.signature;
  const Locked lock;
  if (signature.handle != kAbsent) {
    add_handle(call, signature.leak, *call.get<Address*>(signature.handle));
  }
  if (!checker->sites.locate(call)) return;
  if (signature.request != kAbsent) {
    static constexpr Transfer kNoBuffers{.timing = Timing::request};
    Operation& operation = checker->operations.take(kNoBuffers);
    checker->layouts.measure(call, kNoBuffers, operation.footprint);
    checker->operations.begin(call, operation);
    checker->requests.add(operation, *call.get<MPI_Request*>(signature.request));
  } else if (signature.comm != kAbsent) {
    checker->synchronised(call);
  }
}

// Whoever seems to call: a user's callback that ends in this call returns to the library.
void Frees::before(Call& call) {
  const auto* handle = call.get<Address*>(call.signature.handle);
  if (handle == nullptr) return;
  const Locked lock;
  checker->handles.remove(*handle);
  if (call.signature.leak == Check::datatype_leak) checker->layouts.forget(*handle);
}

void GetsContents::after(Call& call) {
  if (call.result != MPI_SUCCESS) return;
  int unused = 0;
  int types = 0;
  PMPI_Type_get_envelope(call.get<MPI_Datatype>(0), &unused, &unused, &types, &unused);
  const Locked lock;
  for (const Address type : std::span{call.get<Address*>(6), std::size_t(types)}) {
    add_handle(call, Check::datatype_leak, type);
  }
}

void GetsView::after(Call& call) {
  if (call.result != MPI_SUCCESS) return;
  const Locked lock;
  add_handle(call, Check::datatype_leak, *call.get<Address*>(2));
  add_handle(call, Check::datatype_leak, *call.get<Address*>(3));
}

void MakesOperator::before(Call& call) {
  static constexpr auto kCallers = operator_callers(std::make_index_sequence<kMostOperators>{});
  const Locked lock;
  const UserOperator wanted{call.get<Operator*>(0), checker->sites.at(call.return_address).owner ==
                                                        valgrind::Owner::binding};
  if (!checker->memcheck || wanted.function == nullptr) return;
  auto* slot = std::find_if(user_operators.begin(), user_operators.end(), [&](UserOperator used) {
    return used.function == nullptr ||
           (used.function == wanted.function && used.from_fortran == wanted.from_fortran);
  });
  if (slot == user_operators.end()) return;
  *slot = wanted;
  call.set(0, kCallers[slot - user_operators.begin()]);
}

void ReducesLocally::before(Call& /*call*/) { ++local_reductions; }
void ReducesLocally::after(Call& /*call*/) { --local_reductions; }

void Finalizes::before(Call& call) {
  const Locked lock;
  checker->sites.locate(call);
  checker->synchronised(call);
  checker->requests.free_spare_stand_ins();
}

// Only now have the attribute callbacks of MPI_COMM_SELF had their turn to free things.
void Finalizes::after(Call& call) {
  if (!checker->host.has_closed()) return;
  const Locked lock;
  checker->reports.pause(false);
  checker->windows.abandon_operations();
  checker->requests.report_leaks(call);
  checker->handles.report_leaks(call);
  checker->reports.defer(call, [](Step&) {});
  call.closed_library = true;
}

}  // namespace vgsafe::mpicheck
