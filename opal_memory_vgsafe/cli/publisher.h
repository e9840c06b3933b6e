// Delivers a report in the forms that the user asked for.
#pragma once

#include <cstdio>

#include "cli/baseline.h"
#include "cli/inputs.h"

namespace vgsafe::cli {

class Publisher {
 public:
  // Reads the baseline and checks the files' places now, so that no long run is wasted on a typo.
  explicit Publisher(ReportOptions options);

  // The terminal form goes to `terminal`, unless another form takes its place there.
  Status report_on(const Inputs& inputs, std::FILE* terminal) const;
  // Also leaves report.json and report.html in the run's folder.
  Status finish_run(const fs::path& run) const;

 private:
  [[nodiscard]] Report prepare(const Inputs& inputs) const;
  void publish(Report& report, std::FILE* terminal) const;

  ReportOptions options_;
  std::optional<Baseline> baseline_;
};

void print(std::FILE* stream, std::string_view text);
bool wants_colour(std::FILE* stream);

}  // namespace vgsafe::cli
