// The op table: one row for each op, in one list for each family. opcode.h explains the columns:
//
//   enumerator, name, operands, callees, types of the operands, shape rule (in shape_rules/),
//   Cost, LayoutRule, Storage, Exactness, Lowering
//
// kOpaque is any op without a row of its own. The instruction keeps its name.
#pragma once

// clang-format off
#define HLOV_ELEMENTWISE_OPS(ROW)                                                                                                      \
  ROW(kAbs,                  "abs",                    1, 0, kNumbers,  RealPart,        kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kAcos,                 "acos",                   1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kAcosh,                "acosh",                  1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kAdd,                  "add",                    2, 0, kArrays,   Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kAnd,                  "and",                    2, 0, kBits,     Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kAsin,                 "asin",                   1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kAsinh,                "asinh",                  1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kAtan2,                "atan2",                  2, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kAtanh,                "atanh",                  1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kCbrt,                 "cbrt",                   1, 0, kFloats,   Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kCeil,                 "ceil",                   1, 0, kFloats,   Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kClamp,                "clamp",                  3, 0, kArrays,   Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kClz,                  "count-leading-zeros",    1, 0, kIntegers, Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kCompare,              "compare",                2, 0, kArrays,   Compare,         kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kComplex,              "complex",                2, 0, kFloats,   Complex,         kPlain,  kSame, kOnePass, kRounded, kElement) \
  ROW(kConvert,              "convert",                1, 0, kArrays,   Convert,         kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kCos,                  "cosine",                 1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kCosh,                 "cosh",                   1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kDivide,               "divide",                 2, 0, kNumbers,  Elementwise,     kCostly, kSame, kOnePass, kRounded, kElement) \
  ROW(kErf,                  "erf",                    1, 0, kFloats,   Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kExp,                  "exponential",            1, 0, kInexact,  Elementwise,     kCostly, kSame, kOnePass, kApprox,  kElement) \
  ROW(kExpm1,                "exponential-minus-one",  1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kFloor,                "floor",                  1, 0, kFloats,   Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kImag,                 "imag",                   1, 0, kInexact,  RealPart,        kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kIsFinite,             "is-finite",              1, 0, kFloats,   IsFinite,        kPlain,  kSame, kOnePass, kRounded, kElement) \
  ROW(kLog,                  "log",                    1, 0, kInexact,  Elementwise,     kCostly, kSame, kOnePass, kApprox,  kElement) \
  ROW(kLog1p,                "log-plus-one",           1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kLogistic,             "logistic",               1, 0, kInexact,  Elementwise,     kCostly, kSame, kOnePass, kApprox,  kElement) \
  ROW(kMaximum,              "maximum",                2, 0, kArrays,   Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kMinimum,              "minimum",                2, 0, kArrays,   Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kMulhi,                "mulhi",                  2, 0, kIntegers, Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kMultiply,             "multiply",               2, 0, kArrays,   Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kNegate,               "negate",                 1, 0, kNumbers,  Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kNot,                  "not",                    1, 0, kBits,     Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kOr,                   "or",                     2, 0, kBits,     Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kPopcnt,               "popcnt",                 1, 0, kIntegers, Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kPower,                "power",                  2, 0, kNumbers,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kReal,                 "real",                   1, 0, kInexact,  RealPart,        kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kReducePrecision,      "reduce-precision",       1, 0, kFloats,   ReducePrecision, kPlain,  kSame, kOnePass, kRounded, kElement) \
  ROW(kRemainder,            "remainder",              2, 0, kReals,    Elementwise,     kCostly, kSame, kOnePass, kRounded, kElement) \
  ROW(kRoundAway,            "round-nearest-afz",      1, 0, kFloats,   Elementwise,     kPlain,  kSame, kOnePass, kRounded, kElement) \
  ROW(kRoundEven,            "round-nearest-even",     1, 0, kFloats,   Elementwise,     kPlain,  kSame, kOnePass, kRounded, kElement) \
  ROW(kRsqrt,                "rsqrt",                  1, 0, kInexact,  Elementwise,     kCostly, kSame, kOnePass, kRounded, kElement) \
  ROW(kSelect,               "select",                 3, 0, kArrays,   Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kShiftLeft,            "shift-left",             2, 0, kIntegers, Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kShiftRightArithmetic, "shift-right-arithmetic", 2, 0, kIntegers, Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kShiftRightLogical,    "shift-right-logical",    2, 0, kIntegers, Elementwise,     kPlain,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kSign,                 "sign",                   1, 0, kNumbers,  Elementwise,     kPlain,  kSame, kOnePass, kRounded, kElement) \
  ROW(kSin,                  "sine",                   1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kSinh,                 "sinh",                   1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kSqrt,                 "sqrt",                   1, 0, kInexact,  Elementwise,     kCostly, kSame, kOnePass, kRounded, kElement) \
  ROW(kSubtract,             "subtract",               2, 0, kNumbers,  Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement) \
  ROW(kTan,                  "tan",                    1, 0, kInexact,  Elementwise,     kLibm,   kSame, kOnePass, kApprox,  kElement) \
  ROW(kTanh,                 "tanh",                   1, 0, kInexact,  Elementwise,     kCostly, kSame, kOnePass, kApprox,  kElement) \
  ROW(kXor,                  "xor",                    2, 0, kBits,     Elementwise,     kCheap,  kSame, kOnePass, kWhole,   kElement)

