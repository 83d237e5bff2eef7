#include "hlov/fuzz/xla/xla_report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/xla/expectation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/xla/xla_runner.h"

namespace hlov {
namespace {

constexpr int64_t kMaxElementsInText = 1 << 12;

constexpr const char* kLoad = R"(

def load(key, dtype):
    return np.load(__file__.removesuffix(".py") + ".arrays.npz")[key].view(dtype)
)";

constexpr const char* kMain = R"(
outputs, afterwards = compile_hlo(MODULE, FLAGS)(INPUTS)
wrong = False
checks = [("output", EXPECTED, TOLERANCES, outputs), ("input", INPUTS, [0] * len(INPUTS), afterwards)]
for name, wanted, tolerances, got in checks:
    for number, (expected, tolerance, actual) in enumerate(zip(wanted, tolerances, got)):
        if actual is None:
            continue
        with np.errstate(all="ignore"):
            distance = np.abs(expected.astype(complex) - actual.astype(complex))
        close = (tolerance == np.inf) | ((tolerance > 0) & (distance <= tolerance))
        if not np.all(close | (expected == actual) | ((expected != expected) & (actual != actual))):
            print(f"{name} {number}\nexpected {expected}\nactual   {actual}")
            wrong = True
print("jax", jax.__version__, "is wrong" if wrong else "is right")
raise SystemExit(wrong)
)";

// A Python string over several lines. Nothing in the text can end it.
std::string PythonText(absl::string_view text) {
  std::string quoted;
  for (const absl::string_view line : absl::StrSplit(text, '\n'))
    absl::StrAppend(&quoted, absl::CHexEscape(line), "\n");
  return absl::StrCat("\"\"\"\n", absl::StripSuffix(quoted, "\n"), "\"\"\"");
}

// A large array is added to `large`, and loaded.
std::string PythonArrays(const Leaves& arrays, Leaves& large) {
  std::string text = "[\n";
  for (const Literal& array : arrays) {
    if (array.size() > kMaxElementsInText) {
      absl::StrAppend(&text, "    load(\"arg", large.size(), "\", \"", NumpyType(array.type()),
                      "\"),\n");
      large.push_back(array);
      continue;
    }
    std::vector<std::string> elements;
    for (int64_t i = 0; i < array.size(); ++i) {
      elements.push_back(
          IsPred(array.type()) ? absl::StrCat(array.Int(i))
          : IsInteger(array.type())
              ? ElementText(array, i)
              : absl::StrCat(IsComplex(array.type()) ? "complex" : "",
                             absl::StrReplaceAll(ElementText(array, i),
                                                 {{"inf", "np.inf"}, {"nan", "np.nan"}})));
    }
    absl::StrAppend(&text, "    np.array([", absl::StrJoin(elements, ", "), "], \"",
                    NumpyType(array.type()), "\").reshape([",
                    absl::StrJoin(array.shape().dimensions(), ", "), "]),\n");
  }
  return text + "]";
}

// An indented block, in which no text is markup.
std::string Verbatim(absl::string_view text) {
  std::string block;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripSuffix(text, "\n"), absl::ByAnyChar("\r\n")))
    absl::StrAppend(&block, line.empty() ? "" : "    ", line, "\n");
  return block;
}

std::string Listed(absl::string_view prefix, const Leaves& arrays) {
  std::string text;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const bool is_large = arrays[i].size() > kMaxElementsInText;
    absl::StrAppend(&text, prefix, i, " = ",
                    is_large ? arrays[i].shape().ToStringWithoutLayouts() : LiteralText(arrays[i]),
                    "\n");
  }
  return text.empty() ? "none" : text;
}

// Empty for a module that hlov cannot run, on which XLA may still crash.
Expectation ExpectationOf(const Module& module, const Trial& trial) {
  if (trial.any_floats) return ExpectationFor(module, trial.inputs).value_or(Expectation{});
  Leaves results = Interpret(module, trial.inputs).value_or(Interpretation{}).results;
  const Leaves zeros(results.size(), Literal::OfNumber(ElementType::kF64, 0));
  return {std::move(results), zeros};
}

}  // namespace

absl::StatusOr<XlaReport> ReportOn(const Finding& finding) {
  const Trial& trial = finding.trial;
  HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(trial.module));
  const auto [expected, tolerances] = ExpectationOf(module, trial);
  const std::string flags =
      absl::StrJoin(trial.xla_flags, ", ", [](std::string* out, const std::string& flag) {
        absl::StrAppend(out, "\"", absl::CHexEscape(flag), "\"");
      });
  XlaReport report;
  const std::string inputs = PythonArrays(trial.inputs, report.arrays);
  const std::string results = PythonArrays(expected, report.arrays);
  const std::string allowed = PythonArrays(tolerances, report.arrays);
  report.reproducer = absl::StrCat(XlaDriverSource(), report.arrays.empty() ? "" : kLoad,
                                   "\n\nMODULE = ", PythonText(trial.module), "\nFLAGS = [", flags,
                                   "]\nINPUTS = ", inputs, "\nEXPECTED = ", results,
                                   "\nTOLERANCES = ", allowed, "\n", kMain);
  report.markdown = absl::StrCat(
      finding.failure.property == "crash"  ? "# XLA:CPU crashes"
      : finding.failure.property == "hang" ? "# XLA:CPU does not finish"
                                           : "# XLA:CPU gives a wrong result",
      " on a valid module\n\n## The first wrong step, and the flags\n\n",
      Verbatim(absl::StrCat(
          finding.failure.culprit, " (", finding.failure.property, ")\n",
          trial.xla_flags.empty() ? "default flags" : absl::StrJoin(trial.xla_flags, "\n"))),
      "\n## Module\n\n", Verbatim(trial.module), "\n## Inputs\n\n",
      Verbatim(Listed("arg", trial.inputs)), "\n## Expected\n\n", Verbatim(Listed("out", expected)),
      "\n## Actual, and the version\n\n", Verbatim(finding.failure.seen), "\n## Reproducer\n\n",
      Verbatim(report.reproducer));
  return report;
}

absl::Status SaveXlaReport(const std::string& base, const Finding& finding) {
  HLOV_ASSIGN_OR_RETURN(const XlaReport report, ReportOn(finding));
  if (!report.arrays.empty())
    HLOV_RETURN_IF_ERROR(WriteNpz(base + ".arrays.npz", "arg", report.arrays));
  HLOV_RETURN_IF_ERROR(WriteFile(base + ".py", report.reproducer));
  return WriteFile(base + ".md", report.markdown);
}

}  // namespace hlov
