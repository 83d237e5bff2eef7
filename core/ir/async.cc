#include "hlov/core/ir/async.h"

#include <absl/container/flat_hash_map.h>

#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

// For each leaf, the start whose unfinished result it is, or null.
using Starts = absl::InlinedVector<const Instruction*, 2>;

bool OnlyHandsOn(const Instruction& op) {
  return op.Is(Opcode::kTuple) || op.Is(Opcode::kOptBarrier) || op.Is(Opcode::kBitcast) ||
         op.Is(Opcode::kAsyncUpdate) || op.Is(Opcode::kAddDependency);
}

const Instruction* FirstOf(const Starts& starts) {
  const auto found = absl::c_find_if(starts, [](const Instruction* each) { return each; });
  return found == starts.end() ? nullptr : *found;
}

std::string ReadText(absl::string_view reader, const Instruction& start) {
  return absl::StrCat(reader, " reads the result of ", Describe(start), " before it is done");
}

void Merge(const Starts& more, Starts& starts) {
  for (size_t leaf = 0; leaf < starts.size(); ++leaf) {
    if (!starts[leaf]) starts[leaf] = more[leaf];
  }
}

// Follows unfinished results through tuples, and into and out of loops, branches and calls.
class FlightTracker {
 public:
  const std::optional<std::string>& read() const { return read_; }

  // Gives what is in flight in the result, from what is in the leaves of the parameters.
  Starts Walk(const Computation& computation, Starts arguments) {
    if (!FirstOf(arguments)) arguments.clear();
    std::pair key(&computation, arguments);
    if (const auto known = results_.find(key); known != results_.end()) return known->second;
    std::vector<Starts> values(computation.size());
    size_t next_leaf = 0;
    for (const Instruction* parameter : computation.parameters()) {
      Starts& value = values[parameter->index];
      value.resize(parameter->shape.leaf_count());
      if (!arguments.empty())
        std::copy_n(arguments.begin() + next_leaf, value.size(), value.begin());
      next_leaf += value.size();
    }
    for (const Instruction* op : computation.instructions()) {
      if (!op->Is(Opcode::kParameter)) values[op->index] = WalkOp(*op, values);
    }
    results_[std::move(key)] = values[computation.root()->index];
    return values[computation.root()->index];
  }

  void NoteRead(absl::string_view reader, const Starts& starts) {
    const Instruction* start = FirstOf(starts);
    if (start && !read_) read_ = ReadText(reader, *start);
  }

 private:
  Starts WalkOp(const Instruction& op, const std::vector<Starts>& values) {
    if (op.Is(Opcode::kGetTupleElement)) {
      const auto first =
          values[op.operand(0)->index].begin() + op.operand_shape(0).first_leaf(op[attr::kIndex]);
      return {first, first + op.shape.leaf_count()};
    }
    if (op.Is(Opcode::kConditional)) return WalkBranches(op, values);
    Starts operands;
    for (const Instruction* operand : op.operands)
      absl::c_copy(values[operand->index], std::back_inserter(operands));
    if (op.Is(Opcode::kCall)) return Walk(*op.callee(), operands);
    if (op.Is(Opcode::kWhile)) return WalkLoop(op, operands);

    Starts results;
    if (OnlyHandsOn(op)) {
      results = operands;
    } else if (!IsDone(op) && FirstOf(operands)) {
      NoteRead(Describe(op), operands);
    }
    for (const Computation* callee : op.callees) NoteRead("the caller", Walk(*callee, {}));
    results.resize(op.shape.leaf_count());
    if (IsStart(op)) {
      const InFlight parts(op);
      std::fill_n(results.begin() + parts.first_result_leaf, parts.result.leaf_count(), &op);
    }
    return results;
  }

  Starts WalkBranches(const Instruction& op, const std::vector<Starts>& values) {
    NoteRead(Describe(op), values[op.operand(0)->index]);
    Starts results(op.shape.leaf_count());
    for (int branch = 0; branch < std::ssize(op.callees); ++branch)
      Merge(Walk(*op.callees[branch], values[op.operand(branch + 1)->index]), results);
    return results;
  }

  Starts WalkLoop(const Instruction& loop, Starts state) {
    Starts previous;
    while (state != previous) {
      previous = state;
      Merge(Walk(*loop.body(), state), state);
    }
    NoteRead(Describe(loop), Walk(*loop.condition(), state));
    return state;
  }

  absl::flat_hash_map<std::pair<const Computation*, Starts>, Starts> results_;
  // The first that was found.
  std::optional<std::string> read_;
};

}  // namespace

const PairOpcodes& PairOf(Opcode opcode) {
  if (opcode == Opcode::kAsyncUpdate) return PairOf(Opcode::kAsyncStart);
  for (const PairOpcodes& pair : kPairs) {
    if (opcode == pair.start || opcode == pair.done) return pair;
  }
  HLOV_UNREACHABLE();
}

InFlight::InFlight(const Instruction& half) {
  const Shape& carried = IsStart(half) ? half.shape : half.operand_shape(0);
  const Opcode start = PairOf(half.opcode).start;
  if (start == Opcode::kAllReduceStart) {
    result = carried;
    return;
  }
  const int64_t operand_element = start == Opcode::kCopyStart ? 1 : 0;
  result_element = 1 - operand_element;
  first_operand_leaf = carried.first_leaf(operand_element);
  operand_leaves = carried.element(operand_element).leaf_count();
  result = carried.element(*result_element);
  first_result_leaf = carried.first_leaf(*result_element);
}

Instruction* StartOf(const Instruction& op) {
  Instruction* earlier = op.operand(0);
  while (earlier->Is(Opcode::kAsyncUpdate)) earlier = earlier->operand(0);
  return earlier->Is(PairOf(op.opcode).start) ? earlier : nullptr;
}

Instruction* DoneOf(const Instruction& start) {
  for (Instruction* op : absl::MakeConstSpan(start.parent->instructions()).subspan(start.index)) {
    if (IsDone(*op) && StartOf(*op) == &start) return op;
  }
  return nullptr;
}

const Instruction& WrappedOp(const Instruction& op) {
  if (!op.Is(Opcode::kAsyncStart)) return op;
  const Computation& callee = *op.callee();
  const bool does_nothing_else = callee.size() == op.operand_count() + 1 &&
                                 absl::c_equal(callee.root()->operands, callee.parameters());
  return does_nothing_else ? *callee.root() : op;
}

std::optional<std::string> FindReadInFlight(const Module& module) {
  if (!AnyInstruction(module, IsStart)) return std::nullopt;
  FlightTracker tracker;
  tracker.NoteRead("the caller", tracker.Walk(*module.entry(), {}));
  return tracker.read();
}

}  // namespace hlov
