#include "mca/variables.h"

#include <cinttypes>
#include <cstdio>

extern "C" {
#include "opal/mca/base/mca_base_pvar.h"
#include "opal/mca/base/mca_base_var.h"
#include "opal/util/proc.h"
}

#include "cache/cache.h"
#include "mca/tools.h"
#include "mca/transports.h"
#include "os/message.h"
#include "pool/pool.h"

namespace vgsafe::mca::variables {
namespace {

constinit Parameter stats{{
    .name = "stats",
    .help = "Print each rank's counters at MPI_Finalize",
    .kind = Parameter::Kind::flag,
    .initial = 0,
}};
constexpr std::array kOwnParameters{&stats};

// All are strings to Open MPI, whose own parser lets bad numbers pass.
constinit std::array<char*, 64> texts{};

template <typename Visit>
void for_each_parameter(Visit visit) {
  std::size_t index = 0;
  for (const auto list :
       {std::span<Parameter* const>{kOwnParameters}, Cache::parameters(), watch::parameters(),
        pool::parameters(), transports::parameters(), tools::parameters()}) {
    for (Parameter* parameter : list) visit(*parameter, texts.at(index++));
  }
}

template <typename Visit>
void for_each_counter(Visit visit) {
  for (const auto list : {Cache::counters(), pool::counters(), transports::counters()}) {
    for (Counter* counter : list) visit(*counter);
  }
}

int read_counter(const mca_base_pvar_t* variable, void* value, void* /*object*/) {
  *static_cast<unsigned long long*>(value) = static_cast<const Counter*>(variable->ctx)->value();
  return OPAL_SUCCESS;
}

}  // namespace

void register_all(const mca_base_component_t& component) noexcept {
  for_each_parameter([&](const Parameter& parameter, char*& text) {
    Parameter::Text initial = parameter.text();
    text = initial.data();  // Open MPI replaces it with a copy.
    mca_base_component_var_register(&component, parameter.spec().name, parameter.spec().help,
                                    MCA_BASE_VAR_TYPE_STRING, nullptr, 0, mca_base_var_flag_t{},
                                    OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_READONLY,
                                    static_cast<void*>(&text));
  });
  tools::register_parameters();
  for_each_counter([&](Counter& counter) {
    mca_base_component_pvar_register(
        &component, counter.name, counter.help, OPAL_INFO_LVL_4,
        counter.kind == Counter::Kind::level ? MCA_BASE_PVAR_CLASS_LEVEL
                                             : MCA_BASE_PVAR_CLASS_COUNTER,
        MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, nullptr, MCA_BASE_VAR_BIND_NO_OBJECT,
        static_cast<mca_base_pvar_flag_t>(MCA_BASE_PVAR_FLAG_READONLY |
                                          MCA_BASE_PVAR_FLAG_CONTINUOUS),
        read_counter, nullptr, nullptr, &counter);
  });
}

bool apply() noexcept {
  bool all_good = true;
  for_each_parameter([&](Parameter& parameter, const char* text) {
    all_good &= parameter.set(text != nullptr ? text : "");
  });
  return all_good;
}

void print_counters_if_asked() noexcept {
  if (!stats.on()) return;
  std::array<char, 1800> line{};
  for_each_counter([&line](const Counter& counter) {
    const std::size_t used = std::strlen(line.data());
    std::snprintf(line.data() + used, line.size() - used, " %s=%" PRIu64, counter.name,
                  counter.value());
  });
  say("rank %u:%s", static_cast<unsigned>(opal_proc_local_get()->proc_name.vpid), line.data());
}

}  // namespace vgsafe::mca::variables
