// Opcodes, and what the columns of op_table.h say about each.
//
// Cost, LayoutRule, Storage and Lowering are for the compiler. The checkers do not read them, so
// that a wrong entry shows as a refuted step.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>

#include "hlov/core/ir/element_type.h"
#include "hlov/core/ir/op_table.h"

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
  // Talks to the world outside the module, or may. The collectives and the halves of async pairs
  // are among these.
  kEffect,
};

// What one element of the result costs.
enum class Cost : uint8_t {
  // The op touches no element.
  kNone,
  // Only an index to compute, once the op is fused.
  kView,
  // One machine instruction, so it may be recomputed to save a trip through memory.
  kCheap,
  // A few machine instructions.
  kPlain,
  // About ten.
  kCostly,
  // A call to the math library.
  kLibm,
  // A loop over elements of the operands.
  kFold,
};

// How the layouts of the operands bear on the result's.
enum class LayoutRule : uint8_t {
  // Not at all, or by the rules for tuples, calls and effects.
  kAny,
  // Each operand of the result's rank must be laid out as the result is.
  kSame,
  // The same, for the arrays that are updated and no other operand.
  kTargets,
  // Any layouts work, and those that follow the op's index map are the cheapest.
  kMapped,
};

// Where the result lives, and whether it may take over the buffer of an operand that dies with it.
enum class Storage : uint8_t {
  // In the operands' buffers. Nothing is written.
  kForwards,
  // In the buffers of its first operands, which it overwrites in part.
  kUpdates,
  // One loop writes it, so the op's index map decides.
  kOnePass,
  // It may read anything after it has written anything, so it needs a buffer of its own.
  kStaged,
};

// How far compiled code may be from the interpreter on real floats.
enum class Exactness : uint8_t {
  // Small whole numbers give whole numbers, with no rounding in any order of evaluation.
  kWhole,
  // It may round, but does so in the same way on every target.
  kRounded,
  // Each math library has its own last bits.
  kApprox,
  // It can tell -0 from 0, or one NaN from another.
  kSeesBits,
};

// How the back ends run the op.
enum class Lowering : uint8_t {
  // It only names buffers.
  kNoCode,
  // Code for one element at an index, so it can be fused.
  kElement,
  // A kernel or a routine of its own.
  kKernel,
  // A loop, branch or call around the code of its callees.
  kControl,
  // A call to the runtime, which talks to the host.
  kRuntime,
  // The pass op-expander rewrites it in other ops.
  kExpanded,
  // The runtime moves its bytes between devices. On one device, op-expander rewrites it.
  kExchange,
  // The pass dynamic-padder rewrites it in ops of static sizes.
  kPadded,
};

inline constexpr int kVariadic = -1;

// Sets of TypeKind, for the types of an op's operands.
inline constexpr int kFloats = kFloatKind;
inline constexpr int kUnsigned = kUnsignedKind;
inline constexpr int kFloatsOrUnsigned = kFloats | kUnsigned;
inline constexpr int kIntegers = kSignedKind | kUnsignedKind;
inline constexpr int kBits = kPredKind | kIntegers;
inline constexpr int kReals = kIntegers | kFloatKind;
inline constexpr int kOrdered = kPredKind | kReals;
inline constexpr int kInexact = kFloatKind | kComplexKind;
inline constexpr int kNumbers = kIntegers | kInexact;
inline constexpr int kArrays = kPredKind | kNumbers;
// The op checks its operands itself, and they may be tuples or tokens.
inline constexpr int kAnything = 0;

#define HLOV_ALL_OPS(ROW)   \
  HLOV_ELEMENTWISE_OPS(ROW) \
  HLOV_MOVEMENT_OPS(ROW)    \
  HLOV_ARRAY_OPS(ROW)       \
  HLOV_STRUCTURE_OPS(ROW)   \
  HLOV_CONTROL_OPS(ROW)     \
  HLOV_COLLECTIVE_OPS(ROW)  \
  HLOV_ASYNC_OPS(ROW)       \
  HLOV_EFFECT_OPS(ROW)

enum class Opcode : uint8_t {
#define HLOV_ROW(enumerator, ...) enumerator,
  HLOV_ALL_OPS(HLOV_ROW)
#undef HLOV_ROW
};

