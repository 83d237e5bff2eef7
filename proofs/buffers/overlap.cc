#include "hlov/proofs/buffers/overlap.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/single_element.h"
#include "hlov/oracles/memory/element_order.h"
#include "hlov/proofs/solver/symbolic_index.h"

namespace hlov {
namespace {

using z3::expr;

// Past this many, an array counts as read anywhere.
constexpr size_t kMaxAccesses = 16;

struct Access {
  SymbolicIndex index;
  expr when;
};

// One symbolic iteration of the loop that makes one leaf of the result.
class Iteration {
 public:
  using Starts = absl::flat_hash_map<std::pair<const Instruction*, int64_t>, expr>;

  Iteration(Query& query, Starts& starts, Instruction& op, int leaf)
      : query_(query), starts_(starts), op_(op), leaf_(leaf) {
    for (const Overwrite& overwrite : Overwrites(op)) {
      if (overwrite.leaf == leaf && overwrite.update) update_ = overwrite.update;
    }
    space = (!update_     ? op.shape.leaf(leaf)
             : scatters() ? update_->operands.back()->shape
                          : update_->operand_shape(1))
                .dimensions();
    if (!empty()) index = AnyIndex(query, space);
  }

  bool empty() const { return Product(space) == 0; }

  // In bytes from the start of the leaf, and how many.
  std::pair<expr, int> Written() {
    const Shape& shape = update_ && !scatters() ? update_->shape : op_.shape.leaf(leaf_);
    SymbolicIndex at = scatters() ? AnyIndex(query_, shape.dimensions()) : index;
    if (update_ && !scatters()) {
      absl::c_transform(
          at,
          WindowStart(query_, *update_,
                      [&](int i, int64_t last) { return Start(*update_->operand(i), last); }),
          at.begin(), std::plus());
    }
    return {OffsetOf(query_, shape, at) * ByteWidth(shape.type()), ByteWidth(shape.type())};
  }

  // The elements of each operand leaf that it reads.
  absl::flat_hash_map<Position, std::vector<Access>> Reads() {
    const expr always = query_.context().bool_val(true);
    const bool fused = op_.Is(Opcode::kFusion);
    if (!update_) {
      Add({fused ? op_.callee()->root() : &op_, leaf_}, {index, always});
    } else if (scatters()) {
      AddAnywhere(*update_, VariadicCount(*update_));
    } else {
      Add({update_->operand(1), 0}, {index, always});
      AddAnywhere(*update_, 2);
    }
    const std::vector<Instruction*> ops = fused ? op_.callee()->instructions() : std::vector{&op_};
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
      for (Position position{*op, 0}; position.leaf < (*op)->shape.leaf_count(); ++position.leaf) {
        const auto node = accesses_.extract(position);
        if (!node) continue;
        for (const Access& access : node.mapped()) Trace(position, access);
      }
    }
    return std::move(accesses_);
  }

  IntList space;
  SymbolicIndex index;

 private:
  bool scatters() const { return update_ && update_->Is(Opcode::kScatter); }

  // What is passed in is its operand, and an op that is computed twice is its first copy.
  const Instruction& FirstWithValueOf(const Instruction& value) {
    if (value.parent == op_.parent) return value;
    if (value.Is(Opcode::kParameter)) return *op_.operand(value.parameter_number);
    if (const auto known = firsts_.find(&value); known != firsts_.end()) return *known->second;
    const auto is_same = [&](const Instruction* a, const Instruction* b) {
      return &FirstWithValueOf(*a) == &FirstWithValueOf(*b);
    };
    const Instruction* first = &value;
    const bool is_simple = IsElementByElement(value) || value.has_value();
    for (int i = 0; is_simple && i < value.index && first == &value; ++i) {
      const Instruction& earlier = *value.parent->instructions()[i];
      if (earlier.opcode == value.opcode && earlier.shape == value.shape &&
          earlier.verbatim.empty() && earlier.literals == value.literals &&
          earlier.attributes.Signature() == value.attributes.Signature() &&
          absl::c_equal(earlier.operands, value.operands, is_same) &&
          (!value.Is(Opcode::kBitcast) || earlier.operand_shape(0) == value.operand_shape(0))) {
        first = &earlier;
      }
    }
    return *(firsts_[&value] = first);
  }

  // A start index has one value for the whole instruction, which may be anything.
  expr Start(const Instruction& start, int64_t last) {
    if (start.has_value()) return query_.Int(ClampedStart(start.literals[0], last));
    const auto key = std::pair(&FirstWithValueOf(start), last);
    if (!starts_.contains(key)) starts_.emplace(key, query_.IntBelow(last + 1));
    return starts_.at(key);
  }

  void Add(Position position, const Access& access) {
    if (position.shape().byte_size() == 0) return;
    std::vector<Access>& known = accesses_[position];
    for (Access& earlier : known) {
      if (!absl::c_equal(earlier.index, access.index,
                         [](const expr& a, const expr& b) { return z3::eq(a, b); }))
        continue;
      if (!z3::eq(earlier.when, access.when)) earlier.when = earlier.when || access.when;
      return;
    }
    known.push_back(access);
    if (known.size() > kMaxAccesses)
      known = {{AnyIndex(query_, position.shape().dimensions()), query_.context().bool_val(true)}};
  }

  void AddAnywhere(const Instruction& op, int first_operand) {
    for (int i = first_operand; i < op.operand_count(); ++i) {
      for (Position position{op.operand(i), 0}; position.leaf < op.operand_shape(i).leaf_count();
           ++position.leaf) {
        if (position.shape().byte_size() > 0)
          Add(position,
              {AnyIndex(query_, position.shape().dimensions()), query_.context().bool_val(true)});
      }
    }
  }

