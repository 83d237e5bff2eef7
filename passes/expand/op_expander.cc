#include "hlov/passes/expand/op_expander.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"
#include "hlov/oracles/meaning/plain_form.h"
#include "hlov/passes/expand/expansions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

struct Expansion {
  Opcode opcode;
  Instruction* (*expand)(const Instruction& op, Builder& builder);
};

constexpr Expansion kExpansions[] = {
    // These must go. So must collectives and rng, which ExpandOps sees to.
    {Opcode::kBatchNormGrad, ExpandBatchNormGrad},
    {Opcode::kBatchNormInference, ExpandBatchNormInference},
    {Opcode::kBatchNormTraining, ExpandBatchNormTraining},
    {Opcode::kCholesky, ExpandCholesky},
    {Opcode::kGetDimensionSize, ExpandDimensionSize},
    {Opcode::kRngBitGenerator, ExpandRandomBits},
    {Opcode::kStochasticConvert, ExpandStochasticConvert},
    {Opcode::kTopK, ExpandTopK},
    {Opcode::kTriangularSolve, ExpandTriangularSolve},
    // These go where that gives faster code.
    {Opcode::kConcatenate, SplitWideConcatenate},
    {Opcode::kConvolution, WidenProduct},
    {Opcode::kDot, WidenProduct},
    {Opcode::kScatter, ExpandScatterOfOneWindow},
};

// The runtime only moves bytes between devices.
bool RuntimeCanOverlap(const Instruction& start) {
  const Instruction& op = WrappedOp(start);
  if (!IsSimpleStart(start) || !ExchangesData(op) || !op.callees.empty()) return false;
  return HeaderCounts(start.parent->module()).total() > 1;
}

}  // namespace

bool ExpandOps(Module& module, const std::function<bool(const Instruction&)>& is_library_call) {
  bool changed = MakeSynchronous(module, RuntimeCanOverlap);
  for (Computation* computation : module.PostOrder()) changed |= ExpandRngs(*computation);
  const Effects effects(module);
  changed |= Rewrite(module, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!HasPlainShapes(op)) return nullptr;
    if (IsCollective(op.opcode)) return ExpandCollective(op, builder);
    if (IsShardingMarker(op)) return op.operand(0);
    if (effects.In(op)) return nullptr;
    if (IsNarrowSum(op)) return WidenSum(op, builder);
    if (is_library_call && op.Is(Opcode::kConvolution)) {
      if (Instruction* fitted = FitConvolutionToLibrary(op, builder, is_library_call))
        return fitted;
    }
    if (is_library_call && is_library_call(op)) return nullptr;
    if (IsTopKCall(op)) return ExpandTopK(op, builder);
    for (const Expansion& expansion : kExpansions) {
      if (op.Is(expansion.opcode)) return expansion.expand(op, builder);
    }
    return nullptr;
  });
  return changed;
}

}  // namespace hlov
