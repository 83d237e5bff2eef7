#include "hlov/oracles/memory/element_order.h"

#include "hlov/oracles/interpreter/index_maps.h"

namespace hlov {
namespace {

constexpr int64_t kWholeArray = -1;

// One element of a position, by its row-major number, or all of them.
struct Element {
  Position position;
  int64_t number;

  bool operator==(const Element&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Element& element) {
    return H::combine(std::move(state), element.position, element.number);
  }
};

// Traces elements back to the operands of one instruction, through its fused computation if any.
class Footprint {
 public:
  Footprint(Instruction& op, absl::Span<const Literal> operands, Evaluator& evaluator) : op_(op) {
    if (op.Is(Opcode::kFusion)) {
      fused_values_ = evaluator.EvaluateAll(*op.callee(), operands);
    } else {
      operands_.assign(operands.begin(), operands.end());
    }
  }

  // The values of the operands of the instruction itself, or of one fused in it.
  Leaves OperandsOf(const Instruction& op) const {
    if (&op == &op_) return operands_;
    Leaves values;
    for (const Instruction* operand : op.operands)
      absl::c_copy(fused_values_[operand->index], std::back_inserter(values));
    return values;
  }

  // The elements of the instruction's operands that it takes to compute `wanted`.
  std::vector<Element> Trace(std::vector<Element> wanted) const {
    std::vector<Element> reads;
    absl::flat_hash_set<Element> seen;
    while (!wanted.empty()) {
      const Element element = wanted.back();
      wanted.pop_back();
      const Instruction& op = *element.position.instruction;
      if (element.position.shape().byte_size() == 0 || !seen.insert(element).second) continue;
      if (&op != &op_ && op.parent == op_.parent) {
        reads.push_back(element);
      } else if (op.Is(Opcode::kParameter)) {
        reads.push_back(
            {{op_.operand(op.parameter_number), element.position.leaf}, element.number});
      } else {
        AddInputs(element, wanted);
      }
    }
    return reads;
  }

  static void AddWhole(absl::Span<Instruction* const> operands, std::vector<Element>& inputs) {
    for (Instruction* operand : operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf)
        inputs.push_back({{operand, leaf}, kWholeArray});
    }
  }

 private:
  void AddInputs(const Element& element, std::vector<Element>& inputs) const {
    const Instruction& op = *element.position.instruction;
    const absl::Span<Instruction* const> operands = op.operands;
    if (op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement)) {
      return inputs.push_back({ForwardedLeaves(op)[element.position.leaf], element.number});
    }
    if (element.number == kWholeArray) {
      // All of a slice, say, is not all of its operand.
      if (Family(op.opcode) != OpFamily::kMovement) return AddWhole(operands, inputs);
      for (int64_t number = 0; number < op.shape.element_count(); ++number)
        inputs.push_back({element.position, number});
      return;
    }
    const IntList index = RowMajorIndex(element.number, element.position.shape().dimensions());
    const auto add = [&](int64_t operand, IntSpan at) {
      inputs.push_back(
          {{op.operand(operand), 0}, RowMajorOffset(at, op.operand_shape(operand).dimensions())});
    };
    const bool same_width = (op.Is(Opcode::kBitcast) || op.Is(Opcode::kBitcastConvert)) &&
                            BitWidth(op.shape.type()) == BitWidth(op.operand_shape(0).type());
    if (IsElementwise(op.opcode) || op.Is(Opcode::kMap) ||
        (op.Is(Opcode::kCopy) && op.shape.is_array()) ||
        (op.Is(Opcode::kBitcastConvert) && same_width)) {
      for (int i = 0; i < op.operand_count(); ++i)
        add(i, IntSpan(index).first(op.operand_shape(i).rank()));
    } else if (same_width) {
      add(0, IndexAtByte(op.operand_shape(0), ByteOffset(op.shape, index)));
    } else if (Family(op.opcode) == OpFamily::kMovement) {
      const auto [operand, source] = SourceOf(op, OperandsOf(op), index);
      add(operand, source);
      if (op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kGather))
        AddWhole(operands.subspan(1), inputs);
      if (op.Is(Opcode::kDynamicUpdateSlice)) AddWhole(operands.subspan(2), inputs);
    } else if (op.Is(Opcode::kReduce)) {
      const Shape& input = op.operand_shape(0);
      const IntList& reduced = op[attr::kDimensions];
      ForEachIndex(Pick(input.dimensions(), reduced), [&](const IntList& step) {
        const IntList at =
            Merge(input.rank(), {{OtherDimensions(input.rank(), reduced), index}, {reduced, step}});
        for (int i = 0; i < VariadicCount(op); ++i) add(i, at);
      });
      AddWhole(operands.subspan(VariadicCount(op)), inputs);
    } else {
      AddWhole(operands, inputs);
    }
  }

  Instruction& op_;
  Leaves operands_;
  std::vector<Leaves> fused_values_;
};

// Iterations are told apart by the dimensions that they run over and their index in them.
using IterationName = std::pair<IntList, IntList>;

struct Iteration {
  IterationName name;
  ByteRange written;
  std::vector<Element> needed;
};

