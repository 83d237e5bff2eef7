#include "hlov/cli/common_flags.h"

namespace hlov::cli {

void AddModule(FlagSet& set, std::string& path) {
  set.Add("module", path, "A file of HLO text, or - for standard input").Required();
}

void AddArgumentFlags(FlagSet& set, ArgumentSource& source) {
  set.Add("--inputs", source.file, "A .npz file with the keys arg0, arg1, ...");
  set.Add("--seed", source.seed, "Decides what rng draws, and the inputs if none are given")
      .ShowsDefault();
}

void AddCodeFlags(FlagSet& set, CodeOptions& options) {
  set.AddSwitch("--strict-float", options.strict_float,
                "Give the interpreter's floats bit for bit");
  set.Add("--processor", options.processor,
          "What to compile for, such as x86-64-v3 or sm_90; the host or sm_80 unless given");
  set.Add(
         "--min-parallel-work", options.min_parallel_work,
         "The operations from which a kernel counts as large; 1 tests such kernels on small arrays")
      .ShowsDefault();
}

void AddMaxMemory(FlagSet& set, int64_t& bytes) {
  set.Add(
         "--max-memory", bytes,
         "The most that compiled code's buffers may take, such as 8GiB; what the device has unless "
         "given")
      .ByteSize();
}

void AddReport(FlagSet& set, std::string& path) {
  set.Add("--report", path, "Also write a page with pictures to this .html file");
}

void AddJunit(FlagSet& set, std::string& path) {
  set.Add("--junit", path, "Write the outcome to this file as JUnit XML");
}

void AddTime(FlagSet& set, double& seconds, const std::string& help) {
  set.Add("--time", seconds, help).Duration().Positive();
}

void AddJobs(FlagSet& set, int& jobs, const std::string& what) {
  // More is taken for a typing error.
  constexpr int kMaxJobs = 4096;
  jobs = AvailableCores();
  set.Add("--jobs", jobs, what + "; one for each core unless given").Between(1, kMaxJobs);
}

Backend BackendOrCpu(absl::string_view name) { return BackendNamed(name).value_or(Backend::kCpu); }

CompileOptions CompileOptionsFor(absl::string_view backend, CodeOptions code) {
  code.backend = BackendOrCpu(backend);
  return {.code = std::move(code)};
}

}  // namespace hlov::cli
