#include "hlov/core/cpu/loop_kernel.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::cpu {
namespace {

using codegen::Affine;
using codegen::Coordinates;
using codegen::IsFold;

// Arrays this small stay in scalar registers, where a store is forwarded to the next load at once.
constexpr int64_t kMaxUnrolledElements = 4;
// Enough pieces to share evenly among the threads of a large machine.
constexpr int64_t kWantedPieces = 64;
constexpr int kAvx512Lanes = 16;

// True if every array in the kernel is a scalar, or is read at the offset that is written.
bool IsPointwise(Instruction& op, const Shape& space) {
  const auto fits = [&](const Instruction* each) {
    return each->shape.is_tuple() || each->shape.rank() == 0 ||
           SameElementOrder(each->shape, space);
  };
  return absl::c_all_of(op.operands, fits) &&
         absl::c_all_of(codegen::InstructionsIn(op), [&](const Instruction* inner) {
           return fits(inner) &&
                  (IsElementwise(inner->opcode) || inner->shape.is_scalar() ||
                   inner->Is(Opcode::kParameter) || inner->Is(Opcode::kCopy) ||
                   inner->Is(Opcode::kTuple) ||
                   (inner->Is(Opcode::kBroadcast) && inner->operand_shape(0).rank() == 0));
         });
}

}  // namespace

absl::StatusOr<LoopKernel> LoopKernel::For(Instruction& op, codegen::EmitOptions options) {
  HLOV_RETURN_IF_ERROR(codegen::CheckKernel(op));
  LoopKernel kernel(op);
  if (codegen::InvolvesComplex(op)) options.vector_lanes = 1;
  kernel.options_ = options;
  if (!codegen::Scatters(*kernel.root_)) kernel.PlanLoops();
  return kernel;
}

void LoopKernel::PlanLoops() {
  space_ = codegen::IterationSpace(*op_);
  running_ = codegen::RunningDimension(*root_, options_);
  // Lanes across rows would have to gather.
  if (running_ && running_ == codegen::MinorDimension(space_)) options_.vector_lanes = 1;
  if (running_) space_ = codegen::Collapsed(space_, *running_);
  IntList order = codegen::LongDimensions(space_, Sequence(space_.rank()));
  const std::vector<Instruction*> body = codegen::InstructionsIn(*op_);
  const bool folds = absl::c_any_of(body, [](const Instruction* each) { return IsFold(*each); });
  const bool lanes_inside = absl::c_any_of(
      body, [&](const Instruction* each) { return codegen::FoldsAcrossLanes(*each, options_); });
  if (order.empty() || space_.element_count() == 0 ||
      (space_.element_count() <= kMaxUnrolledElements && !folds)) {
    inner_ = {order, 1, /*unroll=*/true};
    return;
  }
  flat_ = !root_->Is(Opcode::kDynamicUpdateSlice) && IsPointwise(*op_, space_);
  const int64_t extent = flat_ ? space_.element_count() : space_.dimension(order.back());
  const int plain_registers = options_.vector_lanes < kAvx512Lanes ? 2 : 1;
  // Several registers for each sum hide the latency of adding to one.
  const int registers = !IsFold(*root_) ? plain_registers : root_->shape.is_tuple() ? 2 : 4;
  inner_.lanes = lanes_inside ? 1 : codegen::LanesFor(extent, options_, registers);
  if (flat_ || order.size() == 1) {
    inner_.dimensions = {order.back()};
    pieces_ = CeilDiv(extent, inner_.lanes);
    return;
  }
  while (order.size() > 1 && pieces_ < kWantedPieces) {
    pieces_ *= space_.dimension(order[0]);
    outer_.insert(outer_.begin(), order[0]);
    order.erase(order.begin());
  }
  inner_.dimensions = order;
}

void LoopKernel::Emit(llvm::IRBuilderBase& builder, codegen::ArrayOf array_of, llvm::Value* begin,
                      llvm::Value* end) const {
  codegen::LoopNest nest(builder);
  // Before AVX-512, a masked store costs many times as much as a plain one.
  if (options_.vector_lanes < kAvx512Lanes) nest.SeparateTails();
  codegen::KernelBody body(nest, *op_, options_, array_of);
  if (codegen::Scatters(*root_)) return body.ScatterInOrder();
  if (space_.element_count() == 0) return;
  const auto iteration = [&](const Coordinates& at) {
    running_ ? body.RunAlong(*running_, at) : body.Iteration(at);
  };
  const IntList& sizes = space_.dimensions();
  if (inner_.unroll) return nest.ForEach(sizes, inner_, Coordinates(sizes.size()), iteration);
  nest.For(begin, end, pieces_, [&](const Affine& piece) {
    if (!outer_.empty())
      return nest.ForEach(sizes, inner_, nest.Delinearize(piece, sizes, outer_), iteration);
    nest.InLanes(piece, inner_.lanes, space_.element_count(), [&](const Affine& offset) {
      iteration(nest.Delinearize(offset, sizes, space_.minor_to_major()));
    });
  });
}

}  // namespace hlov::cpu
