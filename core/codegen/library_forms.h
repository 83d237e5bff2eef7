// What both back ends do to hand an op to a routine, which is a library call or a function of the
// runtime: whether the op suits one, the layouts that it then needs, and its description.
#pragma once

#include "hlov/core/ir/op_views.h"
#include "hlov/core/runtime/routines.h"

namespace hlov::codegen {

// True for a dot or convolution all in one of `types`, of at least `min_work` multiplications.
bool IsLargeProduct(const Instruction& op, absl::Span<const ElementType> types, int64_t min_work);

// True for a convolution without groups or reversal, whose padding neither crops the input nor
// fills a whole window. No library takes any other.
bool IsSimpleConvolution(const Instruction& op);
bool HasInputDilation(const Instruction& convolution);

RequiredLayouts GemmLayouts(const Instruction& dot);
// The input and the result have their features minor. `kernel_order` lists positions in
// ConvolutionRoles::kernel from major to minor.
RequiredLayouts ConvolutionLayouts(const Instruction& op, IntSpan kernel_order);
// The sorted dimension is minor.
RequiredLayouts SortLayouts(const Instruction& sort);
RequiredLayouts RowMajorLayouts(const Instruction& op);

// A back end requires layouts of just those ops that it hands to a routine.
using LayoutRequirement = absl::FunctionRef<std::optional<RequiredLayouts>(const Instruction&)>;

// The routine for an effect, for an op that `required_by` has layouts for, or for a fusion that
// adds an operand to such a dot. None if the op is to be generated code.
absl::StatusOr<std::optional<RoutineSpec>> RoutineFor(const Instruction& op,
                                                      LayoutRequirement required_by);

}  // namespace hlov::codegen
