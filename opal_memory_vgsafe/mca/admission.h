// Whether vgsafe takes part in a job. Open MPI loads a plugin that was built for any of its
// releases, so this code relies only on what they all share.
#pragma once

namespace vgsafe::mca {

// Whether this is the Open MPI that vgsafe was built for.
bool fits_open_mpi() noexcept;

// False unless the `memory` parameter names vgsafe. Ends a job that asks for vgsafe but cannot have
// all of it: given an error, Open MPI would go on unprotected.
bool admitted() noexcept;

// The same, and then opens the memory plugin.
bool start_if_admitted() noexcept;

// Ends the job, with the cause said once on each node.
[[noreturn]] void refuse(const char* format, ...) noexcept __attribute__((format(printf, 1, 2)));

}  // namespace vgsafe::mca
