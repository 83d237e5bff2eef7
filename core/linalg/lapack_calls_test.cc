#include "hlov/core/linalg/lapack_calls.h"

#include <absl/strings/substitute.h>

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

Module Cholesky(absl::string_view result, absl::string_view config,
                absl::string_view layout = "{1,2,0}") {
  return Parse(absl::Substitute(R"(main {
    a = f32[2,2,2] parameter(0)
    ROOT r = ($0, s32[2]) custom-call(a), custom_call_target="lapack_spotrf_ffi",
        operand_layout_constraints={f32[2,2,2]$2}, backend_config=$1
  })",
                                result, config, layout));
}

// The second is not positive definite.
Leaves Matrices() { return Values({"f32[2,2,2] {{{4, 7}, {2, 10}}, {{1, 7}, {2, 4}}}"}); }

TEST(LapackCallsTest, RunInTheInterpreterAndOnEachBackEnd) {
  const Module module = Cholesky("f32[2,2,2]{1,2,0}", "{uplo = 76 : ui8}");
  const auto expected =
      ElementsAre(testing::StartsWith("f32[2,2,2] {{{2, 7}, {1, 3}}, "), "s32[2] {0, 2}");
  EXPECT_THAT(Texts(OrDie(Interpret(module, Matrices())).results), expected);
  for (const Backend backend : {Backend::kCpu, Backend::kGpuSim}) {
    const Executable executable = OrDie(Compile(module.Clone(), {.code = {.backend = backend}}));
    EXPECT_THAT(Texts(OrDie(executable.Run(Matrices()))), expected);
  }
}

TEST(LapackCallsTest, RefuseWhatDoesNotFitTheirRoutine) {
  constexpr const char* kResult = "f32[2,2,2]{1,2,0}";
  constexpr const char* kLower = "{uplo = 76 : ui8}";
  EXPECT_THAT(Interpret(Cholesky("f32[2,1,1]{1,2,0}", kLower), Matrices()),
              FailsWith("f32[2,1,1]"));
  EXPECT_THAT(Interpret(Cholesky("f64[2,2,2]{1,2,0}", kLower), Matrices()),
              FailsWith("f64[2,2,2]"));
  EXPECT_THAT(Interpret(Cholesky(kResult, kLower, "{2,1,0}"), Matrices()), FailsWith("{2,1,0}"));
  EXPECT_THAT(Interpret(Cholesky(kResult, "{uplo = 77 : ui8}"), Matrices()), FailsWith("uplo"));
  EXPECT_THAT(Interpret(Cholesky(kResult, "{}"), Matrices()), FailsWith("lacks the option uplo"));
}

}  // namespace
}  // namespace hlov
