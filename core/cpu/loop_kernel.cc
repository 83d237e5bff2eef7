#include "hlov/core/cpu/loop_kernel.h"

#include "hlov/core/codegen/kernel_checks.h"
#include "hlov/core/codegen/scatter_emitter.h"
#include "hlov/core/kernel/vectorization.h"

namespace hlov::cpu {
namespace {

using codegen::Affine;
using codegen::Coordinates;
using codegen::EmitOptions;
using codegen::TailStrategy;

// Arrays this small stay in scalar registers, where a store is forwarded to the next load at once.
constexpr int64_t kMaxUnrolledElements = 4;
// Enough pieces to share evenly among the threads of a large machine.
constexpr int64_t kWantedPieces = 64;
constexpr int kAvx512Lanes = 16;

// True if every array in the kernel is a scalar, or is read at the offset that is written.
bool IsPointwise(Instruction& op, const Shape& space) {
  const auto matches_space = [&](const Instruction* each) {
    const Shape& shape = each->shape;
    return shape.is_tuple() || shape.rank() == 0 || SameElementOrder(shape, space);
  };
  const auto keeps_index = [](const Instruction* each) {
    if (each->Is(Opcode::kBroadcast)) return each->operand_shape(0).rank() == 0;
    return IsElementwise(each->opcode) || each->shape.is_scalar() || each->Is(Opcode::kParameter) ||
           each->Is(Opcode::kCopy) || each->Is(Opcode::kTuple);
  };
  const std::vector<Instruction*> body = codegen::InstructionsIn(op);
  return absl::c_all_of(op.operands, matches_space) && absl::c_all_of(body, matches_space) &&
         absl::c_all_of(body, keeps_index);
}

// How many vector registers each value takes. Their work is independent, which hides latency.
int RegistersPerValue(const Instruction& root, const EmitOptions& options) {
  // An accumulator is one long chain. With several arrays there are several chains already.
  if (codegen::IsFold(root)) return root.shape.is_tuple() ? 2 : 4;
  return options.vector_lanes < kAvx512Lanes ? 2 : 1;
}

int InnermostLanes(Instruction& op, int64_t extent, const EmitOptions& options) {
  for (const Instruction* inner : codegen::InstructionsIn(op)) {
    // Lanes do not nest, so they are left to the fold.
    if (codegen::FoldLaneDimension(*inner, options)) return 1;
  }
  return codegen::LanesFor(extent, options, RegistersPerValue(codegen::RootOf(op), options));
}

// Takes dimensions from the outside until there are enough pieces. The innermost stays a loop.
void SplitIntoPieces(const IntList& major_to_minor, LoopPlan& plan) {
  auto first_inner = major_to_minor.begin();
  while (first_inner + 1 != major_to_minor.end() && plan.pieces < kWantedPieces) {
    plan.pieces *= plan.space.shape.dimension(*first_inner);
    plan.outer.insert(plan.outer.begin(), *first_inner);
    ++first_inner;
  }
  plan.inner.dimensions.assign(first_inner, major_to_minor.end());
}

// Before AVX-512, a masked store costs many times as much as a plain one.
TailStrategy TailStrategyFor(const EmitOptions& options) {
  return options.vector_lanes < kAvx512Lanes ? TailStrategy::kSeparateTail
                                             : TailStrategy::kMaskEveryVector;
}

}  // namespace

absl::StatusOr<LoopPlan> PlanLoops(Instruction& op, const EmitOptions& options) {
  HLOV_RETURN_IF_ERROR(codegen::CheckKernel(op));
  const Instruction& root = codegen::RootOf(op);
  LoopPlan plan{.options = options};
  if (codegen::InvolvesComplex(op)) plan.options.vector_lanes = 1;
  if (codegen::IsScatterLike(root)) {
    plan.kind = LoopPlan::Kind::kScatter;
    return plan;
  }

  plan.space = codegen::IterationSpaceOf(op, plan.options);
  const std::optional<int64_t> scan = plan.space.scan_dimension;
  // In a scan along rows, lanes would lie across them and have to gather.
  if (scan && scan == codegen::MinorDimension(op.shape.leaf(0))) plan.options.vector_lanes = 1;

  const Shape& space = plan.space.shape;
  const int64_t count = space.element_count();
  const IntList dimensions = codegen::NonUnitDimensions(space, Sequence(space.rank()));
  if (count <= 1 || (count <= kMaxUnrolledElements && !codegen::ContainsFold(op))) {
    plan.kind = LoopPlan::Kind::kUnrolled;
    plan.inner = {.dimensions = dimensions, .unroll = true};
    return plan;
  }

  if (dimensions.size() == 1 || (!root.Is(Opcode::kDynamicUpdateSlice) && IsPointwise(op, space))) {
    plan.kind = LoopPlan::Kind::kFlat;
    plan.inner.lanes = InnermostLanes(op, count, plan.options);
    plan.pieces = CeilDiv(count, plan.inner.lanes);
    return plan;
  }

  plan.kind = LoopPlan::Kind::kNested;
  plan.inner.lanes = InnermostLanes(op, space.dimension(dimensions.back()), plan.options);
  SplitIntoPieces(dimensions, plan);
  return plan;
}

void EmitLoops(llvm::IRBuilderBase& builder, Instruction& op, const LoopPlan& plan,
               codegen::ArrayLookup array_of, llvm::Value* begin, llvm::Value* end) {
  codegen::LoopNest nest(builder, TailStrategyFor(plan.options));
  codegen::KernelBody body(nest, op, plan.options, array_of);
  const Shape& space = plan.space.shape;
  const auto emit_iteration = [&](const Coordinates& at) { body.EmitIteration(plan.space, at); };
  const auto emit_vector = [&](const Affine& piece) {
    nest.InLanes(piece, plan.inner.lanes, space.element_count(), [&](const Affine& offset) {
      emit_iteration(
          nest.indices().Delinearize(offset, space.dimensions(), space.minor_to_major()));
    });
  };
  const auto emit_inner_loops = [&](const Affine& piece) {
    const Coordinates outer = nest.indices().Delinearize(piece, space.dimensions(), plan.outer);
    nest.ForEach(space.dimensions(), plan.inner, outer, emit_iteration);
  };
  switch (plan.kind) {
    case LoopPlan::Kind::kScatter: codegen::ScatterEmitter(body).EmitSequentially(); break;
    case LoopPlan::Kind::kUnrolled:
      nest.ForEach(space.dimensions(), plan.inner, emit_iteration);
      break;
    case LoopPlan::Kind::kFlat: nest.ForRange(begin, end, plan.pieces, emit_vector); break;
    case LoopPlan::Kind::kNested: nest.ForRange(begin, end, plan.pieces, emit_inner_loops); break;
  }
}

}  // namespace hlov::cpu
