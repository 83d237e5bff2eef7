// The op table. The parser, printer, verifier, passes and generator all read it.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>

#include "hlov/core/ir/element_type.h"

namespace hlov {

enum class OpFamily : uint8_t {
  // Each result element is a function of the operands' elements at the same index.
  kElementwise,
  // Each result element is a copy of one operand element.
  kMovement,
  // Any other pure function of arrays.
  kArray,
  // Builds, takes apart or forwards values.
  kStructure,
  // Runs whole computations.
  kControl,
  // Talks to the world outside the module, or may.
  kEffect,
};

inline constexpr int kVariadic = -1;

inline constexpr int kIntegers = kSignedKind | kUnsignedKind;
inline constexpr int kBits = kPredKind | kIntegers;
inline constexpr int kInexact = kFloatKind | kComplexKind;
inline constexpr int kNumbers = kIntegers | kInexact;
inline constexpr int kArrays = kPredKind | kNumbers;
// The op checks its operands itself, and they may be tuples or tokens.
inline constexpr int kAnything = 0;

// Row: enumerator, name, family, operand count, callee count, type kinds of the operands.
#define HLOV_OPCODES(ROW)                                                                 \
  ROW(kAbs, "abs", kElementwise, 1, 0, kNumbers)                                          \
  ROW(kAcos, "acos", kElementwise, 1, 0, kInexact)                                        \
  ROW(kAcosh, "acosh", kElementwise, 1, 0, kInexact)                                      \
  ROW(kAdd, "add", kElementwise, 2, 0, kArrays)                                           \
  ROW(kAnd, "and", kElementwise, 2, 0, kBits)                                             \
  ROW(kAsin, "asin", kElementwise, 1, 0, kInexact)                                        \
  ROW(kAsinh, "asinh", kElementwise, 1, 0, kInexact)                                      \
  ROW(kAtan2, "atan2", kElementwise, 2, 0, kInexact)                                      \
  ROW(kAtanh, "atanh", kElementwise, 1, 0, kInexact)                                      \
  ROW(kCbrt, "cbrt", kElementwise, 1, 0, kFloatKind)                                      \
  ROW(kCeil, "ceil", kElementwise, 1, 0, kFloatKind)                                      \
  ROW(kClamp, "clamp", kElementwise, 3, 0, kArrays)                                       \
  ROW(kClz, "count-leading-zeros", kElementwise, 1, 0, kIntegers)                         \
  ROW(kCompare, "compare", kElementwise, 2, 0, kArrays)                                   \
  ROW(kComplex, "complex", kElementwise, 2, 0, kFloatKind)                                \
  ROW(kConvert, "convert", kElementwise, 1, 0, kArrays)                                   \
  ROW(kCos, "cosine", kElementwise, 1, 0, kInexact)                                       \
  ROW(kCosh, "cosh", kElementwise, 1, 0, kInexact)                                        \
  ROW(kDivide, "divide", kElementwise, 2, 0, kNumbers)                                    \
  ROW(kErf, "erf", kElementwise, 1, 0, kFloatKind)                                        \
  ROW(kExp, "exponential", kElementwise, 1, 0, kInexact)                                  \
  ROW(kExpm1, "exponential-minus-one", kElementwise, 1, 0, kInexact)                      \
  ROW(kFloor, "floor", kElementwise, 1, 0, kFloatKind)                                    \
  ROW(kImag, "imag", kElementwise, 1, 0, kInexact)                                        \
  ROW(kIsFinite, "is-finite", kElementwise, 1, 0, kFloatKind)                             \
  ROW(kLog, "log", kElementwise, 1, 0, kInexact)                                          \
  ROW(kLog1p, "log-plus-one", kElementwise, 1, 0, kInexact)                               \
  ROW(kLogistic, "logistic", kElementwise, 1, 0, kInexact)                                \
  ROW(kMaximum, "maximum", kElementwise, 2, 0, kArrays)                                   \
  ROW(kMinimum, "minimum", kElementwise, 2, 0, kArrays)                                   \
  ROW(kMulhi, "mulhi", kElementwise, 2, 0, kIntegers)                                     \
  ROW(kMultiply, "multiply", kElementwise, 2, 0, kArrays)                                 \
  ROW(kNegate, "negate", kElementwise, 1, 0, kNumbers)                                    \
  ROW(kNot, "not", kElementwise, 1, 0, kBits)                                             \
  ROW(kOr, "or", kElementwise, 2, 0, kBits)                                               \
  ROW(kPopcnt, "popcnt", kElementwise, 1, 0, kIntegers)                                   \
  ROW(kPower, "power", kElementwise, 2, 0, kNumbers)                                      \
  ROW(kReal, "real", kElementwise, 1, 0, kInexact)                                        \
  ROW(kReducePrecision, "reduce-precision", kElementwise, 1, 0, kFloatKind)               \
  ROW(kRemainder, "remainder", kElementwise, 2, 0, kIntegers | kFloatKind)                \
  ROW(kRoundAway, "round-nearest-afz", kElementwise, 1, 0, kFloatKind)                    \
  ROW(kRoundEven, "round-nearest-even", kElementwise, 1, 0, kFloatKind)                   \
  ROW(kRsqrt, "rsqrt", kElementwise, 1, 0, kInexact)                                      \
  ROW(kSelect, "select", kElementwise, 3, 0, kArrays)                                     \
  ROW(kShiftLeft, "shift-left", kElementwise, 2, 0, kIntegers)                            \
  ROW(kShiftRightArithmetic, "shift-right-arithmetic", kElementwise, 2, 0, kIntegers)     \
  ROW(kShiftRightLogical, "shift-right-logical", kElementwise, 2, 0, kIntegers)           \
  ROW(kSign, "sign", kElementwise, 1, 0, kNumbers)                                        \
  ROW(kSin, "sine", kElementwise, 1, 0, kInexact)                                         \
  ROW(kSinh, "sinh", kElementwise, 1, 0, kInexact)                                        \
  ROW(kSqrt, "sqrt", kElementwise, 1, 0, kInexact)                                        \
  ROW(kSubtract, "subtract", kElementwise, 2, 0, kNumbers)                                \
  ROW(kTan, "tan", kElementwise, 1, 0, kInexact)                                          \
  ROW(kTanh, "tanh", kElementwise, 1, 0, kInexact)                                        \
  ROW(kXor, "xor", kElementwise, 2, 0, kBits)                                             \
  ROW(kBroadcast, "broadcast", kMovement, 1, 0, kArrays)                                  \
  ROW(kConcatenate, "concatenate", kMovement, kVariadic, 0, kArrays)                      \
  ROW(kDynamicSlice, "dynamic-slice", kMovement, kVariadic, 0, kArrays)                   \
  ROW(kDynamicUpdateSlice, "dynamic-update-slice", kMovement, kVariadic, 0, kArrays)      \
  ROW(kGather, "gather", kMovement, 2, 0, kArrays)                                        \
  ROW(kPad, "pad", kMovement, 2, 0, kArrays)                                              \
  ROW(kReshape, "reshape", kMovement, 1, 0, kArrays)                                      \
  ROW(kReverse, "reverse", kMovement, 1, 0, kArrays)                                      \
  ROW(kSlice, "slice", kMovement, 1, 0, kArrays)                                          \
  ROW(kTranspose, "transpose", kMovement, 1, 0, kArrays)                                  \
  ROW(kBatchNormGrad, "batch-norm-grad", kArray, 5, 0, kFloatKind)                        \
  ROW(kBatchNormInference, "batch-norm-inference", kArray, 5, 0, kFloatKind)              \
  ROW(kBatchNormTraining, "batch-norm-training", kArray, 3, 0, kFloatKind)                \
  ROW(kBitcast, "bitcast", kArray, 1, 0, kArrays)                                         \
  ROW(kBitcastConvert, "bitcast-convert", kArray, 1, 0, kArrays)                          \
  ROW(kCholesky, "cholesky", kArray, 1, 0, kInexact)                                      \
  ROW(kConvolution, "convolution", kArray, 2, 0, kArrays)                                 \
  ROW(kDot, "dot", kArray, 2, 0, kArrays)                                                 \
  ROW(kFft, "fft", kArray, 1, 0, kInexact)                                                \
  ROW(kGetDimensionSize, "get-dimension-size", kArray, 1, 0, kArrays)                     \
  ROW(kIota, "iota", kArray, 0, 0, kArrays)                                               \
  ROW(kMap, "map", kArray, kVariadic, 1, kArrays)                                         \
  ROW(kReduce, "reduce", kArray, kVariadic, 1, kArrays)                                   \
  ROW(kReduceWindow, "reduce-window", kArray, kVariadic, 1, kArrays)                      \
  ROW(kRngBitGenerator, "rng-bit-generator", kArray, 1, 0, kUnsignedKind)                 \
  ROW(kScatter, "scatter", kArray, kVariadic, 1, kArrays)                                 \
  ROW(kSelectAndScatter, "select-and-scatter", kArray, 3, 2, kArrays)                     \
  ROW(kSort, "sort", kArray, kVariadic, 1, kArrays)                                       \
  ROW(kStochasticConvert, "stochastic-convert", kArray, 2, 0, kFloatKind | kUnsignedKind) \
  ROW(kTopK, "topk", kArray, 1, 0, kBits | kFloatKind)                                    \
  ROW(kTriangularSolve, "triangular-solve", kArray, 2, 0, kInexact)                       \
  ROW(kAddDependency, "add-dependency", kStructure, 2, 0, kAnything)                      \
  ROW(kAfterAll, "after-all", kStructure, kVariadic, 0, kAnything)                        \
  ROW(kConstant, "constant", kStructure, 0, 0, kAnything)                                 \
  ROW(kCopy, "copy", kStructure, 1, 0, kAnything)                                         \
  ROW(kGetTupleElement, "get-tuple-element", kStructure, 1, 0, kAnything)                 \
  ROW(kOptBarrier, "opt-barrier", kStructure, 1, 0, kAnything)                            \
  ROW(kParameter, "parameter", kStructure, 0, 0, kAnything)                               \
  ROW(kTuple, "tuple", kStructure, kVariadic, 0, kAnything)                               \
  ROW(kCall, "call", kControl, kVariadic, 1, kAnything)                                   \
  ROW(kConditional, "conditional", kControl, kVariadic, kVariadic, kAnything)             \
  ROW(kFusion, "fusion", kControl, kVariadic, 1, kAnything)                               \
  ROW(kWhile, "while", kControl, 1, 2, kAnything)                                         \
  ROW(kCustomCall, "custom-call", kEffect, kVariadic, kVariadic, kAnything)               \
  ROW(kInfeed, "infeed", kEffect, 1, 0, kAnything)                                        \
  ROW(kOutfeed, "outfeed", kEffect, 2, 0, kAnything)                                      \
  ROW(kRecv, "recv", kEffect, 1, 0, kAnything)                                            \
  ROW(kRecvDone, "recv-done", kEffect, 1, 0, kAnything)                                   \
  ROW(kSend, "send", kEffect, 2, 0, kAnything)                                            \
  ROW(kSendDone, "send-done", kEffect, 1, 0, kAnything)                                   \
  ROW(kRng, "rng", kEffect, 2, 0, kAnything)                                              \
  ROW(kRngState, "rng-get-and-update-state", kEffect, 0, 0, kAnything)                    \
  ROW(kAllGather, "all-gather", kEffect, kVariadic, 0, kAnything)                         \
  ROW(kAllReduce, "all-reduce", kEffect, kVariadic, 1, kAnything)                         \
  ROW(kAllToAll, "all-to-all", kEffect, kVariadic, 0, kAnything)                          \
  ROW(kCollectiveBroadcast, "collective-broadcast", kEffect, kVariadic, 0, kAnything)     \
  ROW(kCollectivePermute, "collective-permute", kEffect, kVariadic, 0, kAnything)         \
  ROW(kPartitionId, "partition-id", kEffect, 0, 0, kAnything)                             \
  ROW(kReduceScatter, "reduce-scatter", kEffect, kVariadic, 1, kAnything)                 \
  ROW(kReplicaId, "replica-id", kEffect, 0, 0, kAnything)                                 \
  /* Any op without a row. The instruction keeps its name. */                             \
  ROW(kOpaque, "", kEffect, kVariadic, kVariadic, kAnything)

enum class Opcode : uint8_t {
#define HLOV_ROW(enumerator, ...) enumerator,
  HLOV_OPCODES(HLOV_ROW)
#undef HLOV_ROW
};

struct OpInfo {
  Opcode opcode;
  absl::string_view name;
  OpFamily family;
  int operand_count;
  int callee_count;
  int operand_kinds;
};

inline constexpr OpInfo kOps[] = {
#define HLOV_ROW(enumerator, name, family, ...) \
  {Opcode::enumerator, name, OpFamily::family, __VA_ARGS__},
    HLOV_OPCODES(HLOV_ROW)
#undef HLOV_ROW
};

constexpr const OpInfo& Info(Opcode opcode) { return kOps[static_cast<int>(opcode)]; }
constexpr OpFamily Family(Opcode opcode) { return Info(opcode).family; }
constexpr bool IsElementwise(Opcode opcode) { return Family(opcode) == OpFamily::kElementwise; }
constexpr bool IsCollective(Opcode opcode) {
  return opcode >= Opcode::kAllGather && opcode <= Opcode::kReplicaId;
}
constexpr bool Accepts(Opcode opcode, ElementType type) {
  return (Info(opcode).operand_kinds & Info(type).kind) != 0;
}

inline Opcode OpcodeNamed(absl::string_view name) {
  for (const OpInfo& info : kOps) {
    if (info.name == name) return info.opcode;
  }
  return Opcode::kOpaque;
}

}  // namespace hlov
