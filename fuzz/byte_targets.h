// What each libFuzzer target does with its bytes. Nothing here needs libFuzzer itself.
#pragma once

#include <absl/types/span.h>

#include <optional>
#include <string>

#include "hlov/compiler/compile.h"
#include "hlov/fuzz/sanitizer_options.h"

namespace hlov {

struct ByteTarget {
  using Mutator = std::string (*)(absl::string_view input, uint64_t seed);

  const char* name;
  // Describes the failure, if there is one. For the compiler, that is the text of a finding.
  std::optional<std::string> (*run)(absl::string_view input);
  // Gives an input that has the target's structure: a small change to `input` if that has it.
  Mutator mutate;
};

absl::Span<const ByteTarget> ByteTargets();

// These have the forms of libFuzzer's hooks. FuzzPass prints a finding and aborts if the pass is
// wrong.
int FuzzPass(const Pass& pass, const uint8_t* data, size_t size);
size_t MutateInPlace(ByteTarget::Mutator mutate, uint8_t* data, size_t size, size_t max_size,
                     unsigned seed);
size_t MutateModuleInPlace(uint8_t* data, size_t size, size_t max_size, unsigned seed);

}  // namespace hlov

// A program with an __asan_default_options of its own defines HLOV_NO_ASAN_OPTIONS before it
// includes this header.
#ifdef HLOV_NO_ASAN_OPTIONS
#define HLOV_FUZZ_PASS_ASAN_OPTIONS
#else
#define HLOV_FUZZ_PASS_ASAN_OPTIONS HLOV_DEFINE_ASAN_OPTIONS()
#endif

// Makes this file a libFuzzer target for one hlov::Pass.
#define HLOV_FUZZ_PASS(...)                                                              \
  HLOV_FUZZ_PASS_ASAN_OPTIONS                                                            \
  extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {              \
    return ::hlov::FuzzPass(__VA_ARGS__, data, size);                                    \
  }                                                                                      \
  extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, \
                                            unsigned seed) {                             \
    return ::hlov::MutateModuleInPlace(data, size, max_size, seed);                      \
  }
