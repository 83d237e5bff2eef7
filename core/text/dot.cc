#include "hlov/core/text/dot.h"

#include <absl/strings/str_replace.h>

#include "hlov/core/ir/source_line.h"

namespace hlov {
namespace {

// Graphviz reads both backslashes and HTML entities in a label.
std::string Quoted(absl::string_view text) {
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {"\n", "\\n"}}),
      "\"");
}

std::string Label(const Instruction& op) {
  constexpr size_t kMaxShape = 40;
  std::string shape = op.shape.ToString();
  if (shape.size() > kMaxShape) shape = shape.substr(0, kMaxShape) + "...";
  const std::string source = SourceLine(op);
  const std::string detail = op.Is(Opcode::kGetTupleElement) ? absl::StrCat(" ", op[attr::kIndex])
                             : op.Is(Opcode::kParameter) ? absl::StrCat(" ", op.parameter_number)
                                                         : "";
  return absl::StrCat(op.name, "\n", op.op_name(), detail, "  ", shape, source.empty() ? "" : "\n",
                      source);
}

}  // namespace

std::string DotText(const Module& module, const std::set<const Instruction*>& marked,
                    const std::set<const Instruction*>& only) {
  std::string text = absl::StrCat("digraph ", Quoted(module.name),
                                  " {\n  fontname=Helvetica\n  ranksep=0.3\n"
                                  "  node [shape=box style=\"rounded,filled\" fillcolor=white "
                                  "fontname=Helvetica fontsize=10]\n");
  std::string edges;
  absl::flat_hash_map<const Instruction*, size_t> numbers;
  const auto edge = [&](const Instruction* from, const Instruction* to, absl::string_view style) {
    if (numbers.contains(from))
      absl::StrAppend(&edges, "  n", numbers[from], " -> n", numbers[to], style, "\n");
  };
  for (const Computation* computation : module.PostOrder()) {
    std::string nodes;
    for (const Instruction* op : computation->instructions()) {
      if (!only.empty() && !only.contains(op)) continue;
      numbers.try_emplace(op, numbers.size());
      absl::StrAppend(&nodes, "    n", numbers[op], " [label=", Quoted(Label(*op)),
                      op == computation->root() ? " peripheries=2" : "",
                      marked.contains(op)
                          ? " class=marked color=\"#b3261e\" fillcolor=\"#fde0dc\" penwidth=2"
                          : "",
                      "]\n");
      for (const Instruction* operand : op->operands) edge(operand, op, "");
      for (const Instruction* earlier : op->control_predecessors)
        edge(earlier, op, " [style=dotted]");
      for (const Computation* callee : op->callees)
        edge(callee->root(), op, " [style=dashed color=gray]");
    }
    if (!nodes.empty())
      absl::StrAppend(&text, "  subgraph cluster", numbers.size(),
                      " {\n    color=gray\n    label=", Quoted(computation->name()), "\n", nodes,
                      "  }\n");
  }
  return absl::StrCat(text, edges, "}\n");
}

}  // namespace hlov
