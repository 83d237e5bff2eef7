// Flags that several commands have.
#pragma once

#include "hlov/cli/flag_set.h"
#include "hlov/cli/io.h"
#include "hlov/compiler/compile.h"

namespace hlov::cli {

void AddModule(FlagSet& set, std::string& path);
// --inputs and --seed.
void AddArgumentFlags(FlagSet& set, ArgumentSource& source);
// --strict-float and --processor.
void AddCodeFlags(FlagSet& set, CodeOptions& options);
void AddMaxMemory(FlagSet& set, int64_t& bytes);
void AddReport(FlagSet& set, std::string& path);
void AddJunit(FlagSet& set, std::string& path);
void AddTime(FlagSet& set, double& seconds, const std::string& help);
// `what` names the things that are counted. Unless the flag is given, `jobs` is the number of
// cores.
void AddJobs(FlagSet& set, int& jobs, const std::string& what);

// For the value of --backend or --target, which is empty if the flag was not given.
Backend BackendOrCpu(absl::string_view name);
CompileOptions CompileOptionsFor(absl::string_view backend, CodeOptions code);

}  // namespace hlov::cli
