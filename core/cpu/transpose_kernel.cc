#include "hlov/core/cpu/transpose_kernel.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/cpu/axis_loops.h"
#include "hlov/core/cpu/micro_kernels.h"

namespace hlov::cpu {
namespace {

using codegen::Affine;
using codegen::Coordinates;

// Two blocks of f32 then fit the first-level cache, and each line is a few whole cache lines.
constexpr int64_t kSide = 64;
constexpr int kMaxLanes = 16;
// In a smaller array, gathers cost less than the longer code.
constexpr int64_t kMinElements = 4096;

}  // namespace

int64_t TransposePlan::scratch_bytes() const {
  return 2 * side * side * ByteWidth(turned.op->shape.type());
}

std::string TransposePlan::ToString() const {
  return absl::StrCat("transposes blocks of ", side, " x ", side, " in ", lanes, " lanes");
}

std::optional<TransposePlan> PlanTranspose(Instruction& op, const Tuning& tuning) {
  if (op.shape.byte_size() == 0 || codegen::ContainsFold(op)) return std::nullopt;
  const Shape& space = op.shape.leaf(0);
  const std::optional<int64_t> minor = codegen::MinorDimension(space);
  const std::optional<codegen::TurnedArray> turned = codegen::FindTurnedArray(op, space);
  if (!minor || !turned) return std::nullopt;

  const bool is_fuzzed = tuning.schedule_seed != 0;
  const int bytes = ByteWidth(turned->op->shape.type());
  const int lanes = std::min(is_fuzzed ? 2 : kMaxLanes, tuning.machine.vector_bytes / bytes);
  const int64_t shorter =
      std::min(space.dimension(*minor), space.dimension(turned->read_dimension));
  if (lanes < 2 || shorter < lanes / 2 || (space.element_count() < kMinElements && !is_fuzzed))
    return std::nullopt;
  TransposePlan plan{.space = space,
                     .turned = *turned,
                     .write_dimension = *minor,
                     .lanes = lanes,
                     .side = is_fuzzed ? 2 * int64_t{lanes} : kSide,
                     .blocks = space.dimensions()};
  for (const int64_t d : {*minor, turned->read_dimension})
    plan.blocks[d] = CeilDiv(plan.blocks[d], plan.side);
  return plan;
}

void EmitTransposePiece(codegen::LoopNest& nest, Instruction& op, const TransposePlan& plan,
                        const codegen::EmitOptions& options, const KernelMemory& memory,
                        const Affine& piece) {
  llvm::IRBuilderBase& b = nest.builder();
  const AxisLoops loops(nest, plan.lanes);
  Instruction& turned = *plan.turned.op;
  // As it is read, and as it is written.
  const codegen::IrArray copies{
      .address = memory.scratch,
      .shape = Shape::Array(turned.shape.type(), {2, plan.side, plan.side})};

  Coordinates corner = nest.indices().Delinearize(piece, plan.blocks, plan.space.minor_to_major());
  const auto axis_of = [&](int64_t d) {
    return codegen::Axis{.dimensions = {{.dimension = d, .size = plan.space.dimension(d)}}};
  };
  const auto take_part = [&](const codegen::Axis& axis) {
    const Affine block = std::exchange(corner[axis.dimensions[0].dimension], 0);
    return loops.Part(axis, block * plan.side, plan.side);
  };
  const codegen::Axis read_axis = axis_of(plan.turned.read_dimension);
  const codegen::Axis write_axis = axis_of(plan.write_dimension);
  const AxisPart read = take_part(read_axis);
  const AxisPart written = take_part(write_axis);

  loops.ForIndices(written, corner, [&](const Affine& line, const Coordinates& in_line) {
    codegen::KernelBody body(nest, op, options, memory.array_of);
    loops.ForVectors(read, /*run=*/1, in_line, [&](const Affine& i, const Coordinates& at) {
      Store(nest, copies, {.coordinates = {0, line, i}},
            body.emitter().Emit({&turned, 0}, {.coordinates = at}));
    });
  });

  const int bytes = ByteWidth(turned.shape.type());
  llvm::Function* transpose =
      TransposeFunction(*b.GetInsertBlock()->getModule(), bytes, plan.lanes);
  const auto address = [&](int64_t copy, const Affine& row, const Affine& column) {
    const Affine offset = (row + copy * plan.side) * plan.side + column;
    return b.CreateGEP(b.getInt8Ty(), memory.scratch, nest.indices().ValueOf(offset * bytes));
  };
  loops.ForSteps(read, plan.lanes, [&](const Affine& i) {
    loops.ForSteps(written, plan.lanes, [&](const Affine& j) {
      llvm::Value* from = address(0, j, i);
      llvm::Value* to = address(1, i, j);
      b.CreateCall(transpose, {from, b.getInt64(plan.side), to, b.getInt64(plan.side)});
    });
  });

  loops.ForIndices(read, corner, [&](const Affine& line, const Coordinates& in_line) {
    codegen::KernelBody body(nest, op, options, memory.array_of);
    loops.ForVectors(written, /*run=*/1, in_line, [&](const Affine& j, const Coordinates& at) {
      body.emitter().Provide(turned, {.coordinates = at},
                             Load(nest, copies, {.coordinates = {1, line, j}}));
      body.EmitElement(at);
    });
  });
}

}  // namespace hlov::cpu