#define HLOV_MOVEMENT_OPS(ROW)                                                                                                        \
  ROW(kBroadcast,          "broadcast",            1,         0, kArrays, Broadcast,    kView,   kAny,    kOnePass, kWhole, kElement) \
  ROW(kConcatenate,        "concatenate",          kVariadic, 0, kArrays, Concatenate,  kPlain,  kSame,   kOnePass, kWhole, kElement) \
  ROW(kDynamicSlice,       "dynamic-slice",        kVariadic, 0, kArrays, DynamicSlice, kView,   kSame,   kOnePass, kWhole, kElement) \
  ROW(kDynamicUpdateSlice, "dynamic-update-slice", kVariadic, 0, kArrays, UpdateSlice,  kPlain,  kSame,   kUpdates, kWhole, kElement) \
  ROW(kGather,             "gather",               2,         0, kArrays, Gather,       kCostly, kAny,    kOnePass, kWhole, kElement) \
  ROW(kPad,                "pad",                  2,         0, kArrays, Pad,          kPlain,  kSame,   kOnePass, kWhole, kElement) \
  ROW(kReshape,            "reshape",              1,         0, kArrays, Reshape,      kView,   kMapped, kOnePass, kWhole, kElement) \
  ROW(kReverse,            "reverse",              1,         0, kArrays, Reverse,      kView,   kSame,   kOnePass, kWhole, kElement) \
  ROW(kSlice,              "slice",                1,         0, kArrays, Slice,        kView,   kSame,   kOnePass, kWhole, kElement) \
  ROW(kTranspose,          "transpose",            1,         0, kArrays, Transpose,    kView,   kMapped, kOnePass, kWhole, kElement)

