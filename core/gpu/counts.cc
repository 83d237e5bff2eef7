#include "hlov/core/gpu/counts.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/codegen/op_buffers.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/kernel_forms.h"

namespace hlov::gpu {
namespace {

int64_t BytesUpdated(const Instruction& update) {
  const bool is_scatter = update.Is(Opcode::kScatter);
  return (is_scatter ? codegen::ScatterUpdatesShape(update) : update.operand_shape(1)).byte_size();
}

int64_t BytesRead(const Instruction& op, int operand);

// Of an instruction in a fusion.
int64_t BytesReadByUsers(const Instruction& source) {
  const int64_t whole = source.shape.byte_size();
  if (&source == source.parent->root()) return whole;
  int64_t bytes = 0;
  for (const Instruction* user : source.parent->instructions()) {
    for (int i = 0; i < user->operand_count(); ++i) {
      if (user->operand(i) != &source) continue;
      bytes += user->Is(Opcode::kBitcast) ? BytesReadByUsers(*user) : BytesRead(*user, i);
    }
  }
  return std::min(bytes, whole);
}

int64_t BytesRead(const Instruction& op, int operand) {
  if (op.Is(Opcode::kFusion)) return BytesReadByUsers(*op.callee()->parameters()[operand]);
  const int64_t whole = op.operand_shape(operand).byte_size();
  if (operand != 0) return whole;
  if (op.Is(Opcode::kDynamicUpdateSlice)) return 0;
  if (op.Is(Opcode::kScatter)) return std::min(BytesUpdated(op), whole);
  const bool reads_part =
      op.Is(Opcode::kSlice) || op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kGather);
  return reads_part ? std::min(op.shape.byte_size(), whole) : whole;
}

double TrafficOf(const Instruction& op) {
  int64_t bytes = 0;
  for (int i = 0; i < op.operand_count(); ++i) bytes += BytesRead(op, i);
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const bool is_workspace = op.Is(Opcode::kCustomCall) && leaf > 0 &&
                              leaf + 1 == op.shape.leaf_count() &&
                              BitWidth(op.shape.leaf(leaf).type()) == 8;
    if (is_workspace) continue;
    const Instruction* update = UpdateBehind(op, leaf);
    bytes += update ? BytesUpdated(*update) : op.shape.leaf(leaf).byte_size();
  }
  return static_cast<double>(bytes);
}

double SumOverRun(const Computation& computation, double (*cost_of)(const Instruction&)) {
  double sum = 0;
  for (const Instruction* op : computation.instructions()) {
    if (!IsControlFlow(*op)) {
      if (codegen::NeedsCode(*op)) sum += cost_of(*op);
    } else if (!op->Is(Opcode::kWhile)) {
      double dearest = 0;
      for (const Computation* callee : op->callees)
        dearest = std::max(dearest, SumOverRun(*callee, cost_of));
      sum += dearest;
    } else if (const int64_t trips = AnnotatedTripCount(*op).value_or(-1); trips >= 0) {
      sum += static_cast<double>(trips) * SumOverRun(*op->body(), cost_of);
    } else {
      sum += SumOverRun(*op->condition(), cost_of) + SumOverRun(*op->body(), cost_of);
    }
  }
  return sum;
}

double LaunchesOf(const Step& step) {
  switch (step.kind) {
    case Step::Kind::kLaunch:
    case Step::Kind::kCopy:
    case Step::Kind::kZero:
    case Step::Kind::kLibrary:
    case Step::Kind::kRngState: return 1;
    case Step::Kind::kHost: return 0;
    case Step::Kind::kRepeat:
      return static_cast<double>(step.numbers[0]) * LaunchesInRun(step.sequences[0]);
    case Step::Kind::kWhile:
      return LaunchesInRun(step.sequences[0]) + LaunchesInRun(step.sequences[1]);
    case Step::Kind::kBranch: {
      double most = 0;
      for (const Steps& branch : step.sequences) most = std::max(most, LaunchesInRun(branch));
      return most;
    }
  }
  HLOV_UNREACHABLE();
}

}  // namespace

double LaunchesInRun(const Steps& steps) {
  double launches = 0;
  for (const Step& step : steps) launches += LaunchesOf(step);
  return launches;
}

double MostStepsOfThread(const Steps& steps, absl::Span<const double> by_kernel) {
  double most = 0;
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::kLibrary) continue;
    if (step.kind == Step::Kind::kLaunch) most = std::max(most, by_kernel[step.index]);
    for (const Steps& sequence : step.sequences)
      most = std::max(most, MostStepsOfThread(sequence, by_kernel));
  }
  return most;
}

double TrafficBytes(const Computation& computation) { return SumOverRun(computation, TrafficOf); }

double KernelsInRun(const Computation& computation) {
  return SumOverRun(computation, [](const Instruction&) { return 1.0; });
}

}  // namespace hlov::gpu
