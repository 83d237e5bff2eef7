// The loops for one instruction or fusion. They are planned first, as data, and then emitted.
//
// A kernel is cut into pieces that may run on different threads. For example, with eight lanes to a
// register and two registers to a value:
//
// - `add` of two f32[100,50] needs no coordinates, so it is one flat loop over 5000 elements, and
//   each of its 313 vectors of 16 is a piece.
// - With a `broadcast` of a row fused in, each of the 100 rows is a piece, with a loop inside it.
// - In f32[100,50,2], the last two dimensions share that loop, since two elements fill no register.
#pragma once

#include "hlov/core/codegen/kernel_body.h"

namespace hlov::cpu {

inline constexpr int kAvx512Lanes = 16;

struct LoopPlan {
  enum class Kind : uint8_t {
    // A scatter, in the interpreter's order. It is one piece, or has one for each slab.
    kScatter,
    // So few elements that they are straight-line code, in one piece.
    kUnrolled,
    // One loop over the offsets in the result. Each vector is a piece.
    kFlat,
    // The same, for a stage whose tiles are not whole vectors. Each tile is a piece.
    kFlatInTiles,
    // Each index of the `outer` dimensions is a piece. It has a loop for each of the `middle` ones,
    // and a flat loop over the `inner` ones.
    kNested,
  };

  std::string ToString() const;

  Kind kind = Kind::kScatter;
  codegen::EmitOptions options;
  codegen::IterationSpace space;
  // Each from major to minor.
  IntList outer;
  IntList middle;
  IntList inner;
  int lanes = 1;
  int64_t pieces = 1;
};

// The op must pass CheckKernel. The pieces follow the result's memory, and `tiles` divides them if
// the op can be a stage and it divides its elements.
LoopPlan PlanLoops(Instruction& op, const codegen::EmitOptions& options, int64_t tiles);

void EmitLoopPiece(codegen::KernelBody& body, const LoopPlan& plan, const codegen::Affine& piece);

}  // namespace hlov::cpu
