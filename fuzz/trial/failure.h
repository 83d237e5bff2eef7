#pragma once

#include <string>

namespace hlov {

// The culprits that are no pass, beside `buffer-assignment` and those of BackendCulprit.
namespace culprits {
// Whatever judges a step: the prover, or the interpreter.
inline constexpr const char* kChecker = "checker";
// It gave a verdict that a run contradicts.
inline constexpr const char* kProver = "prover";
// It made a malformed trial.
inline constexpr const char* kGenerator = "generator";
// XLA, where its dump does not say which part.
inline constexpr const char* kXla = "xla";
// The way from HLO text into XLA, before its first pass.
inline constexpr const char* kXlaImport = "import";
}  // namespace culprits

// What can fail, beside the properties of `hlov check`.
namespace properties {
// Generated code gave a wrong result or effect, or overwrote an argument.
inline constexpr const char* kResult = "result";
// A valid module was refused.
inline constexpr const char* kError = "error";
inline constexpr const char* kCrash = "crash";
inline constexpr const char* kHang = "hang";
inline constexpr const char* kMemory = "memory";
}  // namespace properties

// Culprits are open-ended, since a pass of XLA's or of a user's may have any name.
struct Failure {
  std::string culprit;
  std::string property;
  // What was observed, for a person to read.
  std::string seen;

  // Names the folder of such findings.
  std::string cause() const { return culprit + "-" + property; }
  // The cause, and for a crash its signal and the place of a failed check. Equal for the same
  // failure on a smaller module.
  std::string signature() const;
};

}  // namespace hlov
