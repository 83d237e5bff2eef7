#include "hlov/fuzz/xla/xla_report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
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

constexpr const char* kDumpOnly = R"(
import tempfile

folder = tempfile.mkdtemp(prefix="dump-")
print("The dump is in", folder, "and `hlov check` shows its first wrong step.")
compile_hlo(MODULE, FLAGS, folder)
)";

constexpr const char* kHowItWasShown =
    "Nothing ran on a GPU. XLA compiled the module for an H100 and dumped it after each pass.\n"
    "hlov's interpreter ran what that step changed, and shows what is described below.\n"
    "A later pass may hide the fault, and XLA may mean an op otherwise than hlov does.";

// A Python string over several lines. Nothing in the text can end it.
std::string PythonText(absl::string_view text) {
  std::string quoted;
  for (const absl::string_view line : absl::StrSplit(text, '\n'))
    absl::StrAppend(&quoted, absl::CHexEscape(line), "\n");
  return absl::StrCat("\"\"\"\n", absl::StripSuffix(quoted, "\n"), "\"\"\"");
}

std::string PythonElement(const Literal& array, int64_t index) {
  if (IsPred(array.type())) return absl::StrCat(array.Int(index));
  std::string text = ElementText(array, index);
  if (IsInteger(array.type())) return text;
  text = absl::StrReplaceAll(text, {{"inf", "np.inf"}, {"nan", "np.nan"}});
  // HLO writes a complex number as a pair in parentheses.
  return IsComplex(array.type()) ? "complex" + text : text;
}

// A large array is added to `stored`, and loaded from there.
std::string PythonArray(const Literal& array, Leaves& stored) {
  const std::string type = NumpyType(array.type());
  if (array.size() > kMaxElementsInText) {
    stored.push_back(array);
    return absl::StrFormat(R"(load("arg%d", "%s"))", stored.size() - 1, type);
  }
  std::vector<std::string> elements;
  for (int64_t i = 0; i < array.size(); ++i) elements.push_back(PythonElement(array, i));
  return absl::StrFormat(R"(np.array([%s], "%s").reshape([%s]))", absl::StrJoin(elements, ", "),
                         type, absl::StrJoin(array.shape().dimensions(), ", "));
}

std::string PythonArrays(const Leaves& arrays, Leaves& stored) {
  std::string text = "[\n";
  for (const Literal& array : arrays)
    absl::StrAppend(&text, "    ", PythonArray(array, stored), ",\n");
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

std::string ArrayLines(absl::string_view prefix, const Leaves& arrays) {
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
  return {.results = std::move(results), .tolerances = zeros};
}

// The arrays that are too large for the text are added to `stored`.
std::string Reproducer(const Trial& trial, const Expectation& expected, Leaves& stored) {
  std::vector<std::string> flags;
  for (const std::string& flag : trial.xla_flags)
    flags.push_back(absl::StrCat("\"", absl::CHexEscape(flag), "\""));
  std::string data = absl::StrCat("MODULE = ", PythonText(trial.module), "\n");
  absl::StrAppend(&data, "FLAGS = [", absl::StrJoin(flags, ", "), "]\n");
  if (trial.target == FuzzTarget::kXlaGpu)
    return absl::StrCat(XlaDriverSource(XlaPlatform::kGpu), "\n\n", data, kDumpOnly);
  absl::StrAppend(&data, "INPUTS = ", PythonArrays(trial.inputs, stored), "\n");
  absl::StrAppend(&data, "EXPECTED = ", PythonArrays(expected.results, stored), "\n");
  absl::StrAppend(&data, "TOLERANCES = ", PythonArrays(expected.tolerances, stored), "\n");
  return absl::StrCat(XlaDriverSource(XlaPlatform::kCpu), stored.empty() ? "" : kLoad, "\n\n", data,
                      kMain);
}

const char* Symptom(const Finding& finding) {
  const Failure& failure = finding.failure;
  if (failure.property == properties::kCrash) return "crashes";
  if (failure.property == properties::kHang) return "does not finish";
  return finding.trial.target == FuzzTarget::kXlaGpu ? "takes a wrong step"
                                                     : "gives a wrong result";
}

std::string Markdown(const Finding& finding, const Leaves& expected, absl::string_view reproducer) {
  const Trial& trial = finding.trial;
  const Failure& failure = finding.failure;
  const bool is_gpu = trial.target == FuzzTarget::kXlaGpu;
  std::string text =
      absl::StrCat("# XLA:", is_gpu ? "GPU " : "CPU ", Symptom(finding), " on a valid module\n");
  const auto add_section = [&](absl::string_view title, absl::string_view body) {
    absl::StrAppend(&text, "\n## ", title, "\n\n", Verbatim(body));
  };
  const std::string flags =
      trial.xla_flags.empty() ? "default flags" : absl::StrJoin(trial.xla_flags, "\n");
  add_section("The first wrong step, and the flags",
              absl::StrCat(failure.culprit, " (", failure.property, ")\n", flags));
  if (is_gpu && failure.culprit != culprits::kXla) add_section("How it was shown", kHowItWasShown);
  add_section("Module", trial.module);
  add_section("Inputs", ArrayLines("arg", trial.inputs));
  add_section("Expected", ArrayLines("out", expected));
  add_section("Actual, and the version", failure.seen);
  add_section("Reproducer", reproducer);
  return text;
}

}  // namespace

absl::StatusOr<XlaReport> ReportOn(const Finding& finding) {
  HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(finding.trial.module));
  const Expectation expected = ExpectationOf(module, finding.trial);
  XlaReport report;
  report.reproducer = Reproducer(finding.trial, expected, report.arrays);
  report.markdown = Markdown(finding, expected.results, report.reproducer);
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
