#include "mca/tools.h"

#include "mca/compat.h"

#include <dlfcn.h>
#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>

extern "C" {
#include "ompi/datatype/ompi_datatype.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/mca/base/mca_base_var.h"
}

#include "mca/transports_interpose.h"
#include "mpicheck/host.h"
#include "os/message.h"
#include "valgrind/heap_blocks.h"
#include "valgrind/leak_sanitizer.h"
#include "valgrind/suppressions.h"
#include "valgrind/tool.h"

namespace vgsafe::mca::tools {
namespace {

constinit Parameter pcontrol{{
    .name = "pcontrol",
    .help = "Under Valgrind, MPI_Pcontrol(0) and (1) stop and start the MPI checks and Callgrind, "
            "and (2) takes a Massif snapshot or a Callgrind dump",
    .kind = Parameter::Kind::flag,
    .initial = 0,
}};
constexpr std::array kParameters{&pcontrol};

constinit char* checks_off = nullptr;
constinit bool closed = false;

mpicheck::CheckSet chosen_checks() {
  using mpicheck::kCheckNames;
  constexpr std::string_view kSeparators = ", \t";
  mpicheck::CheckSet chosen = mpicheck::kAllChecks;
  const std::string_view list = checks_off != nullptr ? checks_off : "";
  for (std::size_t at = 0; (at = list.find_first_not_of(kSeparators, at)) != list.npos;) {
    const std::string name{list.substr(at, list.find_first_of(kSeparators, at) - at)};
    at += name.size();
    const auto* check = std::find(kCheckNames.begin(), kCheckNames.end(), name);
    if (check != kCheckNames.end()) {
      chosen &= ~mpicheck::only(static_cast<mpicheck::Check>(check - kCheckNames.begin()));
    } else if (name == "all") {
      chosen = 0;
    } else {
      std::string known;
      for (const char* each : kCheckNames) known.append(each).append(", ");
      say("memory_vgsafe_checks_off: there is no check named '%.80s'; choose from %sall",
          name.c_str(), known.c_str());
      std::exit(EXIT_FAILURE);
    }
  }
  return chosen;
}

// By the library's own account, which is what it sends, for every kind of datatype.
bool lay_out(MPI_Datatype type, mpicheck::Layout& layout) {
  if (ompi_datatype_is_committed(type) == 0) return false;
  layout.extent = type->super.ub - type->super.lb;
  layout.may_hold_long_double = type->super.align >= alignof(long double);
  opal_convertor_t* convertor = opal_convertor_create(static_cast<int>(opal_local_arch), 0);
  opal_convertor_prepare_for_send(convertor, &type->super, 1, nullptr);
  for (int done = type->super.size == 0 ? 1 : 0; done == 0;) {
    std::array<iovec, 64> pieces;
    std::uint32_t count = pieces.size();
    std::size_t bytes = 0;
    done = opal_convertor_raw(convertor, pieces.data(), &count, &bytes);
    for (const iovec& piece : std::span{pieces.data(), count}) {
      if (piece.iov_len != 0) layout.pieces.push_back(Range::of(piece.iov_base, piece.iov_len));
    }
  }
  OBJ_RELEASE(convertor);
  return true;
}

constinit std::atomic<void (*)()> send_listener{nullptr};

void listen_to_sends(void (*listener)()) {
  send_listener = listener;
  if (listener == nullptr) return;
  const auto tell_first = [](auto send, auto... arguments) {
    if (void (*current)() = send_listener) current();
    return send(arguments...);
  };
  transports::interpose<&mca_pml_base_module_t::pml_send>(mca_pml, tell_first);
  transports::interpose<&mca_pml_base_module_t::pml_isend>(mca_pml, tell_first);
}

// A transport registers its own buffers past the cache, and a card then writes messages into them
// unseen. Their headers would make counts and statuses undefined.
void define_transport_buffers(void* created) {
  auto& cache = *static_cast<mca_rcache_base_module_t*>(created);
  static const auto first_kind = cache.rcache_register;
  if (cache.rcache_register != first_kind) return;
  transports::interpose<&mca_rcache_base_module_t::rcache_register>(
      cache,
      [](auto pin, auto* module, void* start, std::size_t size, std::uint32_t flags, auto... rest) {
        if ((flags & MCA_RCACHE_FLAGS_CACHE_BYPASS) != 0) valgrind::make_defined(start, size);
        return pin(module, start, size, flags, rest...);
      });
}

// They lie in the folder vgsafe/ beside the core library, wherever the install has been moved.
std::string wrappers_path() {
  using valgrind::Tool;
  Dl_info core{};
  dladdr(reinterpret_cast<void*>(&valgrind::suppress_library_noise), &core);
  const std::string path = core.dli_fname;
  const Tool tool = valgrind::tool();
  const bool finds_errors = tool == Tool::memcheck || tool == Tool::helgrind || tool == Tool::drd;
  return path.substr(0, path.rfind('/')) + "/vgsafe/libvgsafe-" +
         (finds_errors ? "mpicheck.so" : "mpiprofile.so");
}

void attach_wrappers(mpicheck::CheckSet checks) {
  static mpicheck::Host host;
  host = {.checks = checks,
          .obeys_pcontrol = pcontrol.on(),
          .lay_out = lay_out,
          .listen_to_sends = listen_to_sends,
          .cache_created = define_transport_buffers,
          .calls_are_concurrent = [] { return static_cast<bool>(opal_using_threads()); },
          .has_closed = [] { return closed; }};
  void* library = dlopen(wrappers_path().c_str(), RTLD_NOW);
  void* attach = library != nullptr ? dlsym(library, "vgsafe_attach_wrappers") : nullptr;
  if (attach == nullptr) {
    say("the install is incomplete, so nothing would be checked under Valgrind: %s", dlerror());
    std::exit(EXIT_FAILURE);
  }
  reinterpret_cast<decltype(&vgsafe_attach_wrappers)>(attach)(&host);
}

}  // namespace

std::span<Parameter* const> parameters() noexcept { return kParameters; }

void register_parameters() noexcept {
  checks_off = nullptr;
  mca_base_var_register("opal", "memory", "vgsafe", "checks_off",
                        "The MPI checks to leave out under Memcheck, such as "
                        "\"send-uninit,datatype-leak\", or \"all\"",
                        MCA_BASE_VAR_TYPE_STRING, nullptr, 0, mca_base_var_flag_t{},
                        OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_READONLY,
                        static_cast<void*>(&checks_off));
}

void open() noexcept {
  static Once process;
  const bool first = process.first();
  const mpicheck::CheckSet checks = chosen_checks();
  closed = false;
  if (first) valgrind::hide_library_leaks_from_sanitizer();
  if (!under_valgrind()) return;
  if (first && !valgrind::suppress_library_noise()) {
    say("Valgrind will also report the MPI library's own leaks: cannot pass it suppressions: %s",
        std::strerror(errno));
  }
  // Valgrind emulates CPUID. hwloc leaves out that source anyway, but says so in each rank.
  if (std::getenv("HWLOC_CPUID_PATH") == nullptr) setenv("HWLOC_COMPONENTS", "-x86", 0);
  attach_wrappers(checks);
}

void initialized() noexcept {}
void finalizing() noexcept {}
void close() noexcept { closed = true; }

}  // namespace vgsafe::mca::tools