#define HLOV_ARRAY_OPS(ROW)                                                                                                                               \
  ROW(kBatchNormGrad,      "batch-norm-grad",      5,         0, kFloats,           BatchNorm,         kPlain, kAny,     kStaged,   kRounded,  kExpanded) \
  ROW(kBatchNormInference, "batch-norm-inference", 5,         0, kFloats,           BatchNorm,         kPlain, kAny,     kOnePass,  kRounded,  kExpanded) \
  ROW(kBatchNormTraining,  "batch-norm-training",  3,         0, kFloats,           BatchNorm,         kPlain, kAny,     kStaged,   kRounded,  kExpanded) \
  ROW(kBitcast,            "bitcast",              1,         0, kArrays,           Bitcast,           kView,  kAny,     kForwards, kWhole,    kElement)  \
  ROW(kBitcastConvert,     "bitcast-convert",      1,         0, kArrays,           BitcastConvert,    kPlain, kSame,    kOnePass,  kSeesBits, kElement)  \
  ROW(kCholesky,           "cholesky",             1,         0, kInexact,          Triangular,        kPlain, kAny,     kStaged,   kRounded,  kExpanded) \
  ROW(kConvolution,        "convolution",          2,         0, kArrays,           Convolution,       kFold,  kAny,     kOnePass,  kWhole,    kElement)  \
  ROW(kDot,                "dot",                  2,         0, kArrays,           Dot,               kFold,  kAny,     kOnePass,  kWhole,    kElement)  \
  ROW(kDynamicReshape,     "dynamic-reshape",      kVariadic, 0, kArrays,           DynamicReshape,    kPlain, kAny,     kStaged,    kWhole,    kPadded)  \
  ROW(kFft,                "fft",                  1,         0, kInexact,          Fft,               kPlain, kAny,     kStaged,   kApprox,   kKernel)   \
  ROW(kGetDimensionSize,   "get-dimension-size",   1,         0, kArrays,           DimensionSize,     kPlain, kAny,     kOnePass,  kWhole,    kExpanded) \
  ROW(kIota,               "iota",                 0,         0, kArrays,           Iota,              kView,  kAny,     kOnePass,  kWhole,    kElement)  \
  ROW(kMap,                "map",                  kVariadic, 1, kArrays,           Map,               kPlain, kSame,    kOnePass,  kWhole,    kElement)  \
  ROW(kReduce,             "reduce",               kVariadic, 1, kArrays,           Reduction,         kFold,  kMapped,  kOnePass,  kWhole,    kElement)  \
  ROW(kReduceWindow,       "reduce-window",        kVariadic, 1, kArrays,           Reduction,         kFold,  kSame,    kOnePass,  kWhole,    kElement)  \
  ROW(kRngBitGenerator,    "rng-bit-generator",    1,         0, kUnsigned,         RandomBits,        kPlain, kAny,     kStaged,   kSeesBits, kExpanded) \
  ROW(kScatter,            "scatter",              kVariadic, 1, kArrays,           Scatter,           kPlain, kTargets, kUpdates,  kWhole,    kKernel)   \
  ROW(kSelectAndScatter,   "select-and-scatter",   3,         2, kArrays,           SelectAndScatter,  kPlain, kSame,    kStaged,   kWhole,    kKernel)   \
  ROW(kSetDimensionSize,   "set-dimension-size",   2,         0, kArrays,           SetDimensionSize,  kPlain, kAny,     kStaged,    kWhole,    kPadded)  \
  ROW(kSort,               "sort",                 kVariadic, 1, kArrays,           Sort,              kPlain, kAny,     kOnePass,  kWhole,    kKernel)   \
  ROW(kStochasticConvert,  "stochastic-convert",   2,         0, kFloatsOrUnsigned, StochasticConvert, kPlain, kAny,     kOnePass,  kSeesBits, kExpanded) \
  ROW(kTopK,               "topk",                 1,         0, kOrdered,          TopK,              kPlain, kAny,     kStaged,   kSeesBits, kExpanded) \
  ROW(kTriangularSolve,    "triangular-solve",     2,         0, kInexact,          Triangular,        kPlain, kAny,     kStaged,   kRounded,  kExpanded)

#define HLOV_STRUCTURE_OPS(ROW)                                                                                                   \
  ROW(kAddDependency,   "add-dependency",    2,         0, kAnything, AddDependency, kNone, kAny,    kForwards, kWhole, kNoCode)  \
  ROW(kAfterAll,        "after-all",         kVariadic, 0, kAnything, AfterAll,      kNone, kAny,    kForwards, kWhole, kNoCode)  \
  ROW(kConstant,        "constant",          0,         0, kAnything, Constant,      kView, kAny,    kOnePass,  kWhole, kElement) \
  ROW(kCopy,            "copy",              1,         0, kAnything, AsOperand,     kView, kMapped, kOnePass,  kWhole, kElement) \
  ROW(kGetTupleElement, "get-tuple-element", 1,         0, kAnything, TupleElement,  kNone, kAny,    kForwards, kWhole, kNoCode)  \
  ROW(kOptBarrier,      "opt-barrier",       1,         0, kAnything, AsOperand,     kNone, kAny,    kForwards, kWhole, kNoCode)  \
  ROW(kParameter,       "parameter",         0,         0, kAnything, AsDeclared,    kNone, kAny,    kOnePass,  kWhole, kNoCode)  \
  ROW(kTuple,           "tuple",             kVariadic, 0, kAnything, Tuple,         kNone, kAny,    kForwards, kWhole, kNoCode)

#define HLOV_CONTROL_OPS(ROW)                                                                                              \
  ROW(kCall,        "call",        kVariadic, 1,         kAnything, Call,        kPlain, kAny, kOnePass, kWhole, kControl) \
  ROW(kConditional, "conditional", kVariadic, kVariadic, kAnything, Conditional, kPlain, kAny, kOnePass, kWhole, kControl) \
  ROW(kFusion,      "fusion",      kVariadic, 1,         kAnything, Call,        kPlain, kAny, kOnePass, kWhole, kKernel)  \
  ROW(kWhile,       "while",       1,         2,         kAnything, While,       kPlain, kAny, kOnePass, kWhole, kControl)

