// Where vgsafe and its Open MPI are installed.
#pragma once

#include <filesystem>

namespace vgsafe::cli {

namespace fs = std::filesystem;

struct Install {
  fs::path prefix;
  fs::path bin;
  fs::path lib;
  fs::path libexec;
  fs::path man;
  fs::path plugins;
  fs::path openmpi_bin;
  fs::path openmpi_plugins;
  fs::path openmpi_parameters;  // the site's parameter file
  const char* openmpi_version;
  const char* version;

  [[nodiscard]] fs::path plugin(const std::string& framework) const {
    return plugins / ("mca_" + framework + "_vgsafe.so");
  }
  [[nodiscard]] fs::path heap() const { return lib / "libvgsafe-malloc.so"; }
};

// The configured folders, moved along with the command if the whole prefix was moved.
const Install& install();

}  // namespace vgsafe::cli
