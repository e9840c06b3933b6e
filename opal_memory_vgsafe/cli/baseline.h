// Tells new problems from those of an earlier run.
#pragma once

#include <map>

#include "cli/report.h"

namespace vgsafe::cli {

// The report that `vgsafe run` leaves in a run's folder.
inline constexpr const char* kSavedReport = "report.json";

class Baseline {
 public:
  // `path` is a JSON report, or anything that `vgsafe report` reads.
  explicit Baseline(const std::string& path);

  void mark_known(Report& report) const;

 private:
  struct Known {
    std::string source;  // without blanks; empty if it was not to be had
    unsigned line;
  };

  void read_report(const std::string& file);

  std::multimap<std::string, Known> known_;  // by fingerprint
};

}  // namespace vgsafe::cli
