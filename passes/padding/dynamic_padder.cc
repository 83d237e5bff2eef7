#include "hlov/passes/padding/dynamic_padder.h"

#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/passes/padding/padded_ops.h"
#include "hlov/passes/simplify/flatten_call_graph.h"

namespace hlov {
namespace {

// Which dimensions of each parameter and of the result cross a computation's border with a size.
struct Border {
  std::vector<DynamicDimensions> parameters;
  DynamicDimensions result;
};

ValueSizes StaticSizes(const Shape& shape) {
  ValueSizes sizes;
  for (const Shape& leaf : shape.leaves()) sizes.emplace_back(leaf.rank());
  return sizes;
}

DynamicDimensions DimensionsWithSizes(const ValueSizes& sizes) {
  DynamicDimensions dynamic;
  for (int leaf = 0; leaf < std::ssize(sizes); ++leaf) {
    for (int64_t dimension = 0; dimension < std::ssize(sizes[leaf]); ++dimension) {
      if (sizes[leaf][dimension]) dynamic.push_back({leaf, dimension});
    }
  }
  return dynamic;
}

// A value crosses a border as the tuple (value, sizes...), or as it is if it has none.
absl::StatusOr<Instruction*> Pack(Instruction* value, const ValueSizes& sizes,
                                  const DynamicDimensions& dynamic) {
  for (const DynamicDimension& each : DimensionsWithSizes(sizes)) {
    if (!absl::c_linear_search(dynamic, each))
      return Unsupported(value->name, " has a dynamic size where a static one is declared");
  }
  if (dynamic.empty()) return value;
  Builder builder(*value->parent);
  InstructionList elements = {value};
  for (const auto& [leaf, dimension] : dynamic) {
    const Literal bound =
        Literal::OfInt(ElementType::kS32, value->shape.leaf(leaf).dimension(dimension));
    elements.push_back(sizes[leaf][dimension] ? sizes[leaf][dimension] : builder.Constant(bound));
  }
  return builder.Tuple(elements);
}

class ComputationPadder {
 public:
  ComputationPadder(Computation& computation, Border border)
      : computation_(computation),
        border_(std::move(border)),
        values_(computation.instructions()),
        sizes_(computation.size()) {}

  absl::Status Run() {
    // New instructions go to the end, and need no padding.
    const std::vector<Instruction*> original = computation_.instructions();
    for (Instruction* op : original) {
      const absl::Status status = Visit(*op);
      const bool is_from_callee = Family(op->opcode) == OpFamily::kControl;
      HLOV_RETURN_IF_ERROR(is_from_callee ? status : Prefixed(status, Describe(*op), ": "));
    }
    const int root = computation_.root()->index;
    HLOV_ASSIGN_OR_RETURN(Instruction * result, Pack(values_[root], sizes_[root], border_.result));
    computation_.set_root(result);
    HLOV_CHECK(computation_.Sort());
    return absl::OkStatus();
  }

 private:
  // The op now gives its value packed, and its users get the value itself.
  void Unpack(Instruction& op, const DynamicDimensions& dynamic) {
    if (dynamic.empty()) return;
    std::vector<Shape> elements(1 + dynamic.size(), Shape::Scalar(ElementType::kS32));
    elements[0] = op.shape;
    op.shape = Shape::Tuple(std::move(elements));
    Builder builder(computation_);
    values_[op.index] = builder.Element(&op, 0);
    for (int64_t i = 0; i < std::ssize(dynamic); ++i)
      sizes_[op.index][dynamic[i].leaf][dynamic[i].dimension] = builder.Element(&op, 1 + i);
  }

