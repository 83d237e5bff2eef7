#include "hlov/proofs/solver/symbolic_index.h"

namespace hlov {
namespace {

using Sources = std::vector<SymbolicSource>;

// From minor to major. A dimension of size one has no bearing on an offset.
IntList DimensionsAboveOne(const Shape& shape) {
  IntList dimensions;
  for (const int64_t d : shape.minor_to_major()) {
    if (shape.dimension(d) > 1) dimensions.push_back(d);
  }
  return dimensions;
}

// Neighbouring dimensions of two shapes, from minor to major, whose sizes have the same product.
struct DimensionGroup {
  IntList from;
  IntList to;
};

// The smallest such groups. The shapes have the same number of elements, and at least one.
std::vector<DimensionGroup> GroupDimensions(const Shape& from, const Shape& to) {
  const IntList from_order = DimensionsAboveOne(from);
  const IntList to_order = DimensionsAboveOne(to);
  std::vector<DimensionGroup> groups;
  size_t next_from = 0;
  size_t next_to = 0;
  while (next_to < to_order.size()) {
    DimensionGroup& group = groups.emplace_back();
    int64_t from_size = 1;
    int64_t to_size = 1;
    // The side that is behind takes its next dimension.
    do {
      if (from_size < to_size) {
        group.from.push_back(from_order[next_from]);
        from_size *= from.dimension(from_order[next_from]);
        ++next_from;
      } else {
        group.to.push_back(to_order[next_to]);
        to_size *= to.dimension(to_order[next_to]);
        ++next_to;
      }
    } while (from_size != to_size);
  }
  return groups;
}

// The index in `to` that has the offset of `index` in `from`. Each group of dimensions is flattened
// and split on its own, which leaves Z3 few divisions to reason about. In row-major order:
//
//   [2,3,4] to [6,4]    groups 2,3 | 4     (i, j, k) becomes (3i + j, k)
//   [6,4] to [2,12]     one group          (i, j) becomes (n / 12, n mod 12), with n = 4i + j
SymbolicIndex IndexAtSameOffset(Query& query, const Shape& from, const SymbolicIndex& index,
                                const Shape& to) {
  SymbolicIndex result(to.rank(), query.Int(0));
  if (to.element_count() == 0) return result;
  for (const DimensionGroup& group : GroupDimensions(from, to)) {
    z3::expr offset = index[group.from[0]];
    int64_t from_stride = from.dimension(group.from[0]);
    for (size_t i = 1; i < group.from.size(); ++i) {
      const int64_t d = group.from[i];
      offset = offset + query.Int(from_stride) * index[d];
      from_stride *= from.dimension(d);
    }

    int64_t to_stride = 1;
    for (const int64_t d : group.to) {
      const z3::expr quotient = to_stride == 1 ? offset : offset / query.Int(to_stride);
      // The offset is within the group, so its most major coordinate cannot wrap around.
      const bool is_most_major = d == group.to.back();
      result[d] = is_most_major ? quotient : z3::mod(quotient, query.Int(to.dimension(d)));
      to_stride *= to.dimension(d);
    }
  }
  return result;
}

z3::expr InBounds(Query& query, const SymbolicIndex& index, const Shape& shape) {
  z3::expr in_bounds = query.True();
  for (int64_t d = 0; d < shape.rank(); ++d)
    in_bounds = in_bounds && index[d] >= 0 && index[d] < query.Int(shape.dimension(d));
  return in_bounds;
}

Sources PadSources(Query& query, const Instruction& op, SymbolicIndex index) {
  // False in the interior padding.
  z3::expr on_grid = query.True();
  for (size_t d = 0; d < index.size(); ++d) {
    const PaddingDimension& padding = op[attr::kPadding][d];
    index[d] = index[d] - query.Int(padding.low);
    if (padding.interior == 0) continue;
    const z3::expr spacing = query.Int(padding.interior + 1);
    on_grid = on_grid && z3::mod(index[d], spacing) == 0;
    index[d] = index[d] / spacing;
  }
  const z3::expr on_element = on_grid && InBounds(query, index, op.operand_shape(0));
  return {{.operand = 0, .index = index, .when = on_element},
          {.operand = 1, .index = {}, .when = !on_element}};
}

Sources ConcatenateSources(Query& query, const Instruction& op, const SymbolicIndex& index) {
  const int64_t joined = op[attr::kDimensions][0];
  Sources sources;
  int64_t start = 0;
  for (int i = 0; i < op.operand_count(); ++i) {
    SymbolicIndex in_part = index;
    in_part[joined] = index[joined] - query.Int(start);
    const z3::expr is_in_part = InBounds(query, in_part, op.operand_shape(i));
    sources.push_back({.operand = i, .index = std::move(in_part), .when = is_in_part});
    start += op.operand_shape(i).dimension(joined);
  }
  return sources;
}

Sources UpdateSliceSources(Query& query, const Instruction& op, const SymbolicIndex& index,
                           StartOf start_of) {
  const SymbolicIndex start = WindowStart(query, op, start_of);
  SymbolicIndex in_update;
  for (size_t d = 0; d < index.size(); ++d) in_update.push_back(index[d] - start[d]);
  const z3::expr is_updated = InBounds(query, in_update, op.operand_shape(1));
  return {{.operand = 1, .index = in_update, .when = is_updated},
          {.operand = 0, .index = index, .when = !is_updated}};
}

Sources FromFirstOperand(Query& query, SymbolicIndex index) {
  return {{.operand = 0, .index = std::move(index), .when = query.True()}};
}

Sources MovementSources(Query& query, const Instruction& op, const SymbolicIndex& index,
                        StartOf start_of) {
  const Shape& operand = op.operand_shape(0);
  switch (op.opcode) {
    case Opcode::kBroadcast: {
      SymbolicIndex source;
      for (const int64_t d : op[attr::kDimensions]) source.push_back(index[d]);
      return FromFirstOperand(query, std::move(source));
    }
    case Opcode::kConcatenate: return ConcatenateSources(query, op, index);
    case Opcode::kDynamicSlice: {
      SymbolicIndex source = WindowStart(query, op, start_of);
      for (size_t d = 0; d < index.size(); ++d) source[d] = index[d] + source[d];
      return FromFirstOperand(query, std::move(source));
    }
    case Opcode::kDynamicUpdateSlice: return UpdateSliceSources(query, op, index, start_of);
    case Opcode::kPad: return PadSources(query, op, index);
    case Opcode::kReshape:
      return FromFirstOperand(query, IndexAtSameOffset(query, op.shape.WithRowMajorLayouts(), index,
                                                       operand.WithRowMajorLayouts()));
    case Opcode::kReverse: {
      SymbolicIndex source = index;
      for (const int64_t d : op[attr::kDimensions])
        source[d] = query.Int(operand.dimension(d) - 1) - index[d];
      return FromFirstOperand(query, std::move(source));
    }
    case Opcode::kSlice: {
      SymbolicIndex source;
      for (size_t d = 0; d < index.size(); ++d) {
        const auto& range = op[attr::kSlice][d];
        source.push_back(query.Int(range.start) + query.Int(range.stride) * index[d]);
      }
      return FromFirstOperand(query, std::move(source));
    }
    case Opcode::kTranspose: {
      SymbolicIndex source = index;
      const IntList& permutation = op[attr::kDimensions];
      for (size_t d = 0; d < index.size(); ++d) source[permutation[d]] = index[d];
      return FromFirstOperand(query, std::move(source));
    }
    // Its index map depends on a whole array, so the prover takes it as a function.
    case Opcode::kGather: HLOV_CASES_BUT_MOVEMENT break;
  }
  HLOV_UNREACHABLE();
}

}  // namespace

SymbolicIndex AnyIndex(Query& query, IntSpan dimensions) {
  SymbolicIndex index;
  for (const int64_t size : dimensions) index.push_back(query.NewIntBelow(size));
  return index;
}

z3::expr OffsetOf(Query& query, const Shape& shape, const SymbolicIndex& index) {
  z3::expr offset = query.Int(0);
  const IntList strides = shape.strides();
  for (const int64_t d : DimensionsAboveOne(shape))
    offset = offset + query.Int(strides[d]) * index[d];
  return offset;
}

int64_t ClampedStart(const Literal& start, int64_t last) {
  if (IsUnsigned(start.type()))
    return static_cast<int64_t>(std::min<uint64_t>(start.Bits(0), last));
  return std::clamp<int64_t>(start.Int(0), 0, last);
}

int FirstStartOperand(const Instruction& op) { return op.Is(Opcode::kDynamicUpdateSlice) ? 2 : 1; }

SymbolicIndex WindowStart(Query& query, const Instruction& op, StartOf start_of) {
  const Shape& window = op.Is(Opcode::kDynamicUpdateSlice) ? op.operand_shape(1) : op.shape;
  SymbolicIndex start;
  for (int d = 0; d < window.rank(); ++d) {
    const int64_t last = op.operand_shape(0).dimension(d) - window.dimension(d);
    start.push_back(last == 0 ? query.Int(0) : start_of(FirstStartOperand(op) + d, last));
  }
  return start;
}

std::vector<SymbolicSource> SymbolicSources(Query& query, const Instruction& op,
                                            const SymbolicIndex& index, StartOf start_of) {
  Sources sources;
  if (op.Is(Opcode::kBitcast)) {
    sources =
        FromFirstOperand(query, IndexAtSameOffset(query, op.shape, index, op.operand_shape(0)));
  } else {
    sources = MovementSources(query, op, index, start_of);
  }
  std::erase_if(sources, [&](const SymbolicSource& source) {
    return op.operand_shape(source.operand).element_count() == 0;
  });
  return sources;
}

}  // namespace hlov