  void Trace(Position position, const Access& access) {
    const Instruction& op = *position.instruction;
    const auto add = [&](int operand, const SymbolicIndex& at) {
      Add({op.operand(operand), 0}, {at, access.when});
    };
    if (op.Is(Opcode::kParameter))
      return Add({op_.operand(op.parameter_number), position.leaf}, access);
    if (op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement))
      return Add(ForwardedLeaves(op)[position.leaf], access);
    if (op.operands.empty()) return;
    if (IsElementwise(op.opcode) || op.Is(Opcode::kMap) ||
        (op.Is(Opcode::kCopy) && op.shape.is_array()) ||
        (op.Is(Opcode::kBitcastConvert) && IsElementByElement(op))) {
      for (int i = 0; i < op.operand_count(); ++i)
        add(i, op.operand_shape(i).rank() == 0 ? SymbolicIndex{} : access.index);
    } else if (IsElementByElement(op)) {
      for (const SymbolicSource& source :
           SymbolicSources(query_, op, access.index,
                           [&](int i, int64_t last) { return Start(*op.operand(i), last); })) {
        Add({op.operand(source.operand), 0},
            {source.index, source.when.is_true() ? access.when : access.when && source.when});
      }
      if (op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kDynamicUpdateSlice))
        AddAnywhere(op, op.Is(Opcode::kDynamicSlice) ? 1 : 2);
    } else if (op.Is(Opcode::kReduce) && op.operand_shape(0).element_count() > 0) {
      SymbolicIndex at = AnyIndex(query_, op.operand_shape(0).dimensions());
      const IntList kept = OtherDimensions(std::ssize(at), op[attr::kDimensions]);
      for (size_t i = 0; i < kept.size(); ++i) at[kept[i]] = access.index[i];
      for (int i = 0; i < VariadicCount(op); ++i) add(i, at);
      AddAnywhere(op, VariadicCount(op));
    } else {
      AddAnywhere(op, 0);
    }
  }

  Query& query_;
  Starts& starts_;
  Instruction& op_;
  int leaf_;
  const Instruction* update_ = nullptr;
  absl::flat_hash_map<const Instruction*, const Instruction*> firsts_;
  absl::flat_hash_map<Position, std::vector<Access>> accesses_;
};

IntList ValuesOf(const Query& query, const SymbolicIndex& index) {
  IntList values;
  for (const expr& coordinate : index)
    values.push_back(query.ValueOf(coordinate).get_numeral_int64());
  return values;
}

// Do the iterations for leaf `reading` read, from `input`, what other iterations write to
// `written`?
std::optional<PossibleConflict> FindConflict(Instruction& op, int written, int reading,
                                             Position input, const MemoryMap& memory,
                                             const CheckOptions& options) {
  Query query(options);
  Iteration::Starts starts;
  Iteration writer(query, starts, op, written);
  Iteration reader(query, starts, op, reading);
  const bool same_loop = writer.space == reader.space;
  if (writer.empty() || reader.empty() || (same_loop && Product(writer.space) == 1))
    return std::nullopt;
  const std::vector<Access> reads = reader.Reads()[input];
  const expr shift = query.Int(memory[input].begin - memory[{&op, written}].begin);
  const int read_width = ByteWidth(input.shape().type());
  const auto [write, write_width] = writer.Written();
  expr distinct = query.context().bool_val(!same_loop);
  for (size_t d = 0; same_loop && d < writer.index.size(); ++d)
    distinct = distinct || writer.index[d] != reader.index[d];
  Iteration own(query, starts, op, written);
  if (same_loop) own.index = reader.index;

  for (const Access& access : reads) {
    const expr read = shift + OffsetOf(query, input.shape(), access.index) * read_width;
    // The usual case is the easier question. Different iterations write different elements, but in
    // a scatter.
    if (same_loop && read_width == write_width &&
        query.Possible(access.when && read != own.Written().first) == Query::Answer::kNo &&
        op.shape.leaf(written).element_count() > 1) {
      continue;
    }
    const Query::Answer answer = query.Possible(
        access.when && distinct && read < write + write_width && write < read + read_width);
    if (answer == Query::Answer::kNo) continue;
    if (answer == Query::Answer::kUnknown) {
      return PossibleConflict{
          absl::StrCat("Z3 ran out of its budget on the order of elements in ", op.name)};
    }
    PossibleConflict conflict{.reader = ValuesOf(query, reader.index)};
    conflict.what =
        absl::StrCat("in ", op.name, ", iteration ", AttributeText(ValuesOf(query, writer.index)),
                     " may overwrite what iteration ", AttributeText(conflict.reader), " reads of ",
                     input.ToString());
    for (const auto& [start, value] : starts)
      conflict.starts.emplace_back(start.first, query.ValueOf(value).get_numeral_int64());
    absl::c_sort(conflict.starts, [](const auto& a, const auto& b) {
      return std::tie(a.first->name, a.second) < std::tie(b.first->name, b.second);
    });
    return conflict;
  }
  return std::nullopt;
}

}  // namespace

std::optional<PossibleConflict> FindPossibleElementConflict(Instruction& op,
                                                            const MemoryMap& memory,
                                                            const CheckOptions& options) {
  for (const auto& [leaf, input] : OverlappingOperands(op, memory)) {
    if (!IteratesOverElements(op)) {
      return PossibleConflict{
          absl::StrCat(op.name, " writes its result over its operand ", input.ToString())};
    }
    for (int reading = 0; reading < op.shape.leaf_count(); ++reading) {
      std::optional<PossibleConflict> conflict =
          FindConflict(op, leaf, reading, input, memory, options);
      if (conflict) return conflict;
    }
  }
  return std::nullopt;
}

}  // namespace hlov
