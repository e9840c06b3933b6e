#include "mca/compat.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <set>

extern "C" {
#include "ompi/info/info.h"
#include "ompi/runtime/mpiruntime.h"
}

#include "os/immortal.h"

namespace vgsafe::mca::compat {
namespace {

// Reports each object of a class. Open MPI has tables of them, but offers those to no plugin.
template <void Constructed(opal_object_t*), void Destructing(opal_object_t*)>
void follow(opal_class_t& objects) noexcept {
  static opal_class_t* followed = nullptr;
  followed = &objects;
  opal_class_initialize(followed);
  // A class's own constructor runs last, and its own destructor first.
  opal_construct_t* last = followed->cls_construct_array;
  while (last[1] != nullptr) ++last;
  *last = [](opal_object_t* object) {
    followed->cls_construct(object);
    Constructed(object);
  };
  followed->cls_destruct_array[0] = [](opal_object_t* object) {
    Destructing(object);
    followed->cls_destruct(object);
  };
}

}  // namespace

#if OPAL_MAJOR_VERSION >= 5

// MPI_Init and each MPI_Session_init make an instance once the library is up. It shuts down after
// the last of them is destroyed.
namespace {

constinit SessionEvents session_events{};
constinit std::atomic<int> instances{0};

opal_object_t* null_instance() noexcept {
  return reinterpret_cast<opal_object_t*>(MPI_SESSION_NULL);
}

void instance_made(opal_object_t* instance) {
  if (instance == null_instance()) return;
  ++instances;
  if (ompi_mpi_state != OMPI_MPI_STATE_INIT_STARTED) session_events.started();
}

void instance_ending(opal_object_t* instance) {
  if (instance != null_instance() && --instances == 0) session_events.last_ending();
}

}  // namespace

void open(SessionEvents events) noexcept {
  session_events = events;
  follow<instance_made, instance_ending>(*null_instance()->obj_class);
}

bool sessions_are_open() noexcept { return instances > 1; }

std::size_t unpassed_alignment_hint() noexcept { return 0; }

#else

// An mpool is shown nothing of the caller's info object. It is one of those that exist, though, and
// more alignment than was asked for is always right.
namespace {

constinit std::mutex infos_mutex;

std::set<opal_info_t*>& infos() noexcept { return immortal<std::set<opal_info_t*> >(); }

void info_made(opal_object_t* object) {
  auto* info = reinterpret_cast<ompi_info_t*>(object);
  if (info == MPI_INFO_NULL || info == MPI_INFO_ENV) return;
  const std::lock_guard lock{infos_mutex};
  infos().insert(&info->super);
}

void info_ending(opal_object_t* info) {
  const std::lock_guard lock{infos_mutex};
  infos().erase(reinterpret_cast<opal_info_t*>(info));
}

}  // namespace

void open(SessionEvents /*events*/) noexcept {
  follow<info_made, info_ending>(*OBJ_CLASS(ompi_info_t));
}

bool sessions_are_open() noexcept { return false; }

std::size_t unpassed_alignment_hint() noexcept {
  std::size_t strictest = 0;
  const std::lock_guard lock{infos_mutex};
  for (opal_info_t* info : infos()) {
    std::array<char, 32> text{};
    int found = 0;
    opal_info_get(info, "mpi_minimum_memory_alignment", text.size() - 1, text.data(), &found);
    const std::size_t alignment = std::strtoul(text.data(), nullptr, 10);
    if (std::has_single_bit(alignment)) strictest = std::max(strictest, alignment);
  }
  return strictest;
}

#endif

}  // namespace vgsafe::mca::compat
