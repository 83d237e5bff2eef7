// Loops over a part of one axis, of a product or a transposition.
#pragma once

#include "hlov/core/codegen/loop_nest.h"
#include "hlov/core/kernel/product_form.h"

namespace hlov::cpu {

// The indices of an axis from `first` on, up to `size` of them. Only the last part can be shorter.
struct AxisPart {
  const codegen::Axis* axis = nullptr;
  // A multiple of `size`.
  codegen::Affine first;
  int64_t size = 0;
  // How many there are. A constant if all parts are alike.
  llvm::Value* count = nullptr;
};

class AxisLoops {
 public:
  // Gets the index within the part, and the given coordinates with those of that index added.
  using Body = absl::FunctionRef<void(const codegen::Affine&, const codegen::Coordinates&)>;

  AxisLoops(codegen::LoopNest& nest, int lanes) : nest_(nest), lanes_(lanes) {}

  AxisPart Part(const codegen::Axis& axis, const codegen::Affine& first, int64_t size) const;
  codegen::Coordinates Advance(codegen::Coordinates at, const codegen::Axis& axis,
                               const codegen::Affine& index) const;

  // Runs over the multiples of `step` below the part's count.
  void ForSteps(const AxisPart& part, int64_t step, codegen::LoopNest::Body emit) const;
  void ForIndices(const AxisPart& part, const codegen::Coordinates& at, Body emit) const;
  // In lanes. If the part holds whole runs of `run` indices, no vector reaches across two.
  void ForVectors(const AxisPart& part, int64_t run, const codegen::Coordinates& at,
                  Body emit) const;

 private:
  codegen::LoopNest& nest_;
  int lanes_;
};

}  // namespace hlov::cpu
