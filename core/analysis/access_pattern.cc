#include "hlov/core/analysis/access_pattern.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/index_map.h"

namespace hlov {
namespace {

using Kind = AccessPattern::Kind;

AccessPattern Unread() { return {.kind = Kind::kUnread}; }
AccessPattern Anywhere() { return {.kind = Kind::kAnywhere}; }

// Adds one more way in which an array is read. Two different ones make kAnywhere.
void Join(AccessPattern& known, const AccessPattern& more) {
  if (more.kind == Kind::kUnread || known == more) return;
  known = known.kind == Kind::kUnread ? more : Anywhere();
}

// The stride of a dimension of size one means nothing. Making it zero lets equal patterns match.
void ClearUnitStrides(IntList& strides, IntSpan sizes) {
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] == 1) strides[d] = 0;
  }
}

IntList ByteStrides(const Shape& shape) {
  IntList strides = shape.strides();
  for (int64_t& stride : strides) stride *= ByteWidth(shape.type());
  ClearUnitStrides(strides, shape.dimensions());
  return strides;
}

// The coordinate's start after clamping, if it is known before the run. Having none counts as zero.
std::optional<int64_t> KnownStart(const CoordinateMap& coordinate) {
  if (!coordinate.start) return 0;
  const Instruction& start = *coordinate.start->value;
  if (!start.has_value()) return std::nullopt;
  const int64_t value = start.literals[0].Int(0);
  const bool is_past_int64 = value < 0 && IsUnsigned(start.shape.type());
  if (is_past_int64) return coordinate.start->max;
  return std::clamp<int64_t>(value, 0, coordinate.start->max);
}

// From the result of a dynamic-update-slice to its update.
IndexMap MapToUpdate(const Instruction& update_slice) {
  return *OperandIndexMap(update_slice, /*operand=*/1);
}

// True if the map is that of a dynamic-slice with the sizes of this update, and of its target.
bool SlicesWindowOfSameSize(const IndexMap& map, const Instruction& update_slice) {
  const auto has_start = [](const CoordinateMap& each) { return each.start.has_value(); };
  return absl::c_any_of(*map.coordinates(), has_start) &&
         map.operand_sizes == update_slice.shape.dimensions() &&
         map.result_sizes == update_slice.operand_shape(1).dimensions();
}

// Takes the starts of a dynamic-slice out of its operand's pattern. One that is known only at run
// time must cancel against the same start of the pending update.
AccessPattern SubtractStarts(const IndexMap& map, AccessPattern pattern) {
  const Instruction* update = pattern.pending_update;
  std::optional<IndexMap> to_update;
  if (update && SlicesWindowOfSameSize(map, *update)) {
    to_update = MapToUpdate(*update);
    pattern.pending_update = nullptr;
  }
  for (size_t d = 0; d < map.operand_sizes.size(); ++d) {
    const CoordinateMap& read = (*map.coordinates())[d];
    if (!read.start) continue;
    // An update that is not in place is not followed into its window.
    if (read.partial) return Anywhere();

    const CoordinateMap* written = to_update ? &(*to_update->coordinates())[d] : nullptr;
    if (written && !KnownStart(*written)) {
      const int64_t target_stride = ByteStrides(update->shape)[d];
      if (map.result_sizes[d] == 1) pattern.strides[d] = target_stride;
      if (read.start->value != written->start->value) return Anywhere();
      if (pattern.strides[d] != target_stride) return Anywhere();
      continue;
    }
    const std::optional<int64_t> start = KnownStart(read);
    if (!start) return Anywhere();
    pattern.offset -= *start * pattern.strides[d];
  }
  return pattern;
}

// Padding can be far larger than the array that it gives, and strides times that could overflow.
bool HasHugePadding(const CoordinateMap& coordinate, int64_t result_size) {
  return coordinate.partial &&
         (std::abs(coordinate.offset) > result_size || coordinate.divisor - 1 > result_size);
}

// Solves each `operand = (scale * result + offset) / divisor` for the result's coordinate.
AccessPattern ThroughCoordinates(const IndexMap& map, const AccessPattern& result) {
  AccessPattern pattern = result;
  pattern.strides.assign(map.operand_sizes.size(), 0);
  int64_t result_elements_told_apart = 1;
  for (size_t d = 0; d < map.operand_sizes.size(); ++d) {
    const CoordinateMap& coordinate = (*map.coordinates())[d];
    if (!coordinate.source) {
      const bool folds_several = map.operand_sizes[d] != 1;
      if (folds_several) return Anywhere();
      continue;
    }
    const int64_t result_size = map.result_sizes[*coordinate.source];
    const int64_t result_stride = result.strides[*coordinate.source];
    if (result_stride % coordinate.scale != 0) return Anywhere();
    if (HasHugePadding(coordinate, result_size)) return Anywhere();
    const int64_t stride = result_stride / coordinate.scale;
    pattern.strides[d] = stride * coordinate.divisor;
    pattern.offset -= stride * coordinate.offset;
    result_elements_told_apart *= result_size;
  }
  // In a broadcast, several iterations read one element.
  if (result_elements_told_apart != Product(map.result_sizes)) return Anywhere();
  return SubtractStarts(map, std::move(pattern));
}

AccessPattern ThroughReshape(const IndexMap& map, AccessPattern pattern) {
  std::optional<IntList> strides = OperandStrides(map, pattern.strides);
  if (!strides) return Anywhere();
  pattern.strides = *std::move(strides);
  ClearUnitStrides(pattern.strides, map.operand_sizes);
  return pattern;
}

bool IsTargetOfWholeUpdate(const Instruction& op, int operand) {
  return op.Is(Opcode::kDynamicUpdateSlice) && operand == 0 &&
         op.operand_shape(1).dimensions() == op.shape.dimensions();
}

