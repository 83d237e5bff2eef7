#include "hlov/core/analysis/access_pattern.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

using Kind = AccessPattern::Kind;

const AccessPattern kAnywhere{.kind = Kind::kAnywhere};

IntList ByteStrides(const Shape& shape) {
  IntList strides = shape.strides();
  for (int64_t d = 0; d < shape.rank(); ++d)
    strides[d] *= shape.dimension(d) == 1 ? 0 : ByteWidth(shape.type());
  return strides;
}

void Meet(AccessPattern& known, const AccessPattern& more) {
  if (more.kind == Kind::kUnread || known == more) return;
  known = known.kind == Kind::kUnread ? more : kAnywhere;
}

// Carries strides over to another array with the same elements in the same order. Orders list
// dimensions from minor to major.
std::optional<IntList> Regroup(IntSpan strides, const Shape& from, IntSpan from_order,
                               const Shape& to, IntSpan to_order) {
  IntList regrouped(to.rank(), 0);
  // What is left of the run of evenly spaced elements that is being split up.
  int64_t count = 1;
  int64_t stride = 0;
  size_t next = 0;
  for (const int64_t d : to_order) {
    if (to.dimension(d) == 1) continue;
    for (; count % to.dimension(d) != 0; ++next) {
      const int64_t source = from_order[next];
      if (from.dimension(source) == 1) continue;
      if (count == 1) stride = strides[source];
      if (strides[source] != stride * count) return std::nullopt;
      count *= from.dimension(source);
    }
    regrouped[d] = stride;
    stride *= to.dimension(d);
    count /= to.dimension(d);
  }
  return regrouped;
}

// Where a dynamic slice or update starts in one dimension, if that is known before the run.
std::optional<int64_t> FixedStart(const Instruction& op, int64_t d) {
  const bool update = op.Is(Opcode::kDynamicUpdateSlice);
  const int64_t last =
      op.operand_shape(0).dimension(d) - (update ? op.operand_shape(1) : op.shape).dimension(d);
  const Instruction& start = *op.operand((update ? 2 : 1) + d);
  if (last == 0) return 0;
  if (!start.has_value()) return std::nullopt;
  const int64_t value = start.literals[0].Int(0);
  return value < 0 && IsUnsigned(start.shape.type()) ? last : std::clamp<int64_t>(value, 0, last);
}

AccessPattern ThroughDynamicSlice(const Instruction& op, AccessPattern pattern) {
  const Instruction* window = pattern.window;
  const IntList target_strides = window ? ByteStrides(window->shape) : IntList{};
  const bool same_window = window &&
                           window->shape.dimensions() == op.operand_shape(0).dimensions() &&
                           window->operand_shape(1).dimensions() == op.shape.dimensions();
  for (int64_t d = 0; d < op.shape.rank(); ++d) {
    const std::optional<int64_t> start = FixedStart(op, d);
    if (start) pattern.offset -= *start * pattern.strides[d];
    if (same_window && !FixedStart(*window, d)) {
      if (op.shape.dimension(d) == 1) pattern.strides[d] = target_strides[d];
      if (op.operand(1 + d) != window->operand(2 + d) || pattern.strides[d] != target_strides[d])
        return kAnywhere;
    } else if (!start) {
      return kAnywhere;
    }
  }
  if (same_window) pattern.window = nullptr;
  return pattern;
}

// The pattern of one operand, given the affine pattern of the result.
AccessPattern ThroughAffine(const Instruction& op, int operand, AccessPattern pattern) {
  const Shape& input = op.operand_shape(operand);
  const IntList& dimensions = op[attr::kDimensions];
  IntList& strides = pattern.strides;
  const auto regroup = [&](IntSpan result_order, IntSpan input_order) {
    const auto regrouped = Regroup(strides, op.shape, result_order, input, input_order);
    if (regrouped) strides = *regrouped;
    return regrouped ? pattern : kAnywhere;
  };
  const bool same_dimensions =
      op.shape.is_array() && input.is_array() && input.dimensions() == op.shape.dimensions();
  if (IsElementwise(op.opcode)) return same_dimensions ? pattern : kAnywhere;
  switch (op.opcode) {
    case Opcode::kBitcastConvert:
    case Opcode::kCopy:
    case Opcode::kMap: return same_dimensions ? pattern : kAnywhere;
    case Opcode::kDynamicUpdateSlice:
      if (operand == 0)
        return input.dimensions() == op.operand_shape(1).dimensions() ? AccessPattern{} : pattern;
      return operand == 1 && same_dimensions ? pattern : kAnywhere;
    case Opcode::kBitcast:
      if (input.element_count() != op.shape.element_count()) return kAnywhere;
      return regroup(op.shape.minor_to_major(), input.minor_to_major());
    case Opcode::kReshape:
      return regroup(Shape::RowMajor(op.shape.rank()), Shape::RowMajor(input.rank()));
    case Opcode::kBroadcast:
      strides = Pick(strides, dimensions);
      return input.element_count() == op.shape.element_count() ? pattern : kAnywhere;
    case Opcode::kTranspose:
      strides = Pick(strides, InversePermutation(dimensions));
      return pattern;
    case Opcode::kReverse:
      for (const int64_t d : dimensions) {
        pattern.offset += strides[d] * (input.dimension(d) - 1);
        strides[d] = -strides[d];
      }
      return pattern;
    case Opcode::kConcatenate:
      for (int i = 0; i < operand; ++i)
        pattern.offset += strides[dimensions[0]] * op.operand_shape(i).dimension(dimensions[0]);
      return pattern;
    case Opcode::kSlice:
      for (int64_t d = 0; d < input.rank(); ++d) {
        const SliceDimension& bounds = op[attr::kSlice][d];
        if (strides[d] % bounds.stride != 0) return kAnywhere;
        strides[d] /= bounds.stride;
        pattern.offset -= strides[d] * bounds.start;
      }
      return pattern;
    case Opcode::kPad:
      if (operand != 0) return kAnywhere;
      for (int64_t d = 0; d < input.rank(); ++d) {
        const PaddingDimension& padding = op[attr::kPadding][d];
        if (std::abs(padding.low) > op.shape.dimension(d) ||
            padding.interior > op.shape.dimension(d))
          return kAnywhere;
        pattern.offset += strides[d] * padding.low;
        strides[d] *= padding.interior + 1;
      }
      return pattern;
    case Opcode::kDynamicSlice: return operand == 0 ? ThroughDynamicSlice(op, pattern) : kAnywhere;
    case Opcode::kReduce:
      if (operand >= VariadicCount(op) || input.element_count() != op.shape.leaf(0).element_count())
        return kAnywhere;
      for (int64_t d = 0; d < input.rank(); ++d) {
        if (Contains(dimensions, d)) strides.insert(strides.begin() + d, 0);
      }
      return pattern;
    default: return kAnywhere;
  }
}