// A switch over opcodes has no `default`, so that a new op gets an error until it has a meaning.
// It names each op of the families that it defines, and passes over the others with these:
//
//   switch (op.opcode) {
//     case Opcode::kBroadcast: ...
//     HLOV_CASES_BUT_MOVEMENT HLOV_UNREACHABLE();
//   }
#define HLOV_CASE_ROW(enumerator, ...) case ::hlov::Opcode::enumerator:
#define HLOV_CASES_ELEMENTWISE HLOV_ELEMENTWISE_OPS(HLOV_CASE_ROW)
#define HLOV_CASES_MOVEMENT HLOV_MOVEMENT_OPS(HLOV_CASE_ROW)
#define HLOV_CASES_ARRAY HLOV_ARRAY_OPS(HLOV_CASE_ROW)
#define HLOV_CASES_STRUCTURE HLOV_STRUCTURE_OPS(HLOV_CASE_ROW)
#define HLOV_CASES_CONTROL HLOV_CONTROL_OPS(HLOV_CASE_ROW)
#define HLOV_CASES_COLLECTIVE HLOV_COLLECTIVE_OPS(HLOV_CASE_ROW)
#define HLOV_CASES_ASYNC HLOV_ASYNC_OPS(HLOV_CASE_ROW)
#define HLOV_CASES_EFFECT                              \
  HLOV_EFFECT_OPS(HLOV_CASE_ROW) HLOV_CASES_COLLECTIVE \
  HLOV_CASES_ASYNC
#define HLOV_CASES_NOT_ON_ARRAYS \
  HLOV_CASES_STRUCTURE           \
  HLOV_CASES_CONTROL             \
  HLOV_CASES_EFFECT
#define HLOV_CASES_BUT_ELEMENTWISE \
  HLOV_CASES_MOVEMENT              \
  HLOV_CASES_ARRAY                 \
  HLOV_CASES_NOT_ON_ARRAYS
#define HLOV_CASES_BUT_MOVEMENT \
  HLOV_CASES_ELEMENTWISE        \
  HLOV_CASES_ARRAY              \
  HLOV_CASES_NOT_ON_ARRAYS
#define HLOV_CASES_BUT_ARRAY \
  HLOV_CASES_ELEMENTWISE     \
  HLOV_CASES_MOVEMENT        \
  HLOV_CASES_NOT_ON_ARRAYS

constexpr OpFamily FamilyInTable(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    HLOV_CASES_ELEMENTWISE return OpFamily::kElementwise;
    HLOV_CASES_MOVEMENT return OpFamily::kMovement;
    HLOV_CASES_ARRAY return OpFamily::kArray;
    HLOV_CASES_STRUCTURE return OpFamily::kStructure;
    HLOV_CASES_CONTROL return OpFamily::kControl;
    HLOV_CASES_EFFECT break;
  }
  // clang-format on
  return OpFamily::kEffect;
}

struct OpInfo {
  Opcode opcode;
  absl::string_view name;
  OpFamily family;
  int operand_count;
  int callee_count;
  int operand_kinds;
  Cost cost;
  LayoutRule layout;
  Storage storage;
  Exactness exactness;
  Lowering lowering;
};

inline constexpr OpInfo kOps[] = {
#define HLOV_ROW(op, name, operands, callees, kinds, shape_rule, cost, layout, storage, exactness, \
                 lowering)                                                                         \
  {Opcode::op,                                                                                     \
   name,                                                                                           \
   FamilyInTable(Opcode::op),                                                                      \
   operands,                                                                                       \
   callees,                                                                                        \
   kinds,                                                                                          \
   Cost::cost,                                                                                     \
   LayoutRule::layout,                                                                             \
   Storage::storage,                                                                               \
   Exactness::exactness,                                                                           \
   Lowering::lowering},
    HLOV_ALL_OPS(HLOV_ROW)
#undef HLOV_ROW
};

constexpr const OpInfo& Info(Opcode opcode) { return kOps[static_cast<int>(opcode)]; }
constexpr OpFamily Family(Opcode opcode) { return Info(opcode).family; }
constexpr bool IsElementwise(Opcode opcode) { return Family(opcode) == OpFamily::kElementwise; }
constexpr bool IsCollective(Opcode opcode) {
#define HLOV_ROW(enumerator, ...) || opcode == Opcode::enumerator
  return false HLOV_COLLECTIVE_OPS(HLOV_ROW);
#undef HLOV_ROW
}
constexpr bool IsAsync(Opcode opcode) {
#define HLOV_ROW(enumerator, ...) || opcode == Opcode::enumerator
  return false HLOV_ASYNC_OPS(HLOV_ROW);
#undef HLOV_ROW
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
