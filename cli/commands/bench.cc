#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/compiler/measure.h"
#include "hlov/core/base/files.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/parser.h"

namespace hlov::cli {
namespace {

struct BenchFlags {
  std::string module;
  std::string backend;
  ArgumentSource arguments;
  int64_t max_memory = 0;
  CodeOptions code;
};

void Declare(FlagSet& set, BenchFlags& flags) {
  AddModule(set, flags.module);
  set.Add("--backend", flags.backend, "What runs it; cpu unless given")
      .OneOf({"cpu", "gpu", "gpu-sim"});
  AddArgumentFlags(set, flags.arguments);
  AddMaxMemory(set, flags.max_memory);
  AddCodeFlags(set, flags.code);
}

void PrintMeasurement(const Measurement& measured, const Printer& printer) {
  const Json json = {
      {"compile_ms", measured.compile_ms},   {"run_ms", measured.run.median_ms},
      {"runs", measured.run.runs},           {"temp_bytes", measured.temp_bytes},
      {"copy_bytes", measured.copies.total}, {"loop_copy_bytes", measured.copies.in_loops}};
  std::string text = absl::StrFormat("compile  %.1f ms\n", measured.compile_ms);
  absl::StrAppendFormat(&text, "run      %.4g ms (median of %d)\n", measured.run.median_ms,
                        measured.run.runs);
  absl::StrAppendFormat(&text, "temp     %d bytes\n", measured.temp_bytes);
  absl::StrAppendFormat(&text, "copies   %d bytes, of which %d in loops\n", measured.copies.total,
                        measured.copies.in_loops);
  printer.Print(json, text);
}

Outcome Execute(const BenchFlags& flags, const Context& context) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.module));
  // Once here for the arguments, and again under the clock.
  const auto parse = [&] { return ParseModule(text, flags.module); };
  HLOV_ASSIGN_OR_RETURN(const Module module, parse());
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, LoadArguments(module, flags.arguments));
  HLOV_ASSIGN_OR_RETURN(const Measurement measured,
                        Measure(parse, arguments, CompileOptionsFor(flags.backend, flags.code),
                                {.max_bytes = flags.max_memory}));
  PrintMeasurement(measured, context.printer);
  return kFine;
}

}  // namespace

Command BenchCommand() {
  return MakeCommand(
      {.name = "bench",
       .summary = "Time compiling and running a module",
       .details = "compile_ms is from text to executable. run_ms is the median of warm runs, with "
                  "the inputs already placed."},
      Declare, Execute);
}

}  // namespace hlov::cli
