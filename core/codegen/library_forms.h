// What both back ends do to hand an op to a routine: the layouts that it needs, and its
// description.
#pragma once

#include "hlov/core/ir/op_views.h"
#include "hlov/core/runtime/routines.h"

namespace hlov::codegen {

// How many products a dot or convolution sums into one element.
int64_t ProductsPerElement(const Instruction& op);
// True for a dot or convolution all in one of `types`, of at least `min_work` multiplications.
bool IsLargeProduct(const Instruction& op, absl::Span<const ElementType> types, int64_t min_work);
// True without groups, input dilation or reversal, and with padding that neither crops nor fills a
// window.
bool IsPlainConvolution(const Instruction& op);

RequiredLayouts GemmLayouts(const Instruction& dot);
// `kernel_roles` lists positions in ConvolutionRoles::kernel from major to minor.
RequiredLayouts ConvolutionLayouts(const Instruction& op, IntSpan kernel_roles);
// The sorted dimension is minor.
RequiredLayouts SortLayouts(const Instruction& sort);
RequiredLayouts RowMajorLayouts(const Instruction& op);

using LayoutRequirement = absl::FunctionRef<std::optional<RequiredLayouts>(const Instruction&)>;

// The description of an effect, or of an op or output fusion for which `rule` requires layouts.
absl::StatusOr<std::optional<RoutineSpec>> RoutineFor(const Instruction& op,
                                                      LayoutRequirement rule);

}  // namespace hlov::codegen