  absl::Status Visit(Instruction& op) {
    const Shape declared = op.shape;
    op.shape = op.shape.WithoutExtras();
    ValueSizes& sizes = sizes_[op.index];
    sizes = StaticSizes(op.shape);
    std::vector<ValueSizes> by_operand;
    ValueSizes by_leaf;
    for (Instruction*& operand : op.operands) {
      by_operand.push_back(sizes_[operand->index]);
      absl::c_copy(sizes_[operand->index], std::back_inserter(by_leaf));
      operand = values_[operand->index];
    }

    if (op.Is(Opcode::kParameter)) {
      Unpack(op, border_.parameters[op.parameter_number]);
    } else if (Family(op.opcode) == OpFamily::kControl) {
      return VisitControl(op, declared, by_operand);
    } else if (op.Is(Opcode::kGetTupleElement)) {
      std::copy_n(by_leaf.begin() + op.operand_shape(0).first_leaf(op[attr::kIndex]), sizes.size(),
                  sizes.begin());
    } else if (Family(op.opcode) == OpFamily::kStructure || IsShardingMarker(op)) {
      if (!op.operands.empty() && !op.Is(Opcode::kAfterAll))
        std::copy_n(by_leaf.begin(), sizes.size(), sizes.begin());
    } else if (op.Is(Opcode::kSetDimensionSize) || op.Is(Opcode::kDynamicReshape) ||
               !DimensionsWithSizes(by_leaf).empty()) {
      if (Family(op.opcode) == OpFamily::kEffect)
        return Unsupported("hlov cannot compile this op for dynamic sizes");
      HLOV_ASSIGN_OR_RETURN(sizes, PadOp(op, declared, std::move(by_leaf)));
    }
    return absl::OkStatus();
  }

  absl::Status VisitControl(Instruction& op, const Shape& declared,
                            const std::vector<ValueSizes>& operand_sizes) {
    const DynamicDimensions result = DynamicDimensionsOf(declared);
    std::vector<DynamicDimensions> operands;
    for (int i = 0; i < op.operand_count(); ++i) {
      operands.push_back(op.Is(Opcode::kWhile) ? result : DimensionsWithSizes(operand_sizes[i]));
      HLOV_ASSIGN_OR_RETURN(op.operands[i], Pack(op.operand(i), operand_sizes[i], operands[i]));
    }
    for (size_t i = 0; i < op.callees.size(); ++i) {
      Border border{.parameters = operands, .result = result};
      if (op.Is(Opcode::kConditional)) border.parameters = {operands[1 + i]};
      if (op.Is(Opcode::kWhile) && i == 0) border.result.clear();
      HLOV_RETURN_IF_ERROR(ComputationPadder(*op.callees[i], std::move(border)).Run());
    }
    const auto is_empty = [](const DynamicDimensions& each) { return each.empty(); };
    if (!result.empty() || !absl::c_all_of(operands, is_empty)) {
      // These speak of the old tuples, or of one kernel.
      op.attributes = {};
      if (op.Is(Opcode::kFusion)) op.opcode = Opcode::kCall;
    }
    Unpack(op, result);
    return absl::OkStatus();
  }

  Computation& computation_;
  const Border border_;
  // Both by the index that an instruction had at the start: what its users are to read, and the
  // sizes of that.
  std::vector<Instruction*> values_;
  std::vector<ValueSizes> sizes_;
};

}  // namespace

absl::StatusOr<bool> PadDynamicSizes(Module& module) {
  if (!HasDynamicSizes(module) || !VerifyRunnable(module).ok()) return false;
  const EntryLayout layout = module.entry_layout();
  const Shape interface = Shape::Tuple({Shape::Tuple(layout.parameters), layout.result});
  if (!interface.is_plain()) return false;

  Module padded = module.Clone();
  // Each caller has its own sizes to pass.
  FlattenCallGraph(padded);
  const Border entry{.parameters = std::vector<DynamicDimensions>(layout.parameters.size())};
  HLOV_RETURN_IF_ERROR(ComputationPadder(*padded.entry(), entry).Run());
  padded.RemoveUnusedComputations();
  module = std::move(padded);
  return true;
}

}  // namespace hlov
