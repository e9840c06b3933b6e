#include "cli/install.h"

#include "cli/configured.h"

namespace vgsafe::cli {
namespace {

fs::path current_prefix() {
  const fs::path bin = configured::bindir;
  std::error_code error;
  const fs::path self = fs::read_symlink("/proc/self/exe", error);
  if (error || fs::equivalent(self, bin / "vgsafe", error)) return configured::prefix;
  const fs::path up = fs::path{configured::prefix}.lexically_relative(bin);
  const fs::path moved = fs::weakly_canonical(self.parent_path() / up, error);
  const bool same_layout =
      fs::equivalent(self, moved / bin.lexically_relative(configured::prefix) / "vgsafe", error);
  return same_layout ? moved : configured::prefix;
}

Install locate() {
  const fs::path prefix = current_prefix();
  const auto place = [&](const fs::path& folder) {
    const fs::path inside = folder.lexically_relative(configured::prefix);
    return inside.empty() || *inside.begin() == ".." ? folder : prefix / inside;
  };
  return {.prefix = prefix,
          .bin = place(configured::bindir),
          .lib = place(configured::libdir),
          .libexec = place(configured::pkglibexecdir),
          .man = place(configured::mandir),
          .plugins = place(configured::plugindir),
          .openmpi_bin = fs::path{configured::ompi_info}.parent_path(),
          .openmpi_plugins = configured::ompi_plugindir,
          .openmpi_parameters = fs::path{configured::ompi_sysconfdir} / "openmpi-mca-params.conf",
          .openmpi_version = configured::ompi_version,
          .version = configured::version};
}

}  // namespace

const Install& install() {
  static const Install found = locate();
  return found;
}

}  // namespace vgsafe::cli
