#include "hlov/passes/catalog.h"

#include "hlov/passes/copies/copy_insertion.h"
#include "hlov/passes/expand/op_expander.h"
#include "hlov/passes/loops/licm.h"
#include "hlov/passes/loops/loop_simplifier.h"
#include "hlov/passes/loops/trip_count_annotator.h"
#include "hlov/passes/order/scheduler.h"
#include "hlov/passes/order/sequence_effects.h"
#include "hlov/passes/padding/dynamic_padder.h"
#include "hlov/passes/simplify/algebraic_simplifier.h"
#include "hlov/passes/simplify/call_inliner.h"
#include "hlov/passes/simplify/conditional_simplifier.h"
#include "hlov/passes/simplify/constant_folding.h"
#include "hlov/passes/simplify/cse.h"
#include "hlov/passes/simplify/dce.h"
#include "hlov/passes/simplify/flatten_call_graph.h"
#include "hlov/passes/simplify/transpose_folding.h"
#include "hlov/passes/simplify/tuple_simplifier.h"

namespace hlov {
namespace {

using enum Invariant;

constexpr Invariants kNeedsFlat = {kEffectsSequenced, kFlat};
constexpr Invariants kNeedsLayouts = {kEffectsSequenced, kFlat, kLaidOut};

// From the passes that may only run early, to those that may run anywhere.
constexpr Invariants kKeepsValues = {kEffectsSequenced, kInlined, kExpanded};
constexpr Invariants kKeepsLayouts = kKeepsValues | Invariants{kFlat, kLaidOut};
constexpr Invariants kKeepsBuffers = kKeepsLayouts | Invariants{kSafeInPlace};

}  // namespace

std::vector<Pass> PassCatalog(const PassOptions& options) {
  const auto expand = [options](Module& module) {
    return ExpandOps(module, options.fusion.is_library_call);
  };
  const auto lay_out = [options](Module& module) { return AssignLayouts(module, options.layout); };
  const auto fuse = [options](Module& module) { return Fuse(module, options.fusion); };
  const auto fuse_stages = [options](Module& module) { return FuseStages(module, options.stages); };
  const auto split = [options](Module& module) { return SplitReduces(module, options.split); };
  return {
      {"sequence-effects",
       SequenceEffects,
       {.needs = {}, .establishes = {kEffectsSequenced}, .keeps = kKeepsBuffers}},
      {"dynamic-padder", PadDynamicSizes, {.keeps = {kEffectsSequenced}}},
      {"call-inliner", InlineCalls, {.establishes = {kInlined}, .keeps = kKeepsValues}},
      {"flatten-call-graph", FlattenCallGraph, {.establishes = {kFlat}, .keeps = kKeepsBuffers}},
      {"tuple-simplifier", SimplifyTuples, {.keeps = kKeepsLayouts}},
      {"algsimp", SimplifyAlgebra, {.keeps = kKeepsValues}},
      {"constant_folding", FoldConstants, {.keeps = kKeepsValues}},
      {"simplify-conditional", SimplifyConditionals, {.keeps = kKeepsValues}},
      {"simplify-while-loops", SimplifyLoops, {.keeps = kKeepsValues}},
      {"op-expander", expand, {.establishes = {kExpanded}, .keeps = kKeepsValues}},
      {"cse", EliminateCommonSubexpressions, {.keeps = kKeepsLayouts}},
      {"dce", EliminateDeadCode, {.keeps = kKeepsBuffers}},
      {"while-loop-invariant-code-motion",
       HoistLoopInvariants,
       {.needs = kNeedsFlat, .keeps = kKeepsValues}},
      {"while-loop-trip-count-annotator", AnnotateTripCounts, {.keeps = Invariants::AllBut({})}},
      {"transpose-folding", FoldTransposes, {.keeps = kKeepsValues}},
      {kReduceSplitter, split, {.keeps = kKeepsValues, .may_round = options.split.may_round}},
      {"layout-assignment",
       lay_out,
       {.needs = kNeedsFlat, .establishes = {kLaidOut}, .keeps = kKeepsLayouts}},
      {"fusion", fuse, {.needs = kNeedsLayouts, .keeps = kKeepsLayouts, .forms_fusions = true}},
      {"stage-fusion",
       fuse_stages,
       {.needs = kNeedsLayouts, .keeps = kKeepsLayouts, .forms_fusions = true}},
      {"copy-insertion",
       InsertCopies,
       {.needs = kNeedsLayouts, .establishes = {kSafeInPlace}, .keeps = kKeepsBuffers}},
      {"scheduler",
       Schedule,
       {.needs = kNeedsFlat, .establishes = {kScheduled}, .keeps = kKeepsBuffers}},
  };
}

}  // namespace hlov
