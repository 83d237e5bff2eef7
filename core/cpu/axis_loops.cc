#include "hlov/core/cpu/axis_loops.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::cpu {

using codegen::Affine;
using codegen::Coordinates;

AxisPart AxisLoops::Part(const codegen::Axis& axis, const Affine& first, int64_t size) const {
  llvm::IRBuilderBase& b = nest_.builder();
  const int64_t extent = axis.extent();
  if (size >= extent) return {.axis = &axis, .size = extent, .count = b.getInt64(extent)};
  llvm::Value* count = b.getInt64(size);
  if (extent % size != 0) {
    llvm::Value* left = nest_.indices().ValueOf(extent - first);
    count = b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, left, count);
  }
  return {.axis = &axis, .first = first, .size = size, .count = count};
}

Coordinates AxisLoops::Advance(Coordinates at, const codegen::Axis& axis,
                               const Affine& index) const {
  Affine rest = index.Within(0, axis.extent() - 1);
  for (auto d = axis.dimensions.rbegin(); d != axis.dimensions.rend(); ++d) {
    const codegen::QuotientAndRemainder parts = nest_.indices().DivideWithRemainder(rest, d->size);
    at[d->dimension] = at[d->dimension] + parts.remainder * d->step;
    rest = parts.quotient;
  }
  return at;
}

void AxisLoops::ForSteps(const AxisPart& part, int64_t step, codegen::LoopNest::Body emit) const {
  llvm::IRBuilderBase& b = nest_.builder();
  llvm::Value* trips =
      b.CreateUDiv(b.CreateAdd(part.count, b.getInt64(step - 1)), b.getInt64(step));
  nest_.ForRange(b.getInt64(0), trips, CeilDiv(part.size, step),
                 [&](const Affine& trip) { emit(trip * step); });
}

void AxisLoops::ForIndices(const AxisPart& part, const Coordinates& at, Body emit) const {
  ForSteps(part, /*step=*/1,
           [&](const Affine& index) { emit(index, Advance(at, *part.axis, part.first + index)); });
}

void AxisLoops::ForVectors(const AxisPart& part, int64_t run, const Coordinates& at,
                           Body emit) const {
  const codegen::Axis& axis = *part.axis;
  if (part.size == 1) {
    ForIndices(part, at, emit);
    return;
  }
  const auto for_vectors_of_run = [&](const Affine& start, int64_t length, const Coordinates& base,
                                      const Affine& offset) {
    nest_.ForEach({length}, {.dimensions = {0}, .lanes = lanes_}, [&](const Coordinates& in_run) {
      emit(start + in_run[0], Advance(base, axis, offset + in_run[0]));
    });
  };
  if (run > 1 && run < axis.extent() && part.size % run == 0) {
    ForSteps(part, run, [&](const Affine& start) {
      for_vectors_of_run(start, run, Advance(at, axis, part.first + start), /*offset=*/0);
    });
    return;
  }
  if (axis.extent() % part.size == 0) {
    for_vectors_of_run(/*start=*/0, part.size, at, part.first);
    return;
  }
  // The part is whole vectors, and only the end of the axis cuts one short.
  ForSteps(part, lanes_, [&](const Affine& start) {
    const Affine vector = nest_.indices().Divide(part.first + start, lanes_);
    nest_.InLanes(vector, lanes_, axis.extent(), [&](const Affine& index) {
      emit((index - part.first).Within(0, part.size - 1), Advance(at, axis, index));
    });
  });
}

}  // namespace hlov::cpu
