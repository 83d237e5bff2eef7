// A reduce whose reducer may be reordered, or a product or reduce-window with few results, with a
// team of threads for each element of the result.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/codegen/folds.h"
#include "hlov/core/codegen/products.h"
#include "hlov/core/gpu/kernels/kernels.h"
#include "hlov/core/gpu/kernels/teams.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/product_form.h"
#include "hlov/core/kernel/reducers.h"

namespace hlov::gpu {
namespace {

// Shared memory has room for this many arrays of the widest type.
constexpr int kMaxArrays = 8;

// Outputs are numbered in the order of the result's layout.
Coordinates ResultCoordinates(KernelWriter& kernel, const Instruction& op, const Affine& output) {
  const Shape& result = op.shape.leaf(0);
  return kernel.indices().Delinearize(output, result.dimensions(), result.minor_to_major());
}

// The inputs of one output are numbered in the order of the operand's layout.
IrElements EmitInputs(KernelWriter& kernel, Instruction& op, const Affine& output,
                      const Affine& input) {
  const Instruction& reduce = codegen::RootOf(op);
  const Shape& operand = reduce.operand_shape(0);
  const IntList kept = OtherDimensions(operand.rank(), reduce[attr::kDimensions]);
  IntList reduced = codegen::NonUnitDimensions(operand, reduce[attr::kDimensions]);
  absl::c_reverse(reduced);

  codegen::KernelBody body = kernel.NewBody(op);
  GuardedIndex index{.coordinates =
                         kernel.indices().Delinearize(input, operand.dimensions(), reduced)};
  codegen::SetCoordinates(index.coordinates, kept, ResultCoordinates(kernel, op, output));
  IrElements elements;
  for (int i = 0; i < VariadicCount(reduce); ++i) {
    elements.push_back(body.emitter().EmitOperand(reduce, i, index));
  }
  return elements;
}

void StoreWithInitialValues(KernelWriter& kernel, Instruction& op, const Affine& output,
                            const IrElements& folded) {
  const Instruction& reduce = codegen::RootOf(op);
  const int count = VariadicCount(reduce);
  codegen::KernelBody body = kernel.NewBody(op);
  IrElements initial;
  for (int i = 0; i < count; ++i) {
    initial.push_back(body.emitter().EmitOperand(reduce, count + i, codegen::kScalarIndex));
  }
  const IrElements results =
      body.emitter().EmitCall(*reduce.callee(), codegen::Concatenated(initial, folded));
  const Coordinates at = ResultCoordinates(kernel, op, output);
  for (int i = 0; i < count; ++i) kernel.Store(body.results()[i], at, results[i]);
}

// The one kernel that reads the operands and writes the results, so far with teams of one.
Teamwork WholeReduction(Instruction& op) {
  const Instruction& reduce = codegen::RootOf(op);
  const Shape& operand = reduce.operand_shape(0);
  const IntList& reduced = reduce[attr::kDimensions];
  const std::optional<int64_t> minor = codegen::MinorDimension(operand);
  Teamwork work{.along_rows = !minor || Contains(reduced, *minor),
                .outputs = op.shape.leaf(0).element_count(),
                .inputs = Product(Pick(operand.dimensions(), reduced))};
  work.load = [&op](KernelWriter& kernel, const Affine& output, const Affine& input) {
    return EmitInputs(kernel, op, output, input);
  };
  work.store = [&op](KernelWriter& kernel, const Affine& output, const Affine& /*share*/,
                     const IrElements& folded) {
    StoreWithInitialValues(kernel, op, output, folded);
  };
  return work;
}

// For a reduce-window without padding or holes. Taps are numbered in the order of the operand's
// layout.
Teamwork WholeWindows(Instruction& op) {
  const Instruction& root = codegen::RootOf(op);
  const Shape& operand = root.operand_shape(0);
  const Window& window = root[attr::kWindow];
  IntList sizes;
  for (const WindowDimension& dimension : window) sizes.push_back(dimension.size);
  const std::optional<int64_t> minor = codegen::MinorDimension(operand);
  Teamwork work{.along_rows = !minor || sizes[*minor] > 1,
                .outputs = op.shape.element_count(),
                .inputs = Product(sizes)};
  work.load = [&op, &root, &window, sizes](KernelWriter& kernel, const Affine& output,
                                           const Affine& input) -> IrElements {
    const Coordinates tap =
        kernel.indices().Delinearize(input, sizes, root.operand_shape(0).minor_to_major());
    Coordinates at = ResultCoordinates(kernel, op, output);
    for (size_t d = 0; d < at.size(); ++d)
      at[d] = at[d] * window[d].stride + tap[d] * window[d].window_dilation;
    return {kernel.NewBody(op).emitter().EmitOperand(root, /*operand=*/0, {.coordinates = at})};
  };
  work.store = [&op](KernelWriter& kernel, const Affine& output, const Affine& /*share*/,
                     const IrElements& folded) {
    StoreWithInitialValues(kernel, op, output, folded);
  };
  return work;
}

// The terms are numbered as they lie in the larger operand, whose loads matter most.
Teamwork WholeProduct(Instruction& op) {
  const Instruction& product = codegen::RootOf(op);
  const int larger =
      product.operand_shape(0).element_count() < product.operand_shape(1).element_count() ? 1 : 0;
  const Shape& operand = product.operand_shape(larger);
  const IntList summed = codegen::TermDimensions(product, larger);
  IntList minor_to_major;
  for (const int64_t d : operand.minor_to_major()) {
    if (Contains(summed, d)) minor_to_major.push_back(PositionOf(summed, d));
  }
  const std::optional<int64_t> minor = codegen::MinorDimension(operand);
  const IntList sizes = codegen::ProductTermSizes(product);
  Teamwork work{.along_rows = !minor || Contains(summed, *minor),
                .outputs = op.shape.element_count(),
                .inputs = Product(sizes)};
  work.load = [&op, &product, sizes, minor_to_major](KernelWriter& kernel, const Affine& output,
                                                     const Affine& input) -> IrElements {
    codegen::KernelBody body = kernel.NewBody(op);
    const GuardedIndex result{.coordinates = ResultCoordinates(kernel, op, output)};
    const Coordinates term = kernel.indices().Delinearize(input, sizes, minor_to_major);
    return {EmitProductTerm(body.emitter(), product, result, term)};
  };
  work.store = [&op](KernelWriter& kernel, const Affine& output, const Affine& /*share*/,
                     const IrElements& sum) {
    const ElementType type = op.shape.type();
    const ElementType sum_type = AccumulatorType(type);
    // The sum starts from +0, which shows when all its terms are -0.
    const IrElement zero =
        codegen::ConstantElement(kernel.builder(), Literal::OfNumber(sum_type, 0));
    const IrElements total = kernel.NewBody(op).emitter().ops().AddEach({sum_type}, {zero}, sum);
    kernel.Store(kernel.GlobalArray({&op, 0}), ResultCoordinates(kernel, op, output),
                 Convert(kernel.builder(), total.front(), sum_type, type));
  };
  return work;
}

bool SuitsTeams(const ProgramWriter& program, Instruction& op) {
  const Instruction& reduce = codegen::RootOf(op);
  if (!reduce.Is(Opcode::kReduce) || reduce.operand_shape(0).element_count() == 0) return false;
  return VariadicCount(reduce) <= kMaxArrays && codegen::MayReorder(reduce, program.emit_options());
}

// For ops that mostly have results enough for all threads.
std::optional<Steps> EmitInTeamsIfThin(ProgramWriter& program, Instruction& op,
                                       const Teamwork& work) {
  // More results have threads enough.
  constexpr int64_t kMaxResults = 1 << 14;
  // Up to here, one thread is done before a team has merged.
  constexpr int64_t kShortFold = 128;
  if (work.outputs == 0 || work.outputs > kMaxResults) return std::nullopt;
  if (work.inputs <= std::min(kShortFold, program.options().min_parallel_work)) return std::nullopt;
  return EmitInTeams(program, op, work);
}

}  // namespace

std::optional<Steps> EmitThinProduct(ProgramWriter& program, Instruction& op) {
  const Instruction& root = codegen::RootOf(op);
  if (!codegen::IsProduct(root) || IsPred(root.shape.type())) return std::nullopt;
  if (program.options().strict_float && IsInexact(root.shape.type())) return std::nullopt;
  return EmitInTeamsIfThin(program, op, WholeProduct(op));
}

std::optional<Steps> EmitLargeWindows(ProgramWriter& program, Instruction& op) {
  const Instruction& root = codegen::RootOf(op);
  if (!root.Is(Opcode::kReduceWindow) || !root.shape.is_array()) return std::nullopt;
  // A team's sum is not widened.
  if (IsNarrowSum(root)) return std::nullopt;
  // Only a sum may round differently. Any other reducer must not depend on the order of the taps.
  const bool is_strict = program.options().strict_float || !IsSum(root);
  const bool may_reorder = codegen::MayReorder(root, {.strict_float = is_strict});
  const auto has_gaps = [](const WindowDimension& d) {
    return d.pad_low != 0 || d.pad_high != 0 || d.base_dilation != 1 || d.reversed != 0;
  };
  if (!may_reorder || absl::c_any_of(root[attr::kWindow], has_gaps)) return std::nullopt;
  return EmitInTeamsIfThin(program, op, WholeWindows(op));
}

std::optional<Steps> EmitReduction(ProgramWriter& program, Instruction& op) {
  if (!SuitsTeams(program, op)) return std::nullopt;
  return EmitInTeams(program, op, WholeReduction(op));
}

bool EmitTileOfReduction(ProgramWriter& program, KernelWriter& kernel, Instruction& op,
                         int64_t tiles) {
  if (!SuitsTeams(program, op)) return false;
  return EmitTileInTeams(kernel, op, WholeReduction(op), tiles);
}

}  // namespace hlov::gpu
