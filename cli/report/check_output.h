// What `hlov check` prints.
#pragma once

#include "hlov/cli/printer.h"
#include "hlov/proofs/check/check.h"

namespace hlov::cli {

struct ModuleReport {
  // Empty for hlov's compilation of a single file.
  std::string name;
  CheckReport report;
  bool is_finished = false;
  // Its part of the page, if one was asked for.
  std::string section;
};

// Gives the lines for verdicts as they come, in the order of the modules and their steps.
class VerdictStream {
 public:
  // What has not been given before. For many modules, that is a line each and the steps at fault.
  std::string Next(const std::vector<ModuleReport>& modules);

 private:
  std::string NextSteps(const ModuleReport& module);

  size_t next_module_ = 0;
  size_t next_step_ = 0;
};

Verdict VerdictOf(const std::vector<ModuleReport>& modules);
// The first module with a refuted step, or null.
const ModuleReport* ModuleAtFault(const std::vector<ModuleReport>& modules);

// Totals, the few steps worth a look, and the verdict. Its length does not grow with the dump.
std::string SummaryText(const std::vector<ModuleReport>& modules);
Json ReportJson(const std::vector<ModuleReport>& modules);

}  // namespace hlov::cli
