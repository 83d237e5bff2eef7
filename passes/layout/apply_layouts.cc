#include "hlov/passes/layout/apply_layouts.h"

#include "hlov/core/ir/shape_inference.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/layout/layout_rules.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// The layout that a leaf must have, or null if any will do.
using NeededLayouts = absl::FunctionRef<const IntList*(int leaf)>;

// Such an op has the layouts of its operands, which may be copies by now.
bool InheritsLayouts(const Instruction& op) {
  return ForwardsLayouts(op) || op.Is(Opcode::kSend) || op.Is(Opcode::kRecvDone);
}

class LayoutWriter {
 public:
  LayoutWriter(Computation& computation, const LayoutConstraints& constraints)
      : computation_(computation), constraints_(constraints), builder_(computation) {}

  bool Run(const Shape& result) {
    // Copies are appended on the way, and have their layouts already.
    const int count = computation_.size();
    for (int index = 0; index < count; ++index) Write(*computation_.instructions()[index]);

    const auto needed = [&](int leaf) {
      return result.leaf(leaf).has_layout() ? &result.leaf(leaf).minor_to_major() : nullptr;
    };
    computation_.set_root(InLayouts(computation_.root(), needed));
    return changed_;
  }

 private:
  void Write(Instruction& op) {
    const Shape assigned = constraints_.ShapeOf(&op);
    // A get-tuple-element needs no layouts, and asking for each leaf of its operand is quadratic.
    if (!op.Is(Opcode::kGetTupleElement)) {
      for (int i = 0; i < op.operand_count(); ++i) {
        const auto needed = [&](int leaf) { return NeededLayout(op, assigned, {i, leaf}); };
        op.operands[i] = InLayouts(op.operand(i), needed);
      }
    }

    const Shape shape = InheritsLayouts(op) ? *InferShape(op) : assigned;
    if (!op.shape.has_layout() || op.shape != shape) changed_ = true;
    op.shape = shape;

    if (MovesNoBytes(op)) {
      NoteDecision(decisions::kMakesBitcast);
      op.opcode = Opcode::kBitcast;
      op.attributes.Erase(attr::kDimensions.name);
      changed_ = true;
    }
  }

  // Null if any layout will do. `result` is the op's shape with the layouts assigned to it.
  const IntList* NeededLayout(const Instruction& op, const Shape& result,
                              OperandLeaf operand) const {
    if (op.Is(Opcode::kWhile)) return &result.leaf(operand.leaf).minor_to_major();
    if (MustFollowResult(op, operand.operand)) {
      const int followed_leaf = op.Is(Opcode::kScatter) ? operand.operand : 0;
      return &result.leaf(followed_leaf).minor_to_major();
    }
    return constraints_.MandatoryOperandLayout(op, operand);
  }

  // The value, with a copy in place of each leaf that lacks the layout it needs.
  Instruction* InLayouts(Instruction* value, NeededLayouts needed) {
    std::map<int, Instruction*> replacements;
    for (int leaf = 0; leaf < value->shape.leaf_count(); ++leaf) {
      const IntList* layout = needed(leaf);
      if (!layout || *layout == value->shape.leaf(leaf).minor_to_major()) continue;
      replacements[leaf] = CopyInLayout({value, leaf}, *layout);
    }
    return ReplaceLeaves(builder_, value, replacements);
  }

  // Users that need one layout share one copy.
  Instruction* CopyInLayout(Position source, const IntList& layout) {
    Instruction*& copy = copies_[{source, layout}];
    if (copy) {
      NoteDecision(decisions::kSharesLayoutCopy);
      return copy;
    }
    const Shape from = source.shape();
    const Shape to = from.WithLayout(layout);
    // Layouts that differ only in dimensions of size one have the same bytes.
    const bool has_same_bytes = SameElementOrder(from, to) && from.is_plain();
    NoteDecision(has_same_bytes ? decisions::kBitcastsLayout : decisions::kCopiesLayout);
    Instruction* array = builder_.Leaf(source.instruction, source.leaf);
    copy = builder_.Op(has_same_bytes ? Opcode::kBitcast : Opcode::kCopy, to, {array});
    changed_ = true;
    return copy;
  }

  Computation& computation_;
  const LayoutConstraints& constraints_;
  Builder builder_;
  absl::flat_hash_map<std::pair<Position, IntList>, Instruction*> copies_;
  bool changed_ = false;
};

}  // namespace

bool ApplyLayouts(Computation& computation, const LayoutConstraints& constraints,
                  const Shape& result) {
  return LayoutWriter(computation, constraints).Run(result);
}

}  // namespace hlov
