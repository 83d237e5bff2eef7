#include "hlov/proofs/values/terms/op_treatment.h"

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// A cast is by element if each element keeps its bits.
bool CastsElementToElement(const Instruction& cast) {
  const ElementType from = cast.operand_shape(0).type();
  const ElementType to = cast.shape.type();
  if (BitWidth(from) != BitWidth(to)) return false;
  // An integer and a pred of one width have different sets of values.
  return !cast.Is(Opcode::kBitcast) || IsPred(from) == IsPred(to);
}

}  // namespace

OpTreatment TreatmentOf(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    // meanings/element_builder.cc has these.
    HLOV_CASES_ELEMENTWISE
    case Opcode::kBitcastConvert:
    case Opcode::kBroadcast:
    case Opcode::kConcatenate:
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kIota:
    case Opcode::kPad:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
    // term_table.cc makes transposes and a reshape of this.
    case Opcode::kBitcast:
      return OpTreatment::kByElement;

    // Each is a row of the table in meanings/op_meanings.cc.
    case Opcode::kBatchNormGrad:
    case Opcode::kBatchNormInference:
    case Opcode::kBatchNormTraining:
    case Opcode::kCholesky:
    case Opcode::kConvolution:
    case Opcode::kDot:
    case Opcode::kGather:
    case Opcode::kGetDimensionSize:
    case Opcode::kMap:
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kRngBitGenerator:
    case Opcode::kScatter:
    case Opcode::kSelectAndScatter:
    case Opcode::kSort:
    case Opcode::kStochasticConvert:
    case Opcode::kTopK:
    case Opcode::kTriangularSolve:
      return OpTreatment::kByFormula;

    // This is sound for any op whose result depends only on its operands, attributes and callees.
    case Opcode::kAfterAll:
    case Opcode::kDynamicReshape:
    case Opcode::kFft:
    case Opcode::kSetDimensionSize:
      return OpTreatment::kFunction;

    case Opcode::kConstant:
      return OpTreatment::kConstant;
    case Opcode::kCopy:
    case Opcode::kGetTupleElement:
    case Opcode::kParameter:
    case Opcode::kTuple:
      return OpTreatment::kForwarded;
    case Opcode::kAddDependency:
    case Opcode::kOptBarrier:
      return OpTreatment::kBarrier;

    case Opcode::kCall:
    case Opcode::kFusion:
      return OpTreatment::kInlined;
    case Opcode::kConditional:
      return OpTreatment::kChoice;
    case Opcode::kWhile:
      return OpTreatment::kInduction;

    HLOV_CASES_EFFECT
      return opcode == Opcode::kCustomCall ? OpTreatment::kFunctionOrEffect : OpTreatment::kEffect;
  }
  // clang-format on
  HLOV_UNREACHABLE();
}

OpTreatment TreatmentOf(const Instruction& op) {
  if (IsShardingMarker(op)) return OpTreatment::kBarrier;
  if (IsTopKCall(op) && IsFullyKnown(op)) return OpTreatment::kByFormula;
  const OpTreatment best = TreatmentOf(op.opcode);
  switch (best) {
    case OpTreatment::kByElement: {
      if (!IsFullyKnown(op)) return OpTreatment::kFunction;
      const bool is_cast = op.Is(Opcode::kBitcast) || op.Is(Opcode::kBitcastConvert);
      return is_cast && !CastsElementToElement(op) ? OpTreatment::kFunction : best;
    }
    case OpTreatment::kByFormula: {
      // A formula keeps this one as a mark on its value.
      Attributes others = op.attributes;
      others.Erase("operand_precision");
      return HasPlainShapes(op) && others.AllKnown() ? best : OpTreatment::kFunction;
    }
    case OpTreatment::kForwarded:
    case OpTreatment::kBarrier: return op.attributes.AllKnown() ? best : OpTreatment::kFunction;
    // An unknown attribute may change when the callees run, and whether the op ends.
    case OpTreatment::kInlined:
    case OpTreatment::kChoice:
    case OpTreatment::kInduction: return op.attributes.AllKnown() ? best : OpTreatment::kEffect;
    case OpTreatment::kConstant:
    case OpTreatment::kFunction:
    case OpTreatment::kEffect:
    case OpTreatment::kFunctionOrEffect: return best;
  }
  HLOV_UNREACHABLE();
}

absl::string_view Name(OpTreatment treatment) {
  switch (treatment) {
    case OpTreatment::kByElement: return "by element";
    case OpTreatment::kByFormula: return "by formula";
    case OpTreatment::kFunction: return "function";
    case OpTreatment::kConstant: return "constant";
    case OpTreatment::kForwarded:
    case OpTreatment::kBarrier:
    case OpTreatment::kInlined: return "dissolved";
    case OpTreatment::kChoice: return "choice";
    case OpTreatment::kInduction: return "induction";
    case OpTreatment::kEffect: return "effect";
    case OpTreatment::kFunctionOrEffect: return "function or effect";
  }
  HLOV_UNREACHABLE();
}

bool IsFullyKnown(const Instruction& op) { return HasPlainShapes(op) && op.attributes.AllKnown(); }

}  // namespace hlov
