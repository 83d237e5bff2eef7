// Ways to write modules briefly, look into them and run them, for tests and benchmarks.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hlov/compiler/compile.h"
#include "hlov/core/base/run_program.h"
#include "hlov/core/ir/module.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// Stops the program with the error, if there is one.
template <typename T>
T OrDie(absl::StatusOr<T> result) {
  if (!result.ok()) FailCheck(__FILE_NAME__, __LINE__, result.status().ToString().c_str());
  return *std::move(result);
}

Module Parse(absl::string_view text);

// The computations `test` and `body` of a loop whose slot 0 counts up to `trips`, each with
// `suffix` after its name. The body has its `state`, the slots `i`, `a`, `b` and so on, and `next`
// for i + 1.
std::string Loop(const std::vector<std::string>& slots, absl::string_view body, int64_t trips = 3,
                 absl::string_view suffix = "");

// The scalar computation `name`, which returns `opcode(x, y)`.
std::string Combiner(absl::string_view name, absl::string_view type, absl::string_view opcode);

Instruction& Named(const Module& module, absl::string_view name);
// Over all computations that the entry reaches, or those whose names start with `prefix`.
std::vector<Instruction*> OpsOf(const Module& module, Opcode opcode, absl::string_view prefix = "");
int CountOps(const Module& module, Opcode opcode, absl::string_view prefix = "");

// From and to text such as `s32[2] {1, 2}`.
Leaves Values(const std::vector<std::string>& texts);
std::vector<std::string> Texts(const Leaves& values);

// Options with which a proof is also run, so that a false one fails the test.
CheckOptions DoubleChecking();

// Runs a pass on a copy of the module. The test fails unless the result is valid and proved
// equivalent, and the pass is right about whether it changed anything.
Module AfterProvedPass(const Module& module, const Pass& pass);
// The same for the pass of hlov's that has this name.
Module AfterProvedPass(const Module& module, absl::string_view pass);

// The test fails unless native code gives the interpreter's results and effects exactly.
void ExpectCodeMatchesInterpreter(const Module& module,
                                  const CodeOptions& options = {.strict_float = true});

// A new folder that goes away with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  const std::filesystem::path& path() const { return *path_; }
  std::filesystem::path Write(const std::string& name, absl::string_view contents) const;
  ProgramOutput Run(const std::vector<std::string>& words, absl::string_view input = "") const {
    return OrDie(RunProgram(words, input, path()));
  }

 private:
  std::shared_ptr<const std::filesystem::path> path_;
};

}  // namespace hlov
