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

int64_t BytesRead(const Instruction& op, int operand) {
  const int64_t whole = op.operand_shape(operand).byte_size();
  if (op.Is(Opcode::kFusion)) {
    const Instruction* parameter = op.callee()->parameters()[operand];
    int64_t bytes = 0;
    for (const Instruction* user : op.callee()->instructions()) {
      for (int i = 0; i < user->operand_count(); ++i) {
        if (user->operand(i) == parameter) bytes += BytesRead(*user, i);
      }
    }
    return std::min(bytes, whole);
  }
  if (operand != 0) return whole;
  if (op.Is(Opcode::kDynamicUpdateSlice)) return 0;
  if (op.Is(Opcode::kScatter)) return std::min(BytesUpdated(op), whole);
  const bool reads_part =
      op.Is(Opcode::kSlice) || op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kGather);
  return reads_part ? std::min(op.shape.byte_size(), whole) : whole;
}

double TrafficOf(const Instruction& op) {
  if (IsControlFlow(op)) {
    double total = 0;
    double dearest = 0;
    for (const Computation* callee : op.callees) {
      const double bytes = TrafficBytes(*callee);
      total += bytes;
      dearest = std::max(dearest, bytes);
    }
    if (!op.Is(Opcode::kWhile)) return dearest;
    const std::optional<int64_t> trips = AnnotatedTripCount(op);
    return trips ? static_cast<double>(*trips) * TrafficBytes(*op.body()) : total;
  }
  if (!codegen::NeedsCode(op)) return 0;
  int64_t bytes = 0;
  for (int i = 0; i < op.operand_count(); ++i) bytes += BytesRead(op, i);
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const Instruction* update = UpdateBehind(op, leaf);
    bytes += update ? BytesUpdated(*update) : op.shape.leaf(leaf).byte_size();
  }
  return static_cast<double>(bytes);
}

double LaunchesOf(const Step& step) {
  switch (step.kind) {
    case Step::Kind::kLaunch:
    case Step::Kind::kCopy:
    case Step::Kind::kZero:
    case Step::Kind::kRngState: return 1;
    // An addend that is not in place is copied first.
    case Step::Kind::kLibrary: return step.regions[2] == step.regions.back() ? 1 : 2;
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

double TrafficBytes(const Computation& computation) {
  double bytes = 0;
  for (const Instruction* op : computation.instructions()) bytes += TrafficOf(*op);
  return bytes;
}

}  // namespace hlov::gpu
