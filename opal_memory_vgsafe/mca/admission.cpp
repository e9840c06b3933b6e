#include "mca/admission.h"

#include "mca/entry_points.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

extern "C" {
#include "ompi/mca/hook/base/base.h"
#include "opal/datatype/opal_convertor.h"
#include "opal/mca/base/mca_base_var.h"
#include "opal/mca/memory/base/base.h"
#include "opal/mca/mpool/base/base.h"
#include "opal/mca/rcache/base/base.h"
}

#include "os/message.h"

#define VGSAFE_TEXT(major, minor, release) #major "." #minor "." #release
#define VGSAFE_VERSION_TEXT(...) VGSAFE_TEXT(__VA_ARGS__)

namespace vgsafe::mca {
namespace {

constexpr char kOurVersion[] = VGSAFE_VERSION_TEXT(VGSAFE_VERSION_NUMBERS);
constexpr char kBuiltFor[] =
    VGSAFE_VERSION_TEXT(OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION, OPAL_RELEASE_VERSION);

using Text = std::array<char, PATH_MAX + 512>;

// What a framework's parameter says of vgsafe. It is a list, and a leading ^ negates it.
enum class Choice { open, named, left_out };

Choice choice_in(const char* list) noexcept {
  if (list == nullptr || *list == '\0') return Choice::open;
  const char* name = list + std::strspn(list, "^");
  const bool negated = name != list;
  for (;; ++name) {
    const std::size_t length = std::strcspn(name, ",");
    if (std::string_view{name, length} == kName) return negated ? Choice::left_out : Choice::named;
    name += length;
    if (*name == '\0') return negated ? Choice::open : Choice::left_out;
  }
}

// Does not register the framework, which would load all of its plugins.
Choice choice_for(const mca_base_framework_t& framework) noexcept {
  if (framework.framework_refcnt > 0) return choice_in(framework.framework_selection);
  static char* list = nullptr;
  const int index =
      mca_base_var_register(framework.framework_project, framework.framework_name, nullptr, nullptr,
                            "Which of this framework's components to use", MCA_BASE_VAR_TYPE_STRING,
                            nullptr, 0, MCA_BASE_VAR_FLAG_SETTABLE, OPAL_INFO_LVL_2,
                            MCA_BASE_VAR_SCOPE_ALL_EQ, static_cast<void*>(&list));
  const Choice choice = choice_in(list);
  mca_base_var_deregister(index);
  return choice;
}

// The three numbers of "Open MPI v5.0.7rc1, package: ...".
const char* running_version(Text& text) noexcept {
  int length = 0;
  PMPI_Get_library_version(text.data(), &length);
  char* version = text.data() + std::strcspn(text.data(), "0123456789");
  version[std::strspn(version, "0123456789.")] = '\0';
  return version;
}

// Options such as --enable-debug and --with-cuda change the objects within one release.
const opal_class_t* resized_class() noexcept {
  const std::pair<const opal_class_t*, std::size_t> expected[] = {
      {OBJ_CLASS(opal_object_t), sizeof(opal_object_t)},
      {OBJ_CLASS(opal_convertor_t), sizeof(opal_convertor_t)},
      {OBJ_CLASS(mca_rcache_base_registration_t), sizeof(mca_rcache_base_registration_t)},
      {OBJ_CLASS(ompi_communicator_t), sizeof(ompi_communicator_t)},
      {OBJ_CLASS(ompi_request_t), sizeof(ompi_request_t)},
  };
  for (const auto& [objects, size] : expected) {
    if (objects->cls_sizeof != size) return objects;
  }
  return nullptr;
}

const char* file_of(const void* address) noexcept {
  Dl_info found{};
  dladdr(address, &found);
  return found.dli_fname;
}

void require_this_open_mpi() noexcept {
  if (fits_open_mpi()) return;
  Text text{};
  const char* running = running_version(text);
  const bool same_release = std::strcmp(running, kBuiltFor) == 0;
  refuse(
      "%s was built for Open MPI %s, but this is Open MPI %s (%s)%s%s. Build vgsafe for it, with "
      "--with-openmpi=PREFIX",
      file_of(kOurVersion), kBuiltFor, running, file_of(opal_object_t_class.cls_name),
      same_release ? ", configured in a way that changes " : "",
      same_release ? resized_class()->cls_name : "");
}

bool same_build(const mca_base_component_t& theirs) noexcept {
  constexpr mca_base_component_t kOurs =
      component({OPAL_MEMORY_BASE_VERSION_2_0_0}, nullptr, nullptr);
  const auto versions = [](const mca_base_component_t& of) {
    return std::array{of.mca_component_major_version,   of.mca_component_minor_version,
                      of.mca_component_release_version, of.mca_project_major_version,
                      of.mca_project_minor_version,     of.mca_project_release_version};
  };
  return versions(theirs) == versions(kOurs);
}

// Loads the plugin beside this one, since Open MPI would drop the reason why it cannot.
void require_plugin(const mca_base_framework_t& framework) noexcept {
  const char* kind = framework.framework_name;
  if (choice_for(framework) == Choice::left_out) {
    refuse("the parameter %s leaves out vgsafe's %s plugin. Let that list admit vgsafe", kind,
           kind);
  }
  const char* own = file_of(kOurVersion);
  const int folder = static_cast<int>(std::strrchr(own, '/') - own);
  Text file{};
  Text symbol{};
  std::snprintf(file.data(), file.size(), "%.*s/mca_%s_%s.so", folder, own, kind, kName);
  std::snprintf(symbol.data(), symbol.size(), "mca_%s_%s_component", kind, kName);
  void* plugin = dlopen(file.data(), RTLD_NOW);
  const auto* found =
      static_cast<mca_base_component_t*>(plugin ? dlsym(plugin, symbol.data()) : nullptr);
  if (found == nullptr) {
    refuse("vgsafe %s for Open MPI %s is not whole: %s. Install it again", kOurVersion, kBuiltFor,
           dlerror());
  }
  if (!same_build(*found)) {
    refuse(
        "vgsafe %s for Open MPI %s is not whole: %s is of vgsafe %d.%d.%d for Open MPI %d.%d.%d. "
        "Install it again",
        kOurVersion, kBuiltFor, file.data(), found->mca_component_major_version,
        found->mca_component_minor_version, found->mca_component_release_version,
        found->mca_project_major_version, found->mca_project_minor_version,
        found->mca_project_release_version);
  }
  dlclose(plugin);
}

}  // namespace

bool fits_open_mpi() noexcept {
  Text text{};
  return std::strcmp(running_version(text), kBuiltFor) == 0 && resized_class() == nullptr;
}

bool admitted() noexcept {
  if (choice_for(opal_memory_base_framework) != Choice::named) return false;
  require_this_open_mpi();
  for (const mca_base_framework_t* framework :
       {&ompi_hook_base_framework, &opal_memory_base_framework, &opal_rcache_base_framework,
        &opal_mpool_base_framework}) {
    require_plugin(*framework);
  }
  return true;
}

bool start_if_admitted() noexcept {
  if (!admitted()) return false;
  mca_base_framework_open(&opal_memory_base_framework, MCA_BASE_OPEN_DEFAULT);
  if (selected() == nullptr) refuse("Open MPI did not select vgsafe. Set memory to vgsafe alone");
  return true;
}

void refuse(const char* format, ...) noexcept {
  Text cause{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(cause.data(), cause.size(), format, arguments);
  va_end(arguments);
  // The launcher ends all ranks once one has gone, so the others give the speaker time.
  constexpr unsigned kSpeakersSeconds = 20;
  if (!speaks_for_node()) sleep(kSpeakersSeconds);
  say("stopping the job: %s, or run without vgsafe: --mca memory ^vgsafe", cause.data());
  std::fflush(nullptr);
  _exit(EXIT_FAILURE);
}

}  // namespace vgsafe::mca
