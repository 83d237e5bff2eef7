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

// A loop's state would make its box wider than the rest of the graph.
constexpr size_t kMaxShapeChars = 40;

constexpr absl::string_view kGraphStyle =
    "  fontname=Helvetica\n"
    "  ranksep=0.3\n"
    "  node [shape=box style=\"rounded,filled\" fillcolor=white fontname=Helvetica fontsize=10]\n";
constexpr absl::string_view kRootStyle = " peripheries=2";
constexpr absl::string_view kMarkedStyle =
    " class=marked color=\"#b3261e\" fillcolor=\"#fde0dc\" penwidth=2";
constexpr absl::string_view kOperandEdgeStyle = "";
constexpr absl::string_view kControlEdgeStyle = " [style=dotted]";
constexpr absl::string_view kCalleeEdgeStyle = " [style=dashed color=gray]";

std::string Label(const Instruction& op) {
  std::string label = absl::StrCat(op.name, "\n", op.op_name());
  if (op.Is(Opcode::kGetTupleElement)) absl::StrAppend(&label, " ", op[attr::kIndex]);
  if (op.Is(Opcode::kParameter)) absl::StrAppend(&label, " ", op.parameter_number);
  const std::string shape = op.shape.ToString();
  absl::StrAppend(&label, "  ", shape.substr(0, kMaxShapeChars));
  if (shape.size() > kMaxShapeChars) label += "...";
  const std::string source = SourceLine(op);
  if (!source.empty()) absl::StrAppend(&label, "\n", source);
  return label;
}

// The instructions that have been drawn so far.
using NodeNumbers = absl::flat_hash_map<const Instruction*, size_t>;

void AppendEdgesInto(std::string& text, const Instruction& op, const NodeNumbers& numbers) {
  const auto append = [&](const Instruction* from, absl::string_view style) {
    if (!numbers.contains(from)) return;
    absl::StrAppend(&text, "  n", numbers.at(from), " -> n", numbers.at(&op), style, "\n");
  };
  for (const Instruction* operand : op.operands) append(operand, kOperandEdgeStyle);
  for (const Instruction* earlier : op.control_predecessors) append(earlier, kControlEdgeStyle);
  for (const Computation* callee : op.callees) append(callee->root(), kCalleeEdgeStyle);
}

}  // namespace

std::string DotText(const Module& module, const std::set<const Instruction*>& marked,
                    const std::set<const Instruction*>& only) {
  std::string clusters;
  std::string edges;
  NodeNumbers numbers;
  for (const Computation* computation : module.PostOrder()) {
    std::string nodes;
    for (const Instruction* op : computation->instructions()) {
      if (!only.empty() && !only.contains(op)) continue;
      const size_t number = numbers.size();
      numbers[op] = number;
      absl::StrAppend(&nodes, "    n", number, " [label=", Quoted(Label(*op)));
      if (op == computation->root()) absl::StrAppend(&nodes, kRootStyle);
      if (marked.contains(op)) absl::StrAppend(&nodes, kMarkedStyle);
      nodes += "]\n";
      AppendEdgesInto(edges, *op, numbers);
    }
    if (nodes.empty()) continue;
    absl::StrAppend(&clusters, "  subgraph cluster", numbers.size(), " {\n    color=gray\n",
                    "    label=", Quoted(computation->name()), "\n", nodes, "  }\n");
  }
  return absl::StrCat("digraph ", Quoted(module.name), " {\n", kGraphStyle, clusters, edges, "}\n");
}

}  // namespace hlov