AccessPattern Through(const Instruction& op, int operand, const AccessPattern& pattern) {
  const Shape& input = op.operand_shape(operand);
  if (input.byte_size() == 0 || op.shape.byte_size() == 0) return {};
  if (pattern.kind != Kind::kAffine || op.Is(Opcode::kGetTupleElement)) return pattern;
  return ThroughAffine(op, operand, pattern);
}

// The dimensions over which the iterations that make a leaf run.
const IntList& IterationSpace(const Instruction& op, int leaf) {
  const Instruction* update = UpdateBehind(op, leaf);
  if (!update) return op.shape.leaf(leaf).dimensions();
  return (update->Is(Opcode::kScatter) ? update->operands.back() : update->operand(1))
      ->shape.dimensions();
}

// The pattern of the iteration space itself.
AccessPattern WrittenPattern(const Instruction& op, int leaf) {
  if (Product(IterationSpace(op, leaf)) == 1) return {.kind = Kind::kAlone};
  const Instruction* update = UpdateBehind(op, leaf);
  if (update && update->Is(Opcode::kScatter)) return kAnywhere;
  const Shape& shape = update ? update->shape : op.shape.leaf(leaf);
  AccessPattern pattern{Kind::kAffine, ByteStrides(shape), 0, ByteWidth(shape.type())};
  for (int64_t d = 0; update && d < shape.rank(); ++d) {
    const std::optional<int64_t> start = FixedStart(*update, d);
    pattern.offset += start.value_or(0) * pattern.strides[d];
    if (!start) pattern.window = update;
  }
  return pattern;
}

// The pattern of an operand of an in-place update whose iterations have the pattern `written`.
AccessPattern OfUpdateOperand(const Instruction& update, int operand,
                              const AccessPattern& written) {
  const bool scatter = update.Is(Opcode::kScatter);
  if (operand < (scatter ? VariadicCount(update) : 1)) return {};
  return written.kind == Kind::kAlone || (!scatter && operand == 1) ? written : kAnywhere;
}

}  // namespace

bool AccessPattern::ReadsOnlyWhatItWrites(const Shape& shape) const {
  if (kind != Kind::kAffine) return kind != Kind::kAnywhere;
  if (window || offset != 0 || !shape.is_array() || width != ByteWidth(shape.type()) ||
      std::ssize(strides) != shape.rank()) {
    return false;
  }
  const IntList own = ByteStrides(shape);
  for (int64_t d = 0; d < shape.rank(); ++d) {
    if (shape.dimension(d) > 1 && strides[d] != own[d]) return false;
  }
  return true;
}

std::vector<AccessPattern> OperandAccessPatterns(const Instruction& op, int leaf) {
  std::vector<AccessPattern> operands(op.operands.size());
  if (Product(IterationSpace(op, leaf)) == 0) return operands;
  const AccessPattern written = WrittenPattern(op, leaf);
  if (!op.Is(Opcode::kFusion)) {
    for (int i = 0; i < op.operand_count(); ++i) {
      operands[i] =
          UpdateBehind(op, leaf) ? OfUpdateOperand(op, i, written) : Through(op, i, written);
    }
    return operands;
  }

  const Computation& fused = *op.callee();
  std::vector<AccessPattern> patterns(fused.size());
  for (int output = 0; output < op.shape.leaf_count(); ++output) {
    const AccessPattern& start =
        IterationSpace(op, output) == IterationSpace(op, leaf) ? written : kAnywhere;
    if (const Instruction* update = UpdateBehind(op, output)) {
      for (int i = 0; i < update->operand_count(); ++i) {
        Meet(patterns[update->operand(i)->index], OfUpdateOperand(*update, i, start));
      }
      continue;
    }
    Position result{fused.root(), output};
    while (result.instruction->Is(Opcode::kTuple))
      result = Forwarded(*result.instruction)[result.leaf].In(*result.instruction);
    Meet(patterns[result.instruction->index], start);
  }
  for (int index = fused.size() - 1; index >= 0; --index) {
    const Instruction& inner = *fused.instructions()[index];
    for (int i = 0; i < inner.operand_count(); ++i)
      Meet(patterns[inner.operand(i)->index], Through(inner, i, patterns[index]));
  }
  for (int i = 0; i < op.operand_count(); ++i) {
    operands[i] = patterns[fused.parameter(i)->index];
    // One pattern stands for all the leaves of a tuple, so it cannot be trusted for any one.
    if (op.operand_shape(i).is_tuple() && operands[i].kind == Kind::kAffine)
      operands[i] = kAnywhere;
  }
  return operands;
}

}  // namespace hlov
