// hlov_fuzzer --target=NAME [libFuzzer's flags and folders]. libFuzzer skips flags with two dashes.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <cstdlib>
#include <cstring>
#include <iostream>

#include "hlov/core/base/files.h"
#include "hlov/fuzz/byte_targets.h"
#include "hlov/fuzz/sanitizer_options.h"

HLOV_DEFINE_ASAN_OPTIONS()

namespace {

const hlov::ByteTarget* target = nullptr;
std::string artifact_prefix;

absl::string_view View(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  for (absl::string_view argument : absl::MakeConstSpan(*argv, *argc)) {
    if (absl::ConsumePrefix(&argument, "-artifact_prefix="))
      artifact_prefix = std::string(argument);
    for (const hlov::ByteTarget& each : hlov::ByteTargets()) {
      if (argument == absl::StrCat("--target=", each.name)) target = &each;
    }
  }
  if (target) return 0;
  std::cerr << "give --target= with one of the names on standard output\n";
  for (const hlov::ByteTarget& each : hlov::ByteTargets()) std::cout << each.name << '\n';
  std::exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::optional<std::string> fault = target->run(View(data, size));
  if (!fault) return 0;
  std::cerr << *fault << '\n';
  if (absl::StartsWith(*fault, "// hlov-finding"))
    hlov::WriteFile(artifact_prefix + "finding.hlo", *fault).IgnoreError();
  std::abort();
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  // A parser mostly needs broken bytes. The compiler needs modules whose reducers are still sound.
  constexpr unsigned kStructuredOneIn = 16;
  if (absl::StartsWith(target->name, "parse-") && seed % kStructuredOneIn != 0)
    return LLVMFuzzerMutate(data, size, max_size);
  return hlov::MutateInPlace(target->mutate, data, size, max_size, seed);
}

}  // extern "C"
