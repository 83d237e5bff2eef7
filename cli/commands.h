// The subcommands. Each prints its result and gives the exit code; main prints errors.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hlov/compiler/compile.h"

namespace hlov::cli {

enum ExitCode : uint8_t { kFine = 0, kFault = 1, kBadInput = 2, kUndecided = 3 };
using Outcome = absl::StatusOr<ExitCode>;

// The flags of all subcommands. Each subcommand accepts only those that it reads.
struct Flags {
  bool json = false;
  std::string module;
  std::string second_file;
  std::vector<std::string> findings;
  CompileOptions compile;

  std::vector<Pass> own_passes;
  std::string report;

  // If empty, the CPU, or what an executable was compiled for.
  std::string backend;
  std::string inputs;
  std::string output;
  std::string expect;
  double tolerance = 0;
  uint64_t seed = 0;
  int64_t max_memory = 0;
  int64_t max_steps = 1'000'000'000;

  std::vector<std::string> passes;
  std::string target;
  bool no_verify = false;
  bool explain_copies = false;
  std::string emit;
  std::string dump_to;

  bool real = false;
  std::string only;
  std::string witness;
  std::string emit_smt;

  int64_t count = 0;
  double seconds = 0;
  std::optional<uint64_t> campaign_seed;
  int jobs = 0;
  std::string shard = "0/1";
  std::string out;
  std::string test;
  std::string pass_command;
  std::string corpus;
  std::vector<std::string> known;
  std::string junit;
  std::vector<std::string> folders;
};

Outcome Run(const Flags& flags);
Outcome Opt(const Flags& flags);
Outcome Compile(const Flags& flags);
Outcome Bench(const Flags& flags);
Outcome Ops(const Flags& flags);
Outcome Check(const Flags& flags);
Outcome Prove(const Flags& flags);
Outcome ProveBuffers(const Flags& flags);
Outcome Gen(const Flags& flags);
Outcome Fuzz(const Flags& flags);
Outcome Merge(const Flags& flags);
Outcome Reduce(const Flags& flags);
Outcome Repro(const Flags& flags);

}  // namespace hlov::cli
