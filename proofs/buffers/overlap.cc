#include "hlov/proofs/buffers/overlap.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/single_element.h"
#include "hlov/oracles/memory/element_order.h"
#include "hlov/proofs/solver/symbolic_index.h"

namespace hlov {
namespace {

using z3::expr;

// Each access is a query, and their number can double with each op of a fusion. Past this many, an
// array counts as read anywhere.
constexpr size_t kMaxAccesses = 16;

// A read of one element, which happens if `when` holds.
struct Access {
  SymbolicIndex index;
  expr when;
};
using Accesses = absl::flat_hash_map<Position, std::vector<Access>>;

// The start indices of the dynamic slices and updates in one instruction. Each has one value in all
// iterations, which may be anything in its range.
class StartIndices {
 public:
  StartIndices(Query& query, const Instruction& op) : query_(query), op_(op) {}

  expr Clamped(const Instruction& start, int64_t last) {
    if (start.has_value()) return query_.Int(ClampedStart(start.literals[0], last));
    const std::pair key(&Representative(start), last);
    if (!variables_.contains(key)) variables_.emplace(key, query_.NewIntBelow(last + 1));
    return variables_.at(key);
  }

  // After the query has found a model.
  std::vector<PossibleConflict::StartIndex> InModel() const {
    std::vector<PossibleConflict::StartIndex> starts;
    for (const auto& [key, variable] : variables_) {
      starts.push_back(
          {.instruction = key.first, .value = query_.ValueOf(variable).get_numeral_int64()});
    }
    absl::c_sort(starts, [](const auto& a, const auto& b) {
      return std::tie(a.instruction->name, a.value) < std::tie(b.instruction->name, b.value);
    });
    return starts;
  }

 private:
  // Value numbering: a parameter of a fusion is the fusion's operand, and an op that is computed
  // twice is its first copy.
  const Instruction& Representative(const Instruction& value) {
    if (value.parent == op_.parent) return value;
    if (value.Is(Opcode::kParameter)) return *op_.operand(value.parameter_number);
    if (const auto known = representatives_.find(&value); known != representatives_.end())
      return *known->second;
    const Instruction& first = FirstCopyOf(value);
    representatives_[&value] = &first;
    return first;
  }

  const Instruction& FirstCopyOf(const Instruction& value) {
    if (!IsElementByElement(value) && !value.has_value()) return value;
    for (int i = 0; i < value.index; ++i) {
      const Instruction& earlier = *value.parent->instructions()[i];
      if (ComputeTheSame(earlier, value)) return earlier;
    }
    return value;
  }

  bool ComputeTheSame(const Instruction& a, const Instruction& b) {
    if (a.opcode != b.opcode || a.shape != b.shape) return false;
    if (!a.verbatim.empty() || a.literals != b.literals) return false;
    if (a.attributes.Signature() != b.attributes.Signature()) return false;
    // A bitcast also sees the layout of its operand.
    if (a.Is(Opcode::kBitcast) && a.operand_shape(0) != b.operand_shape(0)) return false;
    return absl::c_equal(a.operands, b.operands, [&](const Instruction* x, const Instruction* y) {
      return &Representative(*x) == &Representative(*y);
    });
  }

  Query& query_;
  const Instruction& op_;
  absl::flat_hash_map<const Instruction*, const Instruction*> representatives_;
  // By representative, and the limit that it is clamped to.
  absl::flat_hash_map<std::pair<const Instruction*, int64_t>, expr> variables_;
};

// Follows reads of elements inside one instruction back to reads of its operands. It may find more
// reads than happen, but never fewer.
class ReadTracer {
 public:
  ReadTracer(Query& query, StartIndices& starts, Instruction& op)
      : query_(query), starts_(starts), op_(op) {}

  void AddRead(Position position, const Access& access) {
    if (position.shape().byte_size() == 0) return;
    std::vector<Access>& known = accesses_[position];
    const auto is_identical = [](const expr& a, const expr& b) { return z3::eq(a, b); };
    for (Access& earlier : known) {
      if (!absl::c_equal(earlier.index, access.index, is_identical)) continue;
      if (!z3::eq(earlier.when, access.when)) earlier.when = earlier.when || access.when;
      return;
    }
    known.push_back(access);
    if (known.size() > kMaxAccesses) known = {AnyElementOf(position.shape())};
  }

  // Any element of each operand from this one on.
  void AddReadsAnywhere(const Instruction& op, int first_operand) {
    for (int i = first_operand; i < op.operand_count(); ++i) {
      for (int leaf = 0; leaf < op.operand_shape(i).leaf_count(); ++leaf) {
        const Position position{op.operand(i), leaf};
        if (position.shape().byte_size() > 0) AddRead(position, AnyElementOf(position.shape()));
      }
    }
  }

  // Users come before their operands, so all reads of a value are known when it is traced.
  Accesses TraceToOperands() {
    const std::vector<Instruction*> ops =
        op_.Is(Opcode::kFusion) ? op_.callee()->instructions() : std::vector{&op_};
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
      for (int leaf = 0; leaf < (*op)->shape.leaf_count(); ++leaf) {
        const Position position{*op, leaf};
        const auto entry = accesses_.extract(position);
        if (!entry) continue;
        for (const Access& access : entry.mapped()) Trace(position, access);
      }
    }
    return std::move(accesses_);
  }

