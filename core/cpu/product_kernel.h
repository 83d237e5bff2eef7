// The code of a tiled product. product_plan.h shows its loops.
#pragma once

#include "hlov/core/cpu/kernel_memory.h"
#include "hlov/core/cpu/product_plan.h"

namespace hlov::cpu {

void EmitProductPiece(codegen::KernelBody& body, Instruction& kernel, const ProductPlan& plan,
                      const KernelMemory& memory, const codegen::Affine& piece);

}  // namespace hlov::cpu
