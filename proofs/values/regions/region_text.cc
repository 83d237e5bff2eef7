#include "hlov/proofs/values/regions/region_text.h"

#include "hlov/core/ir/source_line.h"
#include "hlov/core/text/printer.h"

namespace hlov {
namespace {

// Enough to read in a terminal. The whole region can be saved beside the witness.
constexpr size_t kMaxLineLength = 200;
constexpr int kMaxLinesPerSide = 10;

}  // namespace

std::string DescribeRegion(const LocatedRegion& located) {
  const Instruction& op = *located.position.instruction;
  const std::string line = SourceLineOf(located);
  return absl::StrCat(op.name, " (", op.op_name(), line.empty() ? "" : " from ", line, ")");
}

std::string SourceLineOf(const LocatedRegion& located) {
  if (std::string line = SourceLine(*located.position.instruction); !line.empty()) return line;
  for (const Module* side : {&located.region.modules->before, &located.region.modules->after}) {
    const std::vector<Instruction*>& ops = side->entry()->instructions();
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
      if ((*op)->Is(Opcode::kParameter)) continue;
      if (std::string line = SourceLine(**op); !line.empty()) return line;
    }
  }
  return "";
}

std::string BriefText(const Instruction& op) {
  Instruction brief = op;
  brief.attributes.Erase(attr::kMetadata.name);
  brief.shape = op.shape.WithoutLayouts();
  const std::string line = InstructionText(brief);
  return line.size() > kMaxLineLength ? line.substr(0, kMaxLineLength) + "..." : line;
}

std::string RegionText(const RegionPair& region) {
  std::string text;
  for (const Module* side : {&region.before, &region.after}) {
    absl::StrAppend(&text, "\n  ", side->name, ":");
    const Computation& entry = *side->entry();
    const int first_op = static_cast<int>(entry.parameters().size());
    const int first_shown = std::max(first_op, entry.size() - kMaxLinesPerSide);
    if (first_shown > first_op)
      absl::StrAppend(&text, "\n    (", first_shown - first_op, " more instructions)");
    // A side may be nothing but one of the inputs.
    if (entry.root()->index < first_shown) absl::StrAppend(&text, "\n    ", entry.root()->name);
    for (int i = first_shown; i < entry.size(); ++i)
      absl::StrAppend(&text, "\n    ", BriefText(*entry.instructions()[i]));
  }
  return text;
}

}  // namespace hlov
