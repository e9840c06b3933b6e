#include "mca/transports_ucx.h"

#include <tuple>
#include <unordered_map>

extern "C" {
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/osc/osc.h"
#include "ompi/request/request.h"
#include "ompi/win/win.h"
#include "opal/mca/allocator/base/base.h"
#include "opal/mca/base/mca_base_var.h"
}

#include "os/immortal.h"
#include "transports/ucx_library.h"
#include "transports/ucx_thresholds.h"

namespace vgsafe::mca::transports {
namespace {

namespace ucx = vgsafe::transports::ucx;
using Pml = mca_pml_base_module_t;
using Osc = ompi_osc_base_module_t;

// Every network sends a put of this size inline.
constexpr std::size_t kInlinePut = 32;

constinit vgsafe::transports::BufferGuard* guard = nullptr;
constinit std::size_t smallest_registered = 0;
constinit std::size_t smallest_worth_proving = 0;
// MPI_BYTE, but said to have gaps.
constinit ompi_datatype_t* packed_byte = nullptr;

// UCX also registers buffers of its own as it progresses, and may map them where the program has
// just released memory.
int relay_on_progress() {
  guard->relay();
  return 0;
}

bool start_guarding() {
  static const bool has_cache = [] {
    guard = ucx::guard();
    if (guard == nullptr) return false;
    const ucx::Thresholds thresholds = ucx::thresholds();
    smallest_registered = thresholds.smallest_registered;
    if (!ucx::may_have_accelerator()) smallest_worth_proving = thresholds.smallest_worth_proving;
    return true;
  }();
  if (has_cache) opal_progress_register(relay_on_progress);
  return has_cache;
}

Range bytes_of(const void* buffer, std::size_t count, const ompi_datatype_t* type) noexcept {
  if (count == 0 || type->super.size == 0) return {};
  const auto base = reinterpret_cast<Address>(buffer);
  // An extent may be negative.
  const std::ptrdiff_t to_last = (type->super.ub - type->super.lb) * std::ptrdiff_t(count - 1);
  return {base + type->super.true_lb + std::min<std::ptrdiff_t>(to_last, 0),
          base + type->super.true_ub + std::max<std::ptrdiff_t>(to_last, 0)};
}

// pml ucx packs a datatype that has gaps.
bool may_be_registered(std::size_t count, const ompi_datatype_t* type) noexcept {
  return count * type->super.size >= smallest_registered &&
         (type->super.flags & OPAL_DATATYPE_FLAG_NO_GAPS) != 0;
}

// The bytes of a message that need a proof. That takes a system call where they are not owned, so
// there a short message is changed into one that pml ucx packs.
template <typename Buffer>
[[gnu::always_inline]] inline Range bytes_to_prove(Buffer& buffer, std::size_t& count,
                                                   ompi_datatype_t*& type) noexcept {
  if (count == 0 || !may_be_registered(count, type)) return {};
  const Range bytes = bytes_of(buffer, count, type);
  if (bytes.size() >= smallest_worth_proving || owned_space::contains(bytes.data())) return bytes;
  std::tie(buffer, count, type) = std::tuple{bytes.data(), bytes.size(), packed_byte};
  return {};
}

// It is never freed: pml ucx may be unloaded before it has let go of it.
void make_packed_byte() noexcept {
  ompi_datatype_duplicate(&ompi_mpi_byte.dt, &packed_byte);
  ompi_datatype_commit(&packed_byte);
  packed_byte->super.flags &= ~OPAL_DATATYPE_FLAG_NO_GAPS;
}

constexpr auto kRelayFirst = [](auto call, auto... arguments) {
  guard->relay();
  return call(arguments...);
};

// Apart from its caller, so that a small message passes with no register saved.
template <typename Call, typename Buffer, typename... Rest>
[[gnu::noinline]] int guard_message(Buffer buffer, std::size_t count, ompi_datatype_t* type,
                                    Rest... rest) {
  guard->prepare(bytes_to_prove(buffer, count, type));
  return Call::original(buffer, count, type, rest...);
}

constexpr auto kGuardMessage = []<typename Call, typename Buffer, typename... Rest>(
                                   Call call, Buffer buffer, std::size_t count,
                                   ompi_datatype_t* type, Rest... rest) {
  return !may_be_registered(count, type) && guard->is_current()
             ? call(buffer, count, type, rest...)
             : guard_message<Call, Buffer, Rest...>(buffer, count, type, rest...);
};

// The buffers of persistent requests. pml ucx keeps a freed request for the next, so an entry is
// replaced rather than removed.
class PersistentBuffers {
 public:
  void set(const ompi_request_t* request, Range bytes) {
    const std::lock_guard lock{mutex_};
    if (bytes.empty()) {
      buffers_.erase(request);
    } else {
      buffers_[request] = bytes;
    }
    any_ = !buffers_.empty();
  }

