#include "hlov/core/codegen/kernel_forms.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/codegen/element_emitter.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"

namespace hlov::codegen {
namespace {

// In units of one plain operation.
double WorkPerElement(Cost cost) {
  constexpr double kCostlyWork = 10;
  constexpr double kLibmWork = 100;
  if (cost == Cost::kCostly) return kCostlyWork;
  return cost == Cost::kLibm ? kLibmWork : 1;
}

double OwnWork(const Instruction& op) {
  if (op.operands.empty() || op.shape.leaf_count() == 0) return 0;
  if (op.Is(Opcode::kDynamicUpdateSlice))
    return static_cast<double>(op.operand_shape(1).element_count());
  double work = static_cast<double>(op.shape.leaf(0).element_count()) * TermsPerElement(op);
  if (op.Is(Opcode::kReduce)) work *= op.callee()->size();
  return work * WorkPerElement(Info(op.opcode).cost);
}

absl::Status CheckElementForm(const Instruction& op) {
  if (!HasElementForm(op) && !op.Is(Opcode::kParameter) && !op.Is(Opcode::kTuple) &&
      !op.Is(Opcode::kCopy) && !op.Is(Opcode::kGetTupleElement) && !op.Is(Opcode::kOptBarrier)) {
    return Unsupported(Describe(op), ": generated code cannot run this op here");
  }
  for (const Computation* callee : op.callees) HLOV_RETURN_IF_ERROR(CheckApplied(*callee));
  return absl::OkStatus();
}

}  // namespace

Instruction& RootOf(Instruction& op) { return op.Is(Opcode::kFusion) ? *op.callee()->root() : op; }

std::vector<Instruction*> InstructionsIn(Instruction& op) {
  return op.Is(Opcode::kFusion) ? op.callee()->instructions() : std::vector{&op};
}

bool IsFold(const Instruction& op) { return Info(op.opcode).cost == Cost::kFold; }

bool Scatters(const Instruction& root) {
  return root.Is(Opcode::kScatter) || root.Is(Opcode::kSelectAndScatter);
}

std::optional<int64_t> RunningDimension(const Instruction& root, const EmitOptions& options) {
  if (!root.Is(Opcode::kReduceWindow)) return std::nullopt;
  const Window& window = root[attr::kWindow];
  const auto grows = [](const WindowDimension& d) { return d != WindowDimension{}; };
  if (absl::c_count_if(window, grows) != 1) return std::nullopt;
  const int64_t dimension = absl::c_find_if(window, grows) - window.begin();
  const int64_t size = root.operand_shape(0).dimension(dimension);
  const bool runs = window[dimension] == WindowDimension{.size = size, .pad_low = size - 1} ||
                    (window[dimension] == WindowDimension{.size = size, .pad_high = size - 1} &&
                     MayReorder(root, options));
  return runs ? std::optional(dimension) : std::nullopt;
}

double WorkOf(Instruction& op) {
  double work = 0;
  for (const Instruction* inner : InstructionsIn(op)) work += OwnWork(*inner);
  return work;
}

Shape IterationSpace(Instruction& op) {
  const Shape& result = op.shape.leaf(0);
  const Instruction& root = RootOf(op);
  return root.Is(Opcode::kDynamicUpdateSlice)
             ? root.operand_shape(1).WithLayout(result.minor_to_major())
             : result;
}

Shape Collapsed(const Shape& space, int64_t dimension) {
  IntList sizes = space.dimensions();
  sizes[dimension] = 1;
  return Shape::Array(space.type(), sizes).WithLayout(space.minor_to_major());
}

IntList LongDimensions(const Shape& shape, IntSpan wanted) {
  IntList order;
  for (const int64_t d : shape.minor_to_major()) {
    if (shape.dimension(d) != 1 && Contains(wanted, d)) order.insert(order.begin(), d);
  }
  return order;
}

absl::Status CheckApplied(const Computation& computation) {
  for (const Instruction* op : computation.instructions())
    HLOV_RETURN_IF_ERROR(CheckElementForm(*op));
  return absl::OkStatus();
}

absl::Status CheckKernel(Instruction& op) {
  const Instruction& root = RootOf(op);
  for (const Instruction* inner : InstructionsIn(op)) {
    if (IsNarrowSum(*inner))
      return Unsupported(Describe(*inner), ": op-expander must widen this sum first");
    if (inner != &root || !Scatters(root)) HLOV_RETURN_IF_ERROR(CheckElementForm(*inner));
  }
  for (const Computation* callee : root.callees) HLOV_RETURN_IF_ERROR(CheckApplied(*callee));
  const bool updates = root.Is(Opcode::kScatter) || root.Is(Opcode::kDynamicUpdateSlice);
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    if (UpdateBehind(op, leaf) != (updates ? &root : nullptr) ||
        op.shape.leaf(leaf).dimensions() != op.shape.leaf(0).dimensions())
      return Unsupported(Describe(op), ": generated code cannot run a fusion of this form");
  }
  return absl::OkStatus();
}

bool InvolvesComplex(const Instruction& op) {
  const auto complex = [](const Instruction* each) {
    return absl::c_any_of(each->shape.leaves(),
                          [](const Shape& leaf) { return IsComplex(leaf.type()); });
  };
  return complex(&op) || absl::c_any_of(op.operands, complex) ||
         absl::c_any_of(op.callees, [](const Computation* callee) {
           return absl::c_any_of(callee->instructions(),
                                 [](const Instruction* inner) { return InvolvesComplex(*inner); });
         });
}

}  // namespace hlov::codegen
