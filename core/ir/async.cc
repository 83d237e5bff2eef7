#include "hlov/core/ir/async.h"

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

std::optional<std::string> FindReadInFlight(const Computation& computation) {
  std::vector<Starts> in_flight(computation.size());
  for (const Instruction* op : computation.instructions()) {
    Starts operands;
    Starts& results = in_flight[op->index];
    if (op->Is(Opcode::kGetTupleElement)) {
      const auto first = in_flight[op->operand(0)->index].begin() +
                         op->operand_shape(0).first_leaf((*op)[attr::kIndex]);
      results.assign(first, first + op->shape.leaf_count());
      continue;
    }
    for (const Instruction* operand : op->operands)
      absl::c_copy(in_flight[operand->index], std::back_inserter(operands));
    // A loop, branch or call may hold the done.
    const bool may_finish =
        IsDone(*op) || (Family(op->opcode) == OpFamily::kControl && !op->Is(Opcode::kFusion));
    if (OnlyHandsOn(*op)) {
      results = operands;
    } else if (const Instruction* start = FirstOf(operands); start && !may_finish) {
      return ReadText(Describe(*op), *start);
    }
    results.resize(op->shape.leaf_count());
    if (!IsStart(*op)) continue;
    const InFlight parts(*op);
    std::fill_n(results.begin() + parts.first_result_leaf, parts.result.leaf_count(), op);
  }
  const Instruction* returned = FirstOf(in_flight[computation.root()->index]);
  if (returned && &computation == computation.module().entry())
    return ReadText("the caller", *returned);
  return std::nullopt;
}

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
  const auto is_start = [](const Instruction* op) { return IsStart(*op); };
  for (const Computation* computation : module.PostOrder()) {
    if (absl::c_none_of(computation->instructions(), is_start)) continue;
    if (std::optional<std::string> read = FindReadInFlight(*computation)) return read;
  }
  return std::nullopt;
}

}  // namespace hlov