  Range get(const ompi_request_t* request) {
    if (!any_) return {};
    std::unique_lock lock{mutex_, std::defer_lock};
    if (opal_using_threads()) lock.lock();
    const auto found = buffers_.find(request);
    return found != buffers_.end() ? found->second : Range{};
  }

  void clear() {
    any_ = false;
    decltype(buffers_){}.swap(buffers_);
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> any_{false};
  std::unordered_map<const ompi_request_t*, Range> buffers_;
};

constexpr auto kGuardStart = [](auto start, std::size_t count, ompi_request_t** requests) {
  for (std::size_t index = 0; index < count; ++index) {
    const Range bytes = immortal<PersistentBuffers>().get(requests[index]);
    bytes.empty() ? guard->relay() : guard->prepare(bytes);
  }
  return start(count, requests);
};

constexpr auto kNotePersistent = [](auto create, auto buffer, std::size_t count,
                                    ompi_datatype_t* type, auto... rest) {
  const Range bytes = bytes_to_prove(buffer, count, type);
  const int result = create(buffer, count, type, rest...);
  if (result != OMPI_SUCCESS) return result;
  ompi_request_t& request = **std::get<sizeof...(rest) - 1>(std::tuple{rest...});
  immortal<PersistentBuffers>().set(&request, bytes);
  interpose<&ompi_request_t::req_start>(request, kGuardStart);
  return result;
};

// A buffered send goes out from a block of the buffer that the program has attached.
void guard_buffered_sends() {
  const char* const* name = nullptr;
  mca_base_var_get_value(mca_base_var_find("ompi", "pml", "base", "bsend_allocator"),
                         static_cast<void*>(&name), nullptr, nullptr);
  mca_allocator_base_component_t* component = mca_allocator_component_lookup(*name);
  if (component == nullptr) return;
  interpose<&mca_allocator_base_component_t::allocator_init>(
      *component, [](auto create, auto... arguments) {
        mca_allocator_base_module_t* allocator = create(arguments...);
        if (allocator == nullptr) return allocator;
        interpose<&mca_allocator_base_module_t::alc_alloc>(
            *allocator, [](auto allocate, auto* self, std::size_t size, std::size_t alignment) {
              void* block = allocate(self, size, alignment);
              if (block != nullptr && size >= smallest_registered) {
                guard->prepare(Range::of(block, size));
              }
              return block;
            });
        return allocator;
      });
}

void guard_pml(Pml& pml) {
  make_packed_byte();
  interpose_transfers(pml, kGuardMessage);
  interpose<&Pml::pml_isend_init>(pml, kNotePersistent);
  interpose<&Pml::pml_irecv_init>(pml, kNotePersistent);
  interpose<&Pml::pml_start>(pml, kGuardStart);
  interpose<&Pml::pml_probe>(pml, kRelayFirst);
  interpose<&Pml::pml_iprobe>(pml, kRelayFirst);
  interpose<&Pml::pml_mprobe>(pml, kRelayFirst);
  interpose<&Pml::pml_improbe>(pml, kRelayFirst);
  guard_buffered_sends();
}

// osc ucx transfers each piece of a datatype from where it lies, and may register the least get.
constexpr auto kGuardOrigin = [](auto call, auto origin, auto count, ompi_datatype_t* type,
                                 auto... rest) {
  guard->prepare(bytes_of(origin, count, type));
  return call(origin, count, type, rest...);
};

constexpr auto kGuardPut = [](auto call, auto origin, auto count, ompi_datatype_t* type,
                              auto... rest) {
  const std::size_t size = count * type->super.size;
  return size <= kInlinePut && size < smallest_registered
             ? kRelayFirst(call, origin, count, type, rest...)
             : kGuardOrigin(call, origin, count, type, rest...);
};

// With MPI_NO_OP there may be no origin.
constexpr auto kGuardOriginAndResult = [](auto call, auto origin, auto count, ompi_datatype_t* type,
                                          void* result, auto result_count,
                                          ompi_datatype_t* result_type, auto... rest) {
  if (origin != nullptr && type != nullptr && count > 0)
    guard->prepare(bytes_of(origin, count, type));
  guard->prepare(bytes_of(result, result_count, result_type));
  return call(origin, count, type, result, result_count, result_type, rest...);
};

void guard_window(Osc& osc) {
  interpose<&Osc::osc_put>(osc, kGuardPut);
  interpose<&Osc::osc_rput>(osc, kGuardPut);
  interpose<&Osc::osc_get>(osc, kGuardOrigin);
  interpose<&Osc::osc_rget>(osc, kGuardOrigin);
  interpose<&Osc::osc_accumulate>(osc, kGuardPut);
  interpose<&Osc::osc_raccumulate>(osc, kGuardPut);
  interpose<&Osc::osc_get_accumulate>(osc, kGuardOriginAndResult);
  interpose<&Osc::osc_rget_accumulate>(osc, kGuardOriginAndResult);
  interpose<&Osc::osc_fetch_and_op>(
      osc, [](auto call, const void* origin, void* result, ompi_datatype_t* type, auto... rest) {
        if (origin != nullptr && smallest_registered <= kInlinePut) {
          guard->prepare(bytes_of(origin, 1, type));
        }
        guard->prepare(bytes_of(result, 1, type));
        return call(origin, result, type, rest...);
      });
  interpose<&Osc::osc_compare_and_swap>(osc, [](auto call, const void* origin, const void* compare,
                                                void* result, ompi_datatype_t* type, auto... rest) {
    if (smallest_registered <= kInlinePut) guard->prepare(bytes_of(origin, 1, type));
    guard->prepare(bytes_of(result, 1, type));
    return call(origin, compare, result, type, rest...);
  });
  interpose<&Osc::osc_win_attach>(osc, [](auto attach, auto* window, void* base, std::size_t size) {
    guard->prepare(Range::of(base, size));
    return attach(window, base, size);
  });
}

}  // namespace

void adopt_pml_ucx(mca_base_component_t& component) noexcept {
  ucx::configure();
  if (MCA_ompi_pml_DIRECT_CALL) ucx::turn_caches_off("in an Open MPI built --enable-mca-direct");
  interpose<&mca_pml_base_component_t::pmlm_init>(
      reinterpret_cast<mca_pml_base_component_t&>(component), [](auto init, auto... arguments) {
        Pml* pml = init(arguments...);
        if (pml == nullptr) return pml;
        // Open MPI starts every pml that can run, and enables the one that it has chosen.
        interpose<&Pml::pml_enable>(*pml, [](auto enable, bool on) {
          if (start_guarding()) guard_pml(mca_pml);
          return enable(on);
        });
        return pml;
      });
}

void adopt_osc_ucx(mca_base_component_t& component) noexcept {
  ucx::configure();
  interpose<&ompi_osc_base_component_t::osc_select>(
      reinterpret_cast<ompi_osc_base_component_t&>(component),
      [](auto select, ompi_win_t* window, void** base, std::size_t size, auto unit, auto* comm,
         auto* info, int flavor, int* model) {
        const bool guarded = start_guarding();
        if (guarded)
          guard->prepare(flavor == MPI_WIN_FLAVOR_CREATE ? Range::of(*base, size) : Range{});
        const int result = select(window, base, size, unit, comm, info, flavor, model);
        if (guarded && result == OMPI_SUCCESS) guard_window(*window->w_osc_module);
        return result;
      });
}

void close_ucx() noexcept {
  if (guard == nullptr) return;
  opal_progress_unregister(relay_on_progress);
  guard->stop_watching();
  immortal<PersistentBuffers>().clear();
}

}  // namespace vgsafe::mca::transports
