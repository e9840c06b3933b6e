#include "valgrind/libraries.h"

#include <dlfcn.h>
#include <fnmatch.h>

#include <array>
#include <cstring>

namespace vgsafe::valgrind {
namespace {

constexpr auto kLibraries = std::to_array<Library>({
    {"libmpi.so*", Owner::mpi},
    {"libopen-pal.so*", Owner::mpi},
    {"libopen-rte.so*", Owner::mpi},
    {"libpmix.so*", Owner::mpi},
    {"pmix_mca_*.so", Owner::mpi},
    {"mca_*_*.so", Owner::mpi},
    {"lib*mca_common_*.so*", Owner::mpi},
    {"libvgsafe-mpi*.so", Owner::mpi},
    {"libmpi_mpifh.so*", Owner::binding},
    {"libmpi_usempi*.so*", Owner::binding},

    {"libevent*.so*", Owner::dependency},
    {"libhwloc.so*", Owner::dependency},
    {"hwloc_*.so", Owner::dependency},
    {"libpciaccess.so*", Owner::dependency},
    {"libnl-*.so*", Owner::dependency},
    {"libnuma.so*", Owner::dependency},
    {"libuc?.so*", Owner::dependency},
    {"libuc?_*.so*", Owner::dependency},
    {"libfabric.so*", Owner::dependency},
    {"lib*-fi.so", Owner::dependency},
    {"libibverbs.so*", Owner::dependency},
    {"librdmacm.so*", Owner::dependency},
    {"lib*-rdmav*.so", Owner::dependency},
    {"libmlx?.so*", Owner::dependency},
    {"libefa.so*", Owner::dependency},
    {"libpsm*.so*", Owner::dependency},
    {"libinfinipath.so*", Owner::dependency},

    {"libc.so*", Owner::runtime},
    {"ld-linux*.so*", Owner::runtime},
    {"ld64.so*", Owner::runtime},
    {"libstdc++.so*", Owner::runtime},
    {"libgcc_s.so*", Owner::runtime},
    {"lib?san.so*", Owner::runtime},
    {"libclang_rt.*.so", Owner::runtime},
    {"libvgsafe.so*", Owner::runtime},
});

}  // namespace

std::span<const Library> known_libraries() noexcept { return kLibraries; }

Owner owner_of_file(const char* path) noexcept {
  const char* slash = std::strrchr(path, '/');
  for (const Library& library : kLibraries) {
    if (fnmatch(library.pattern, slash == nullptr ? path : slash + 1, 0) == 0) return library.owner;
  }
  return Owner::user;
}

Owner owner_of_code(const void* address) noexcept {
  Dl_info object{};
  return dladdr(address, &object) == 0 ? Owner::user : owner_of_file(object.dli_fname);
}

}  // namespace vgsafe::valgrind
