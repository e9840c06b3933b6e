// Valgrind forgets the symbols of a closed library: its frames print as ??? and match no
// suppression. So what MPI opened stays open.
#include "mpicheck/wrap.h"
#include "valgrind/libraries.h"

VGSAFE_WRAPPER(libcZdsoZa, dlclose)(void* handle) {
  VGSAFE_FIND_ORIGINAL;
  using vgsafe::valgrind::Owner;
  const Owner caller = vgsafe::valgrind::owner_of_code(__builtin_return_address(0));
  int result = 0;
  if (caller != Owner::mpi && caller != Owner::dependency) CALL_FN_W_W(result, original, handle);
  return result;
}
