#include "hlov/core/kernel/kernel_forms.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/reducers.h"

namespace hlov::codegen {
namespace {

// In units of one plain operation.
double WorkPerTerm(Cost cost) {
  constexpr double kCostlyWork = 10;
  constexpr double kLibmWork = 100;
  switch (cost) {
    case Cost::kCostly: return kCostlyWork;
    case Cost::kLibm: return kLibmWork;
    case Cost::kNone:
    case Cost::kView:
    case Cost::kCheap:
    case Cost::kPlain:
    case Cost::kFold: break;
  }
  return 1;
}

double OwnWork(const Instruction& op) {
  if (op.operands.empty() || op.shape.leaf_count() == 0) return 0;
  if (op.Is(Opcode::kDynamicUpdateSlice)) {
    return static_cast<double>(op.operand_shape(1).element_count());
  }
  double terms = static_cast<double>(op.shape.leaf(0).element_count()) * TermsPerElement(op);
  if (op.Is(Opcode::kReduce)) terms *= op.callee()->size();
  return terms * WorkPerTerm(Info(op.opcode).cost);
}

bool HasComplexLeaf(const Instruction* op) {
  return absl::c_any_of(op->shape.leaves(),
                        [](const Shape& leaf) { return IsComplex(leaf.type()); });
}

std::optional<int64_t> ScanDimension(const Instruction& root, const EmitOptions& options) {
  if (!root.Is(Opcode::kReduceWindow)) return std::nullopt;
  const Window& window = root[attr::kWindow];
  const auto is_nontrivial = [](const WindowDimension& d) { return d != WindowDimension{}; };
  if (absl::c_count_if(window, is_nontrivial) != 1) return std::nullopt;
  const int64_t dimension = absl::c_find_if(window, is_nontrivial) - window.begin();
  const int64_t size = root.operand_shape(0).dimension(dimension);
  const WindowDimension prefixes{.size = size, .pad_low = size - 1};
  const WindowDimension suffixes{.size = size, .pad_high = size - 1};
  if (window[dimension] == prefixes) return dimension;
  // A scan from the end folds each window backwards.
  if (window[dimension] == suffixes && MayReorder(root, options)) return dimension;
  return std::nullopt;
}

// For a copy or transpose, the dimension of its result that is minor in its operand.
std::optional<int64_t> ReadDimension(const Instruction& op) {
  if (!op.shape.is_array()) return std::nullopt;
  if (!op.Is(Opcode::kCopy) && !op.Is(Opcode::kTranspose)) return std::nullopt;
  const std::optional<int64_t> minor = MinorDimension(op.operand_shape(0));
  if (!minor || op.Is(Opcode::kCopy)) return minor;
  return PositionOf(op[attr::kDimensions], *minor);
}

// The emitter never computes a copy, but asks for its operand at the same index.
Instruction* SkipCopies(const Instruction& kernel_op, Instruction* op) {
  if (!kernel_op.Is(Opcode::kFusion)) return op->Is(Opcode::kCopy) ? op->operand(0) : op;
  while (op->Is(Opcode::kCopy)) op = op->operand(0);
  return op;
}

}  // namespace

Instruction& RootOf(Instruction& op) { return op.Is(Opcode::kFusion) ? *op.callee()->root() : op; }

std::vector<Instruction*> InstructionsIn(Instruction& op) {
  return op.Is(Opcode::kFusion) ? op.callee()->instructions() : std::vector{&op};
}

bool IsFold(const Instruction& op) { return Info(op.opcode).cost == Cost::kFold; }

bool ContainsFold(Instruction& op) {
  return absl::c_any_of(InstructionsIn(op),
                        [](const Instruction* inner) { return IsFold(*inner); });
}

bool InvolvesComplex(const Instruction& op) {
  if (HasComplexLeaf(&op) || absl::c_any_of(op.operands, HasComplexLeaf)) return true;
  for (const Computation* callee : op.callees) {
    for (const Instruction* inner : callee->instructions()) {
      if (InvolvesComplex(*inner)) return true;
    }
  }
  return false;
}

bool IsScatterLike(const Instruction& root) {
  return root.Is(Opcode::kScatter) || root.Is(Opcode::kSelectAndScatter);
}

const Shape& ScatterUpdatesShape(const Instruction& root) {
  return root.Is(Opcode::kScatter) ? root.operands.back()->shape : root.operand_shape(1);
}

IterationSpace IterationSpaceOf(Instruction& op, const EmitOptions& options) {
  const Shape& result = op.shape.leaf(0);
  const Instruction& root = RootOf(op);
  if (root.Is(Opcode::kDynamicUpdateSlice)) {
    return {.shape = root.operand_shape(1).WithLayout(result.minor_to_major())};
  }
  const std::optional<int64_t> scan_dimension = ScanDimension(root, options);
  if (!scan_dimension) return {.shape = result};
  IntList sizes = result.dimensions();
  sizes[*scan_dimension] = 1;
  return {.shape = Shape::Array(result.type(), sizes).WithLayout(result.minor_to_major()),
          .scan_dimension = scan_dimension};
}

std::optional<TurnedArray> FindTurnedArray(Instruction& op, const Shape& space) {
  const std::optional<int64_t> write_dimension = MinorDimension(space);
  std::vector<Instruction*> worklist = {&RootOf(op)};
  absl::flat_hash_set<const Instruction*> seen;
  while (!worklist.empty()) {
    Instruction* each = worklist.back();
    worklist.pop_back();
    if (!seen.insert(each).second) continue;
    if (each->shape.is_array() && each->shape.rank() != space.rank()) continue;
    const std::optional<int64_t> read_dimension = ReadDimension(*each);
    if (read_dimension && read_dimension != write_dimension) {
      return TurnedArray{.op = SkipCopies(op, each), .read_dimension = *read_dimension};
    }
    const bool keeps_index = IsElementwise(each->opcode) || each->Is(Opcode::kTuple);
    if (op.Is(Opcode::kFusion) && keeps_index) {
      absl::c_copy(each->operands, std::back_inserter(worklist));
    }
  }
  return std::nullopt;
}

double EstimateWork(Instruction& op) {
  double work = 0;
  for (const Instruction* inner : InstructionsIn(op)) work += OwnWork(*inner);
  return work;
}

std::optional<int64_t> MinorDimension(const Shape& shape) {
  for (const int64_t d : shape.minor_to_major()) {
    if (shape.dimension(d) > 1) return d;
  }
  return std::nullopt;
}

IntList NonUnitDimensions(const Shape& shape, IntSpan wanted) {
  IntList dimensions;
  for (const int64_t d : shape.minor_to_major()) {
    if (shape.dimension(d) != 1 && Contains(wanted, d)) dimensions.push_back(d);
  }
  absl::c_reverse(dimensions);
  return dimensions;
}

}  // namespace hlov::codegen
