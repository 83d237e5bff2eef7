#include "hlov/fuzz/xla_report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "hlov/core/text/literal_text.h"
#include "hlov/core/text/parser.h"
#include "hlov/oracles/interpreter.h"
#include "hlov/oracles/xla_runner.h"

namespace hlov {
namespace {

constexpr const char* kMain = R"(
outputs, afterwards = compile_hlo(MODULE, FLAGS)(INPUTS)
wrong = False
for name, wanted, got in (("output", EXPECTED, outputs), ("input", INPUTS, afterwards)):
    for number, (expected, actual) in enumerate(zip(wanted, got)):
        if actual is not None and not np.array_equal(expected, actual, equal_nan=True):
            print(f"{name} {number}\nexpected {expected.tolist()}\nactual   {actual.tolist()}")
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

std::string NumpyType(ElementType type) {
  if (IsPred(type)) return "bool";
  return absl::StrCat(type == ElementType::kBF16 ? "bfloat"
                      : IsSigned(type)           ? "int"
                      : IsUnsigned(type)         ? "uint"
                      : IsFloat(type)            ? "float"
                                                 : "complex",
                      BitWidth(type));
}

std::string PythonArrays(const Leaves& arrays) {
  std::string text = "[\n";
  for (const Literal& array : arrays) {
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
  for (size_t i = 0; i < arrays.size(); ++i)
    absl::StrAppend(&text, prefix, i, " = ", LiteralText(arrays[i]), "\n");
  return text.empty() ? "none" : text;
}

}  // namespace

absl::StatusOr<XlaReport> ReportOn(const Finding& finding) {
  const Trial& trial = finding.trial;
  HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(trial.module));
  const Leaves expected = Interpret(module, trial.inputs).value_or(Interpretation{}).results;
  const std::string flags =
      absl::StrJoin(trial.xla_flags, ", ", [](std::string* out, const std::string& flag) {
        absl::StrAppend(out, "\"", absl::CHexEscape(flag), "\"");
      });
  XlaReport report;
  report.reproducer = absl::StrCat(XlaDriverSource(), "\n\nMODULE = ", PythonText(trial.module),
                                   "\nFLAGS = [", flags, "]\nINPUTS = ", PythonArrays(trial.inputs),
                                   "\nEXPECTED = ", PythonArrays(expected), "\n", kMain);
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

}  // namespace hlov
