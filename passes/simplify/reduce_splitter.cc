#include "hlov/passes/simplify/reduce_splitter.h"

#include "hlov/core/kernel/kernel_forms.h"
#include "hlov/core/kernel/reducers.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Of the widest vectors of f32.
constexpr int64_t kLanes = 16;
// So many results give work to the threads of a large machine.
constexpr int64_t kEnoughResults = 16;

// The second reduce uses the initial value again, so that must change nothing.
bool MaySplit(const Instruction& op, const SplitOptions& options) {
  if (!op.Is(Opcode::kReduce) || !op.shape.is_array() || !HasPlainShapes(op)) return false;
  if (op.operand_shape(0).element_count() < *options.min_elements) return false;
  const Computation& reducer = *op.callee();
  const Instruction& combine = *reducer.root();
  if (reducer.size() != 3 || !absl::c_is_permutation(combine.operands, reducer.parameters()))
    return false;
  if (combine.Is(Opcode::kMaximum) || combine.Is(Opcode::kMinimum))
    return !IsComplex(op.shape.type());
  const ElementType type = op.shape.type();
  if (!combine.Is(Opcode::kAdd) || IsNarrowFloat(type) || IsPred(type)) return false;
  const Instruction& initial = *op.operand(1);
  return (options.may_round || !IsInexact(type)) && initial.has_value() &&
         initial.literals[0] == Literal::OfNumber(type, 0);
}

// First over all of `reduced` but `later`, and then over those.
Instruction* ReduceTwice(Builder& builder, const Instruction& op, Instruction* input,
                         const IntList& reduced, const IntList& later) {
  IntList first;
  for (const int64_t d : reduced) {
    if (!Contains(later, d)) first.push_back(d);
  }
  const IntList left = OtherDimensions(input->shape.rank(), first);
  IntList second;
  for (const int64_t d : later) second.push_back(PositionOf(left, d));
  NoteDecision(decisions::kSplitsReduce);
  Instruction* partial =
      builder.Op(Opcode::kReduce, {input, op.operand(1)}, {{attr::kDimensions, first}}, op.callees);
  return builder.Op(Opcode::kReduce, op.shape, {partial, op.operand(1)},
                    {{attr::kDimensions, second}}, op.callees);
}

// Cuts the major reduced dimension into about `wanted` chunks, which the second reduce joins.
Instruction* ReduceInChunks(Builder& builder, const Instruction& op, int64_t major,
                            int64_t wanted) {
  IntList sizes = op.operand_shape(0).dimensions();
  IntList reduced = codegen::ReducedDimensions(op);
  int64_t chunks = std::min(wanted, sizes[major]);
  constexpr int64_t kMostOverWanted = 4;
  while (sizes[major] % chunks != 0) {
    ++chunks;
    if (chunks > kMostOverWanted * wanted) return nullptr;
  }
  if (static_cast<double>(chunks) == TermsPerElement(op)) return nullptr;
  if (chunks < sizes[major]) {
    sizes[major] /= chunks;
    sizes.insert(sizes.begin() + major, chunks);
    for (int64_t& d : reduced) d += d >= major ? 1 : 0;
  }
  return ReduceTwice(builder, op, builder.Reshape(op.operand(0), sizes), reduced, {major});
}

Instruction* Split(const Instruction& op, Builder& builder, const SplitOptions& options) {
  const Shape input = op.operand_shape(0).WithRowMajorLayouts();
  const IntList reduced = codegen::ReducedDimensions(op);
  const IntList folded = codegen::NonUnitDimensions(input, reduced);
  if (folded.empty()) return nullptr;
  const IntList kept = codegen::NonUnitDimensions(input, OtherDimensions(input.rank(), reduced));
  IntList minor_run;
  for (const int64_t d : folded) {
    if (kept.empty() || d > kept.back()) minor_run.push_back(d);
  }
  const int64_t neighbours = Product(Pick(input.dimensions(), minor_run));
  const int64_t terms = Product(Pick(input.dimensions(), folded));

  if (options.terms_in_row) {
    if (!kept.empty()) return nullptr;
    return ReduceInChunks(builder, op, folded[0], CeilDiv(terms, *options.terms_in_row));
  }
  if (minor_run.empty()) {
    // A short column fits the cache, and its f32 sum needs no widening.
    if (terms <= 4 * options.terms_in_column) return nullptr;
    return ReduceInChunks(builder, op, folded[0], CeilDiv(terms, options.terms_in_column));
  }
  if (neighbours < kLanes && neighbours < terms)
    return ReduceTwice(builder, op, op.operand(0), reduced, minor_run);
  if (op.shape.element_count() >= kEnoughResults) return nullptr;
  // Each lane of four registers then sums as many terms as a short column has.
  const int64_t terms_in_row = 4 * kLanes * 4 * options.terms_in_column;
  return ReduceInChunks(builder, op, folded[0],
                        std::max(CeilDiv(terms, terms_in_row), kEnoughResults));
}

}  // namespace

bool SplitReduces(Module& module, const SplitOptions& options) {
  if (!options.min_elements) return false;
  const auto split = [&](Instruction& op, Builder& builder) {
    return MaySplit(op, options) ? Split(op, builder, options) : nullptr;
  };
  if (!Rewrite(module, split)) return false;
  // Taking off the minor run leaves columns.
  Rewrite(module, split);
  return true;
}

}  // namespace hlov