 private:
  Access AnyElementOf(const Shape& shape) {
    return {.index = AnyIndex(query_, shape.dimensions()), .when = query_.True()};
  }

  static bool ReadsAtOwnIndex(const Instruction& op) {
    if (op.Is(Opcode::kCopy)) return op.shape.is_array();
    if (op.Is(Opcode::kBitcastConvert)) return IsElementByElement(op);
    return IsElementwise(op.opcode) || op.Is(Opcode::kMap);
  }

  void Trace(Position position, const Access& access) {
    const Instruction& op = *position.instruction;
    if (op.Is(Opcode::kParameter)) {
      AddRead({op_.operand(op.parameter_number), position.leaf}, access);
    } else if (op.operands.empty()) {
      return;
    } else if (op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement)) {
      AddRead(ForwardedLeaves(op)[position.leaf], access);
    } else if (ReadsAtOwnIndex(op)) {
      TraceElementwise(op, access);
    } else if (IsElementByElement(op)) {
      TraceMovement(op, access);
    } else if (op.Is(Opcode::kReduce) && op.operand_shape(0).element_count() > 0) {
      TraceReduce(op, access);
    } else {
      AddReadsAnywhere(op, /*first_operand=*/0);
    }
  }

  void TraceElementwise(const Instruction& op, const Access& access) {
    for (Instruction* operand : op.operands) {
      const bool is_scalar = operand->shape.rank() == 0;
      AddRead({operand, 0},
              {.index = is_scalar ? SymbolicIndex{} : access.index, .when = access.when});
    }
  }

  void TraceMovement(const Instruction& op, const Access& access) {
    const auto start_of = [&](int operand, int64_t last) {
      return starts_.Clamped(*op.operand(operand), last);
    };
    for (const SymbolicSource& source : SymbolicSources(query_, op, access.index, start_of)) {
      const expr when = source.when.is_true() ? access.when : access.when && source.when;
      AddRead({op.operand(source.operand), 0}, {.index = source.index, .when = when});
    }
    if (op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kDynamicUpdateSlice))
      AddReadsAnywhere(op, FirstStartOperand(op));
  }

  // The kept dimensions follow the result's index, and the reduced ones may be anything.
  void TraceReduce(const Instruction& op, const Access& access) {
    SymbolicIndex index = AnyIndex(query_, op.operand_shape(0).dimensions());
    const IntList kept = OtherDimensions(std::ssize(index), op[attr::kDimensions]);
    for (size_t i = 0; i < kept.size(); ++i) index[kept[i]] = access.index[i];
    const int arrays = VariadicCount(op);
    for (int i = 0; i < arrays; ++i)
      AddRead({op.operand(i), 0}, {.index = index, .when = access.when});
    AddReadsAnywhere(op, /*first_operand=*/arrays);
  }

  Query& query_;
  StartIndices& starts_;
  Instruction& op_;
  Accesses accesses_;
};

// The loop that makes one leaf of an instruction's result. It runs over the leaf's elements, or,
// for an update in place, over those of the update.
class ElementLoop {
 public:
  ElementLoop(Query& query, StartIndices& starts, Instruction& op, int leaf)
      : query_(query), starts_(starts), op_(op), leaf_(leaf), update_(UpdateThatWrites(op, leaf)) {}

  const IntList& iteration_space() const {
    if (!update_) return op_.shape.leaf(leaf_).dimensions();
    if (update_->Is(Opcode::kScatter)) return update_->operands.back()->shape.dimensions();
    return update_->operand_shape(1).dimensions();
  }
  int64_t iteration_count() const { return Product(iteration_space()); }
  int element_bytes() const { return ByteWidth(written_shape().type()); }

  // Where an iteration writes, in bytes from the start of the leaf. A scatter may write anywhere.
  expr WrittenOffset(const SymbolicIndex& iteration) {
    const Shape& shape = written_shape();
    SymbolicIndex index = iteration;
    if (updates_slice()) {
      const auto start_of = [&](int operand, int64_t last) {
        return starts_.Clamped(*update_->operand(operand), last);
      };
      const SymbolicIndex start = WindowStart(query_, *update_, start_of);
      for (size_t d = 0; d < index.size(); ++d) index[d] = index[d] + start[d];
    } else if (update_) {
      index = AnyIndex(query_, shape.dimensions());
    }
    return OffsetOf(query_, shape, index) * element_bytes();
  }

  // The elements that an iteration reads, by leaf of the operands. An update in place does not read
  // its target as such.
  Accesses Reads(const SymbolicIndex& iteration) {
    ReadTracer tracer(query_, starts_, op_);
    const Access own_element{.index = iteration, .when = query_.True()};
    if (!update_) {
      Instruction* root = op_.Is(Opcode::kFusion) ? op_.callee()->root() : &op_;
      tracer.AddRead({root, leaf_}, own_element);
    } else if (updates_slice()) {
      tracer.AddRead({update_->operand(1), 0}, own_element);
      tracer.AddReadsAnywhere(*update_, FirstStartOperand(*update_));
    } else {
      tracer.AddReadsAnywhere(*update_, /*first_operand=*/VariadicCount(*update_));
    }
    return tracer.TraceToOperands();
  }