// Calls `visit` for each iteration's share in one leaf of the result.
void ForEachIteration(Instruction& op, int leaf, const ByteRange& range, const Footprint& footprint,
                      absl::FunctionRef<void(const Iteration&)> visit) {
  const auto part = [&](const Shape& shape, IntSpan index) {
    const int64_t begin = range.begin + ByteOffset(shape, index);
    return ByteRange{range.block, begin, begin + ByteWidth(shape.type())};
  };
  const Instruction* update = nullptr;
  for (const Overwrite& overwrite : Overwrites(op)) {
    if (overwrite.leaf == leaf && overwrite.update) update = overwrite.update;
  }
  if (!update) {
    const Shape& shape = op.shape.leaf(leaf);
    const Position result{op.Is(Opcode::kFusion) ? op.callee()->root() : &op, leaf};
    return ForEachIndex(shape.dimensions(), [&](const IntList& index) {
      visit({{shape.dimensions(), index},
             part(shape, index),
             {{result, RowMajorOffset(index, shape.dimensions())}}});
    });
  }
  const absl::Span<Instruction* const> operands = update->operands;
  if (update->Is(Opcode::kScatter)) {
    const IntList& sizes = operands.back()->shape.dimensions();
    Iteration iteration{{sizes, {}}, range, {}};
    Footprint::AddWhole(operands.subspan(VariadicCount(*update)), iteration.needed);
    // Any update may land anywhere, so two of them stand for all.
    for (int64_t i = 0; i < std::min<int64_t>(Product(sizes), 2); ++i) {
      iteration.name.second = RowMajorIndex(i, sizes);
      visit(iteration);
    }
    return;
  }
  const IntList starts = ClampedStarts(*update, footprint.OperandsOf(*update));
  const IntList& sizes = update->operand_shape(1).dimensions();
  ForEachIndex(sizes, [&](const IntList& index) {
    IntList target = index;
    absl::c_transform(index, starts, target.begin(), std::plus());
    Iteration iteration{{sizes, index},
                        part(update->shape, target),
                        {{{operands[1], 0}, RowMajorOffset(index, sizes)}}};
    Footprint::AddWhole(operands.subspan(2), iteration.needed);
    visit(iteration);
  });
}

}  // namespace

bool IteratesOverElements(const Instruction& op) {
  return Family(op.opcode) != OpFamily::kEffect && !op.Is(Opcode::kSort) && !op.Is(Opcode::kFft) &&
         !op.Is(Opcode::kTopK) && !op.Is(Opcode::kSelectAndScatter);
}

std::vector<std::pair<int, Position>> OverlappingOperands(Instruction& op,
                                                          const MemoryMap& memory) {
  std::vector<std::pair<int, Position>> overlaps;
  const std::vector<Overwrite> overwrites = Overwrites(op);
  for (int leaf = static_cast<int>(ForwardedLeaves(op).size()); leaf < op.shape.leaf_count();
       ++leaf) {
    const ByteRange result = memory[{&op, leaf}];
    for (int i = 0; i < op.operand_count() && !result.empty(); ++i) {
      for (Position input{op.operand(i), 0}; input.leaf < op.operand_shape(i).leaf_count();
           ++input.leaf) {
        // An update needs its target, and a custom call is trusted with what it declares. A nested
        // update keeps the module from being proved.
        const bool declared = absl::c_any_of(overwrites, [&](const Overwrite& each) {
          const bool is_exempt = op.Is(Opcode::kFusion)
                                     ? each.is_nested
                                     : each.update || Family(op.opcode) == OpFamily::kEffect;
          return is_exempt && each.leaf == leaf && each.operand == i && each.target == input;
        });
        const bool sorted_in_place = op.Is(Opcode::kSort) && i == leaf && memory[input] == result &&
                                     SameElementOrder(input.shape(), op.shape.leaf(leaf));
        if (memory[input].Overlaps(result) && !declared && !sorted_in_place)
          overlaps.emplace_back(leaf, input);
      }
    }
  }
  return overlaps;
}

std::optional<std::string> FindElementConflict(Instruction& op, absl::Span<const Literal> operands,
                                               const MemoryMap& memory, Evaluator& evaluator) {
  const std::vector<std::pair<int, Position>> overlaps = OverlappingOperands(op, memory);
  if (overlaps.empty()) return std::nullopt;
  if (!IteratesOverElements(op)) {
    return absl::StrCat(op.name, " writes its result over its operand ",
                        overlaps[0].second.ToString(), " at ",
                        memory[overlaps[0].second].ToString());
  }
  const Footprint footprint(op, operands, evaluator);
  const auto for_each_iteration = [&](absl::FunctionRef<void(const Iteration&)> visit) {
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
      ForEachIteration(op, leaf, memory[{&op, leaf}], footprint, visit);
  };
  std::vector<IterationName> names;
  absl::flat_hash_map<std::pair<int, int64_t>, size_t> writers;
  for_each_iteration([&](const Iteration& iteration) {
    for (int64_t byte = iteration.written.begin; byte < iteration.written.end; ++byte) {
      writers[{iteration.written.block, byte}] = names.size();
    }
    names.push_back(iteration.name);
  });

  std::optional<std::string> conflict;
  for_each_iteration([&](const Iteration& iteration) {
    if (conflict) return;
    for (const auto& [position, number] : footprint.Trace(iteration.needed)) {
      ByteRange read = memory[position];
      if (absl::c_none_of(overlaps, [&](const auto& each) { return each.second == position; }))
        continue;
      if (const Shape& shape = position.shape(); number != kWholeArray) {
        read.begin += ByteOffset(shape, RowMajorIndex(number, shape.dimensions()));
        read.end = read.begin + ByteWidth(shape.type());
      }
      for (int64_t byte = read.begin; byte < read.end && !conflict; ++byte) {
        const auto writer = writers.find({read.block, byte});
        if (writer == writers.end() || names[writer->second] == iteration.name) continue;
        conflict = absl::StrCat(
            "in ", op.name, ", iteration ", AttributeText(names[writer->second].second),
            " overwrites ", read.ToString(), ", from which iteration ",
            AttributeText(iteration.name.second), " reads ", position.ToString());
      }
    }
  });
  return conflict;
}

}  // namespace hlov
