#include "hlov/proofs/solver/symbolic_index.h"

namespace hlov {
namespace {

// The index in `to` with the offset that `index` has in `from`. Dimensions are related in the
// smallest groups of equal size, which leaves Z3 few divisions to reason about.
SymbolicIndex AtSameOffset(Query& query, const Shape& from, const SymbolicIndex& index,
                           const Shape& to) {
  SymbolicIndex result(to.rank(), query.Int(0));
  if (to.element_count() == 0) return result;
  auto next_from = from.minor_to_major().begin();
  for (auto next_to = to.minor_to_major().begin(); next_to != to.minor_to_major().end();) {
    const auto first = next_to;
    std::optional<z3::expr> offset;
    for (int64_t have = 1, want = to.dimension(*next_to++); have != want;) {
      if (have > want) {
        want *= to.dimension(*next_to++);
      } else if (const int64_t d = *next_from++; from.dimension(d) > 1) {
        offset = offset ? *offset + query.Int(have) * index[d] : index[d];
        have *= from.dimension(d);
      }
    }
    int64_t stride = 1;
    for (auto d = first; d != next_to && offset; stride *= to.dimension(*d++)) {
      if (to.dimension(*d) == 1) continue;
      const z3::expr quotient = stride == 1 ? *offset : *offset / query.Int(stride);
      result[*d] = d + 1 == next_to ? quotient : z3::mod(quotient, query.Int(to.dimension(*d)));
    }
  }
  return result;
}

z3::expr Inside(Query& query, const SymbolicIndex& index, const Shape& shape) {
  z3::expr inside = query.context().bool_val(true);
  for (int64_t d = 0; d < shape.rank(); ++d)
    inside = inside && index[d] >= 0 && index[d] < query.Int(shape.dimension(d));
  return inside;
}

std::vector<SymbolicSource> PadSources(Query& query, const Instruction& op, SymbolicIndex index) {
  z3::expr on_element = query.context().bool_val(true);
  for (size_t d = 0; d < index.size(); ++d) {
    const PaddingDimension& padding = op[attr::kPadding][d];
    index[d] = index[d] - query.Int(padding.low);
    if (padding.interior == 0) continue;
    on_element = on_element && z3::mod(index[d], query.Int(padding.interior + 1)) == 0;
    index[d] = index[d] / query.Int(padding.interior + 1);
  }
  const z3::expr inside = on_element && Inside(query, index, op.operand_shape(0));
  return {{0, index, inside}, {1, {}, !inside}};
}

std::vector<SymbolicSource> AllSources(Query& query, const Instruction& op,
                                       const SymbolicIndex& index, StartOf start_of) {
  const Shape& operand = op.operand_shape(0);
  const IntList& dimensions = op[attr::kDimensions];
  SymbolicIndex source = index;
  switch (op.opcode) {
    case Opcode::kBitcast: source = AtSameOffset(query, op.shape, index, operand); break;
    case Opcode::kReshape:
      source =
          AtSameOffset(query, op.shape.WithRowMajorLayouts(), index, operand.WithRowMajorLayouts());
      break;
    case Opcode::kBroadcast:
      source.clear();
      for (const int64_t d : dimensions) source.push_back(index[d]);
      break;
    case Opcode::kTranspose:
      for (size_t d = 0; d < index.size(); ++d) source[dimensions[d]] = index[d];
      break;
    case Opcode::kReverse:
      for (const int64_t d : dimensions) source[d] = query.Int(operand.dimension(d) - 1) - index[d];
      break;
    case Opcode::kSlice:
      for (size_t d = 0; d < index.size(); ++d) {
        source[d] =
            query.Int(op[attr::kSlice][d].start) + query.Int(op[attr::kSlice][d].stride) * index[d];
      }
      break;
    case Opcode::kDynamicSlice:
      absl::c_transform(index, WindowStart(query, op, start_of), source.begin(), std::plus());
      break;
    case Opcode::kDynamicUpdateSlice: {
      absl::c_transform(index, WindowStart(query, op, start_of), source.begin(), std::minus());
      const z3::expr updated = Inside(query, source, op.operand_shape(1));
      return {{1, source, updated}, {0, index, !updated}};
    }
    case Opcode::kPad: return PadSources(query, op, index);
    case Opcode::kConcatenate: {
      std::vector<SymbolicSource> parts;
      int64_t offset = 0;
      for (int i = 0; i < op.operand_count(); ++i) {
        source[dimensions[0]] = index[dimensions[0]] - query.Int(offset);
        parts.push_back({i, source, Inside(query, source, op.operand_shape(i))});
        offset += op.operand_shape(i).dimension(dimensions[0]);
      }
      return parts;
    }
    default: HLOV_UNREACHABLE();
  }
  return {{0, source, query.context().bool_val(true)}};
}

}  // namespace

SymbolicIndex AnyIndex(Query& query, IntSpan dimensions) {
  SymbolicIndex index;
  for (const int64_t size : dimensions) index.push_back(query.IntBelow(size));
  return index;
}

z3::expr OffsetOf(Query& query, const Shape& shape, const SymbolicIndex& index) {
  z3::expr offset = query.Int(0);
  const IntList strides = shape.strides();
  for (const int64_t d : shape.minor_to_major()) {
    if (shape.dimension(d) > 1) offset = offset + query.Int(strides[d]) * index[d];
  }
  return offset;
}

int64_t ClampedStart(const Literal& start, int64_t last) {
  return IsUnsigned(start.type()) ? static_cast<int64_t>(std::min<uint64_t>(start.Bits(0), last))
                                  : std::clamp<int64_t>(start.Int(0), 0, last);
}

SymbolicIndex WindowStart(Query& query, const Instruction& op, StartOf start_of) {
  const bool update = op.Is(Opcode::kDynamicUpdateSlice);
  const Shape& window = update ? op.operand_shape(1) : op.shape;
  SymbolicIndex start;
  for (int d = 0; d < window.rank(); ++d) {
    const int64_t last = op.operand_shape(0).dimension(d) - window.dimension(d);
    start.push_back(last == 0 ? query.Int(0) : start_of((update ? 2 : 1) + d, last));
  }
  return start;
}

std::vector<SymbolicSource> SymbolicSources(Query& query, const Instruction& op,
                                            const SymbolicIndex& index, StartOf start_of) {
  std::vector<SymbolicSource> sources = AllSources(query, op, index, start_of);
  std::erase_if(sources, [&](const SymbolicSource& source) {
    return op.operand_shape(source.operand).element_count() == 0;
  });
  return sources;
}

}  // namespace hlov