#define HLOV_EFFECT_OPS(ROW)                                                                                                             \
  ROW(kCustomCall, "custom-call",              kVariadic, kVariadic, kAnything, CustomCall, kPlain, kAny, kStaged, kSeesBits, kRuntime)  \
  ROW(kInfeed,     "infeed",                   1,         0,         kAnything, Infeed,     kPlain, kAny, kStaged, kWhole,    kRuntime)  \
  ROW(kOutfeed,    "outfeed",                  2,         0,         kAnything, Outfeed,    kPlain, kAny, kStaged, kWhole,    kRuntime)  \
  ROW(kRecv,       "recv",                     1,         0,         kAnything, Recv,       kPlain, kAny, kStaged, kWhole,    kRuntime)  \
  ROW(kRecvDone,   "recv-done",                1,         0,         kAnything, RecvDone,   kPlain, kAny, kStaged, kWhole,    kRuntime)  \
  ROW(kSend,       "send",                     2,         0,         kAnything, Send,       kPlain, kAny, kStaged, kWhole,    kRuntime)  \
  ROW(kSendDone,   "send-done",                1,         0,         kAnything, SendDone,   kPlain, kAny, kStaged, kWhole,    kRuntime)  \
  ROW(kRng,        "rng",                      2,         0,         kAnything, Rng,        kPlain, kAny, kStaged, kApprox,   kExpanded) \
  ROW(kRngState,   "rng-get-and-update-state", 0,         0,         kAnything, RngState,   kPlain, kAny, kStaged, kWhole,    kRuntime)  \
  ROW(kOpaque,     "",                         kVariadic, kVariadic, kAnything, AsDeclared, kPlain, kAny, kStaged, kSeesBits, kRuntime)

#define HLOV_COLLECTIVE_OPS(ROW)                                                                                                   \
  ROW(kAllGather,           "all-gather",           kVariadic, 0, kAnything, AsDeclared, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kAllReduce,           "all-reduce",           kVariadic, 1, kAnything, KeepsSizes, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kAllToAll,            "all-to-all",           kVariadic, 0, kAnything, AsDeclared, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kCollectiveBroadcast, "collective-broadcast", kVariadic, 0, kAnything, KeepsSizes, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kCollectivePermute,   "collective-permute",   kVariadic, 0, kAnything, AsDeclared, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kPartitionId,         "partition-id",         0,         0, kAnything, DeviceId,   kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kReduceScatter,       "reduce-scatter",       kVariadic, 1, kAnything, AsDeclared, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kReplicaId,           "replica-id",           0,         0, kAnything, DeviceId,   kPlain, kAny, kStaged, kWhole, kExchange)

#define HLOV_ASYNC_OPS(ROW)                                                                                                                       \
  ROW(kAllGatherDone,          "all-gather-done",          1,         0,         kAnything, AsyncDone,  kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kAllGatherStart,         "all-gather-start",         kVariadic, 0,         kAnything, AsyncStart, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kAllReduceDone,          "all-reduce-done",          1,         0,         kAnything, AsyncDone,  kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kAllReduceStart,         "all-reduce-start",         kVariadic, 1,         kAnything, AsyncStart, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kAsyncDone,              "async-done",               1,         kVariadic, kAnything, AsyncDone,  kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kAsyncStart,             "async-start",              kVariadic, 1,         kAnything, AsyncStart, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kAsyncUpdate,            "async-update",             1,         kVariadic, kAnything, AsOperand,  kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kCollectivePermuteDone,  "collective-permute-done",  1,         0,         kAnything, AsyncDone,  kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kCollectivePermuteStart, "collective-permute-start", kVariadic, 0,         kAnything, AsyncStart, kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kCopyDone,               "copy-done",                1,         0,         kAnything, AsyncDone,  kPlain, kAny, kStaged, kWhole, kExchange) \
  ROW(kCopyStart,              "copy-start",               1,         0,         kAnything, AsyncStart, kPlain, kAny, kStaged, kWhole, kExchange)

// clang-format on
