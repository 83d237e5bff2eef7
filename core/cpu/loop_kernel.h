// The loops for one instruction or fusion. They are planned first, as data, and then emitted.
//
// A kernel is cut into pieces that may run on different threads. For example, with eight lanes to a
// register and two registers to a value:
//
// - `add` of two f32[100,50] needs no coordinates, so it is one flat loop over 5000 elements, and
//   each of its 313 vectors of 16 is a piece.
// - With a `broadcast` of a row fused in, each of the 100 rows is a piece, with a loop inside it.
#pragma once

#include "hlov/core/codegen/kernel_body.h"

namespace hlov::cpu {

struct LoopPlan {
  enum class Kind : uint8_t {
    // A scatter, in one piece and in the interpreter's order.
    kScatter,
    // So few elements that they are straight-line code, in one piece.
    kUnrolled,
    // One loop over the offsets in the result. Each vector is a piece.
    kFlat,
    // Each index of the `outer` dimensions is a piece, which runs the `inner` loops.
    kNested,
  };

  Kind kind = Kind::kScatter;
  codegen::EmitOptions options;
  codegen::IterationSpace space;
  // From minor to major.
  IntList outer;
  // A flat loop has only the lanes.
  codegen::LoopOrder inner;
  int64_t pieces = 1;
};

// Fails if generated code cannot do the op.
absl::StatusOr<LoopPlan> PlanLoops(Instruction& op, const codegen::EmitOptions& options);

// Emits the code that runs pieces [begin, end), which must not be empty.
void EmitLoops(llvm::IRBuilderBase& builder, Instruction& op, const LoopPlan& plan,
               codegen::ArrayLookup array_of, llvm::Value* begin, llvm::Value* end);

}  // namespace hlov::cpu
