#include "hlov/core/codegen/kernel_body.h"

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/kernel/reducers.h"

namespace hlov::codegen {

KernelBody::KernelBody(LoopNest& nest, Instruction& op, const EmitOptions& options,
                       ArrayLookup array_of)
    : nest_(nest), root_(RootOf(op)), emitter_(nest, options) {
  for (int i = 0; i < op.operand_count(); ++i) {
    Instruction* input = op.Is(Opcode::kFusion) ? op.callee()->parameter(i) : op.operand(i);
    for (int leaf = 0; leaf < input->shape.leaf_count(); ++leaf) {
      emitter_.Bind({input, leaf}, array_of({op.operand(i), leaf}));
    }
  }
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    results_.push_back(array_of({&op, leaf}));
  }
}

void KernelBody::EmitIteration(const IterationSpace& space, const Coordinates& at) {
  if (space.scan_dimension) {
    EmitScan(*space.scan_dimension, at);
  } else if (root_.Is(Opcode::kDynamicUpdateSlice)) {
    EmitSliceUpdate(at);
  } else {
    EmitElement(at);
  }
}

void KernelBody::EmitElement(const Coordinates& at) {
  const GuardedIndex index{.coordinates = at};
  // All loads come before the first store, since a result may lie on an operand.
  IrElements values;
  for (int leaf = 0; leaf < std::ssize(results_); ++leaf) {
    values.push_back(emitter_.Emit({&root_, leaf}, index));
  }
  for (size_t leaf = 0; leaf < results_.size(); ++leaf) {
    Store(nest_, results_[leaf], index, values[leaf]);
  }
}

// The result is the operand's own buffer, so only the window is written.
void KernelBody::EmitSliceUpdate(const Coordinates& at) {
  GuardedIndex target{.coordinates = emitter_.movement().WindowStart(root_)};
  for (size_t d = 0; d < at.size(); ++d) target.coordinates[d] = at[d] + target.coordinates[d];
  const IrElement value = emitter_.EmitOperand(root_, 1, {.coordinates = at});
  Store(nest_, results_[0], target, value);
}

// Each element along the dimension is the one before it combined with one more input.
void KernelBody::EmitScan(int64_t dimension, Coordinates at) {
  llvm::IRBuilderBase& b = nest_.builder();
  const int count = VariadicCount(root_);
  const int64_t size = root_.operand_shape(0).dimension(dimension);
  const bool is_backwards = root_[attr::kWindow][dimension].pad_high != 0;
  const bool is_sum = IsSum(root_);

  std::vector<ElementType> types;
  std::vector<ElementType> wide_types;
  for (const IrArray& result : results_) {
    const ElementType type = result.shape.type();
    types.push_back(type);
    wide_types.push_back(is_sum ? TypeForSum(type, size, emitter_.options()) : type);
  }
  const Accumulators accumulators(b, wide_types, nest_.scopes().lanes());
  for (int i = 0; i < count; ++i) {
    const IrElement initial = emitter_.EmitOperand(root_, count + i, kScalarIndex);
    accumulators[i].Set(Convert(b, initial, types[i], wide_types[i]));
  }

  nest_.For(size, [&](const Affine& step) {
    at[dimension] = is_backwards ? size - 1 - step : step;
    const GuardedIndex index{.coordinates = at};
    IrElements before;
    IrElements inputs;
    for (int i = 0; i < count; ++i) {
      before.push_back(accumulators[i].Get());
      inputs.push_back(emitter_.EmitOperand(root_, i, index));
    }
    IrElements after;
    if (is_sum) {
      after = emitter_.ops().AddEach(wide_types, before, ConvertEach(b, inputs, types, wide_types));
    } else {
      after = emitter_.EmitCall(*root_.callee(), Concatenated(before, inputs));
    }
    for (int i = 0; i < count; ++i) {
      accumulators[i].Set(after[i]);
      Store(nest_, results_[i], index, Convert(b, after[i], wide_types[i], types[i]));
    }
  });
}

}  // namespace hlov::codegen