 private:
  bool updates_slice() const { return update_ && !update_->Is(Opcode::kScatter); }
  const Shape& written_shape() const {
    return updates_slice() ? update_->shape : op_.shape.leaf(leaf_);
  }

  Query& query_;
  StartIndices& starts_;
  Instruction& op_;
  int leaf_;
  // The dynamic-update-slice or scatter that writes the leaf in place, if one does.
  const Instruction* update_ = nullptr;
};

IntList IndexInModel(const Query& query, const SymbolicIndex& index) {
  IntList values;
  for (const expr& coordinate : index)
    values.push_back(query.ValueOf(coordinate).get_numeral_int64());
  return values;
}

expr AreDifferent(Query& query, const SymbolicIndex& a, const SymbolicIndex& b) {
  expr differ = query.context().bool_val(false);
  for (size_t d = 0; d < a.size(); ++d) differ = differ || a[d] != b[d];
  return differ;
}

// Does an iteration for `reading_leaf` read, from `input`, what another writes to `written_leaf`?
std::optional<PossibleConflict> FindConflict(Instruction& op, int written_leaf, int reading_leaf,
                                             Position input, const MemoryMap& memory,
                                             const CheckOptions& options) {
  Query query(options);
  StartIndices starts(query, op);
  ElementLoop writing(query, starts, op, written_leaf);
  ElementLoop reading(query, starts, op, reading_leaf);
  // Leaves with one iteration space are made by one loop, whose iterations read before they write.
  const bool is_one_loop = writing.iteration_space() == reading.iteration_space();
  if (writing.iteration_count() == 0 || reading.iteration_count() == 0) return std::nullopt;
  if (is_one_loop && writing.iteration_count() == 1) return std::nullopt;

  const SymbolicIndex writer = AnyIndex(query, writing.iteration_space());
  const SymbolicIndex reader = AnyIndex(query, reading.iteration_space());
  const std::vector<Access> reads = reading.Reads(reader)[input];
  const expr input_offset = query.Int(memory[input].begin - memory[{&op, written_leaf}].begin);
  const int read_bytes = ByteWidth(input.shape().type());
  const int write_bytes = writing.element_bytes();
  const expr write = writing.WrittenOffset(writer);
  const expr are_two_iterations = is_one_loop ? AreDifferent(query, writer, reader) : query.True();

  // Mostly an iteration reads just the element that it writes, which is the easier thing to prove.
  // That will do, since different iterations write different elements. Those of a scatter may not,
  // but it counts as writing anywhere, so it could pass this test only with a single element.
  const bool can_take_shortcut =
      is_one_loop && read_bytes == write_bytes && op.shape.leaf(written_leaf).element_count() > 1;
  for (const Access& access : reads) {
    const expr read = input_offset + OffsetOf(query, input.shape(), access.index) * read_bytes;
    if (can_take_shortcut) {
      const expr reads_elsewhere = access.when && read != writing.WrittenOffset(reader);
      if (query.Check(reads_elsewhere) == Query::Answer::kUnsatisfiable) continue;
    }
    const Query::Answer answer =
        query.Check(access.when && are_two_iterations && read < write + write_bytes &&
                    write < read + read_bytes);
    if (answer == Query::Answer::kUnsatisfiable) continue;
    if (answer == Query::Answer::kUnknown) {
      return PossibleConflict{
          .description =
              absl::StrCat("Z3 ran out of its budget on the order of elements in ", op.name)};
    }
    const IntList reader_in_model = IndexInModel(query, reader);
    return PossibleConflict{
        .description =
            absl::StrCat("in ", op.name, ", iteration ", AttributeText(IndexInModel(query, writer)),
                         " may overwrite what iteration ", AttributeText(reader_in_model),
                         " reads of ", input.ToString()),
        .reader = reader_in_model,
        .starts = starts.InModel()};
  }
  return std::nullopt;
}

}  // namespace

std::optional<PossibleConflict> FindPossibleElementConflict(Instruction& op,
                                                            const MemoryMap& memory,
                                                            const CheckOptions& options) {
  for (const auto& [written_leaf, input] : OverlappingOperands(op, memory)) {
    if (!IteratesOverElements(op) || !CanTraceBytes(op, {written_leaf, input}, memory)) {
      return PossibleConflict{
          .description =
              absl::StrCat(op.name, " writes its result over its operand ", input.ToString())};
    }
    for (int reading_leaf = 0; reading_leaf < op.shape.leaf_count(); ++reading_leaf) {
      std::optional<PossibleConflict> conflict =
          FindConflict(op, written_leaf, reading_leaf, input, memory, options);
      if (conflict) return conflict;
    }
  }
  return std::nullopt;
}

}  // namespace hlov
