#include "hlov/cli/report/figures.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include "hlov/cli/report/html.h"
#include "hlov/core/base/files.h"
#include "hlov/core/base/run_program.h"
#include "hlov/core/text/dot.h"

namespace hlov {
namespace {

using html::Tag;
using Instructions = std::set<const Instruction*>;

// Nobody reads more than these.
constexpr int64_t kMaxDiffLines = 400;
constexpr int64_t kMaxGraphNodes = 60;

absl::StatusOr<ProgramOutput> RunDiff(const std::string& before, const std::string& after,
                                      int context) {
  HLOV_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryFolder());
  HLOV_RETURN_IF_ERROR(WriteFile(*folder / "before", before));
  return RunProgram({"diff", "--text", absl::StrCat("--unified=", context), "--label=before",
                     "--label=after", "before", "-"},
                    after, *folder);
}

absl::string_view ClassOfDiffLine(absl::string_view line) {
  switch (line[0]) {
    case '+': return "added";
    case '-': return "removed";
    case '@': return "quiet";
    default: return "";
  }
}

// Adds the operands and users of the instructions, while there is room.
Instructions WithNeighbours(const Module& module, const Instructions& core) {
  Instructions grown = core;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      for (const Instruction* operand : op->operands) {
        if (std::ssize(grown) >= kMaxGraphNodes) return grown;
        if (core.contains(op) || core.contains(operand)) grown.insert({op, operand});
      }
    }
  }
  return grown;
}

// Empty for all of them.
Instructions InstructionsToDraw(const Module& module, const Instructions& marked) {
  if (module.instruction_count() <= kMaxGraphNodes) return {};
  Instructions shown = marked;
  if (shown.empty()) shown.insert(module.entry()->root());
  while (true) {
    Instructions grown = WithNeighbours(module, shown);
    if (grown.size() == shown.size()) return shown;
    shown = std::move(grown);
  }
}

}  // namespace

std::string DiffFigure(const std::string& before, const std::string& after, int context) {
  const absl::StatusOr<ProgramOutput> diff = RunDiff(before, after, context);
  // It exits with 0 for no difference, 1 for some, and more for trouble.
  if (!diff.ok() || diff->code > 1) return Tag("p", "This needs the diff program.", "quiet");
  if (diff->code == 0) return Tag("p", "The pass changed nothing.");
  const std::vector<absl::string_view> lines = absl::StrSplit(diff->out, '\n', absl::SkipEmpty());
  std::string shown;
  for (const absl::string_view line : absl::MakeConstSpan(lines).subspan(0, kMaxDiffLines))
    shown += Tag("span", line, ClassOfDiffLine(line));
  if (std::ssize(lines) > kMaxDiffLines)
    shown += Tag("span", absl::StrCat(std::ssize(lines) - kMaxDiffLines, " more lines"), "quiet");
  return absl::StrCat("<pre class=\"diff\">", shown, "</pre>\n");
}

std::string GraphFigure(const Module& module, const Instructions& marked) {
  const absl::StatusOr<ProgramOutput> drawn =
      RunProgram({"dot", "-Tsvg"}, DotText(module, marked, InstructionsToDraw(module, marked)));
  if (!drawn.ok() || drawn->code != 0 || !absl::StrContains(drawn->out, "<svg"))
    return Tag("p", "The graph needs the dot program of Graphviz.", "quiet");
  return absl::StrCat("<figure class=\"graph\">", drawn->out.substr(drawn->out.find("<svg")),
                      "</figure>\n");
}

}  // namespace hlov