// The pattern of one operand, given that of the result.
AccessPattern ThroughOp(const Instruction& op, int operand, const AccessPattern& result) {
  if (op.operand_shape(operand).byte_size() == 0 || op.shape.byte_size() == 0) return Unread();
  if (result.kind != Kind::kAffine || op.Is(Opcode::kGetTupleElement)) return result;
  if (IsReadAtResultIndex(op, operand)) return result;
  if (IsTargetOfWholeUpdate(op, operand)) return Unread();
  const std::optional<IndexMap> map = OperandIndexMap(op, operand);
  if (!map) return Anywhere();
  return map->reshape() ? ThroughReshape(*map, result) : ThroughCoordinates(*map, result);
}

// The sizes over which the iterations that make a leaf run.
const IntList& IterationSpace(const Instruction& op, int leaf) {
  const Instruction* update = UpdateBehind(op, leaf);
  if (!update) return op.shape.leaf(leaf).dimensions();
  return UpdateDataShape(*update).dimensions();
}

AccessPattern AddressOfElement(const Shape& shape) {
  return {.kind = Kind::kAffine, .strides = ByteStrides(shape), .width = ByteWidth(shape.type())};
}

// Where each iteration writes.
AccessPattern WrittenPattern(const Instruction& op, int leaf) {
  if (Product(IterationSpace(op, leaf)) == 1) return {.kind = Kind::kSingleIteration};
  const Instruction* update = UpdateBehind(op, leaf);
  if (!update) return AddressOfElement(op.shape.leaf(leaf));
  if (!update->Is(Opcode::kDynamicUpdateSlice)) return Anywhere();

  AccessPattern pattern = AddressOfElement(update->shape);
  const IndexMap to_update = MapToUpdate(*update);
  for (int64_t d = 0; d < update->shape.rank(); ++d) {
    const std::optional<int64_t> start = KnownStart((*to_update.coordinates())[d]);
    if (start) {
      pattern.offset += *start * pattern.strides[d];
    } else {
      pattern.pending_update = update;
    }
  }
  return pattern;
}

// The pattern of an operand of an in-place update whose iterations write in the pattern `written`.
AccessPattern ThroughUpdate(const Instruction& update, int operand, const AccessPattern& written) {
  if (operand < TargetCount(update)) return Unread();
  if (written.kind == Kind::kSingleIteration) return written;
  if (update.Is(Opcode::kDynamicUpdateSlice) && operand == 1) return written;
  return Anywhere();
}

Position SkipTuples(Position position) {
  while (position.instruction->Is(Opcode::kTuple)) {
    const Instruction& tuple = *position.instruction;
    position = Forwarded(tuple)[position.leaf].In(tuple);
  }
  return position;
}

// By index, the pattern of each fused instruction against one leaf of the fusion.
std::vector<AccessPattern> FusedPatterns(const Instruction& fusion, int leaf) {
  const Computation& fused = *fusion.callee();
  std::vector<AccessPattern> patterns(fused.size(), Unread());
  const AccessPattern written = WrittenPattern(fusion, leaf);

  // Outputs over one iteration space share their iterations, so the reads of all of them count.
  for (int output = 0; output < fusion.shape.leaf_count(); ++output) {
    const bool in_step = IterationSpace(fusion, output) == IterationSpace(fusion, leaf);
    const AccessPattern pattern = in_step ? written : Anywhere();
    if (const Instruction* update = UpdateBehind(fusion, output)) {
      for (int i = 0; i < update->operand_count(); ++i)
        Join(patterns[update->operand(i)->index], ThroughUpdate(*update, i, pattern));
    } else {
      const Position result = SkipTuples({fused.root(), output});
      Join(patterns[result.instruction->index], pattern);
    }
  }

  for (int index = fused.size() - 1; index >= 0; --index) {
    const Instruction& op = *fused.instructions()[index];
    for (int i = 0; i < op.operand_count(); ++i)
      Join(patterns[op.operand(i)->index], ThroughOp(op, i, patterns[index]));
  }
  return patterns;
}

}  // namespace

bool AccessPattern::ReadsOnlyWhatItWrites(const Shape& shape) const {
  switch (kind) {
    case Kind::kUnread:
    case Kind::kSingleIteration: return true;
    case Kind::kAnywhere: return false;
    case Kind::kAffine: break;
  }
  if (pending_update || offset != 0) return false;
  if (!shape.is_array() || width != ByteWidth(shape.type())) return false;
  if (std::ssize(strides) != shape.rank()) return false;
  const IntList own_strides = ByteStrides(shape);
  for (int64_t d = 0; d < shape.rank(); ++d) {
    if (shape.dimension(d) > 1 && strides[d] != own_strides[d]) return false;
  }
  return true;
}

std::vector<AccessPattern> OperandAccessPatterns(const Instruction& op, int leaf) {
  std::vector<AccessPattern> operands(op.operands.size(), Unread());
  if (Product(IterationSpace(op, leaf)) == 0) return operands;

  if (!op.Is(Opcode::kFusion)) {
    const AccessPattern written = WrittenPattern(op, leaf);
    for (int i = 0; i < op.operand_count(); ++i)
      operands[i] = IsUpdate(op) ? ThroughUpdate(op, i, written) : ThroughOp(op, i, written);
    return operands;
  }

  const std::vector<AccessPattern> patterns = FusedPatterns(op, leaf);
  for (int i = 0; i < op.operand_count(); ++i) {
    operands[i] = patterns[op.callee()->parameter(i)->index];
    // One pattern stands for all the leaves of a tuple, so it cannot be trusted for any one.
    if (op.operand_shape(i).is_tuple() && operands[i].kind == Kind::kAffine)
      operands[i] = Anywhere();
  }
  return operands;
}

}  // namespace hlov
