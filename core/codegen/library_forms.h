// What both back ends do to hand an op to a routine, which is a function of the runtime or a kernel
// of its own kind: the layouts that the op then needs, and its description.
#pragma once

#include "hlov/core/ir/op_views.h"
#include "hlov/core/runtime/routines.h"

namespace hlov::codegen {

Shape WithMajorToMinor(const Shape& shape, IntList order);
// An error that names the op, unless it has these.
absl::Status CheckLayouts(const Instruction& op, const RequiredLayouts& required);

// The input and the result have their features minor. `kernel_order` lists positions in
// ConvolutionRoles::kernel from major to minor.
RequiredLayouts ConvolutionLayouts(const Instruction& op, IntSpan kernel_order);
// The sorted dimension is minor.
RequiredLayouts SortLayouts(const Instruction& sort);
RequiredLayouts RowMajorLayouts(const Instruction& op);

// A back end requires layouts of just those ops that it hands to a routine.
using LayoutRequirement = absl::FunctionRef<std::optional<RequiredLayouts>(const Instruction&)>;

// The routine for an effect, or for an FFT, sort or topk that `required_by` has layouts for. None
// if the op is to be generated code.
absl::StatusOr<std::optional<RoutineSpec>> RoutineFor(const Instruction& op,
                                                      LayoutRequirement required_by);

}  // namespace hlov::codegen
