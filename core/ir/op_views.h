// The attributes of the more involved ops, in the form that their users want.
// All of these expect an instruction that the verifier accepts.
#pragma once

#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov {

struct Comparison {
  explicit Comparison(const Instruction& compare);

  Direction direction;
  // Floats are ordered by their bits: -NaN < -inf < -0 < +0 < inf < NaN.
  bool total_order;
};

// The result has the batch dimensions, then the free ones of the left and right operands.
struct DotDimensions {
  struct Side {
    IntList batch;
    IntList contracting;
    IntList free;
  };
  explicit DotDimensions(const Instruction& dot);

  Side lhs;
  Side rhs;
};

// Gather and scatter relate three arrays in the same way: windows of the operand, placed by the
// indices, make up the windowed array (a gather's result, or a scatter's updates).
struct IndexedWindows {
  explicit IndexedWindows(const Instruction& gather_or_scatter);

  Shape operand;
  Shape indices;
  // The dimension of the indices that holds one start vector; their rank if it is implicit.
  int64_t index_vector_dimension;
  // For each entry of a start vector, the operand dimension that it starts.
  IntList started;
  // Dimensions of the windowed array that run over a window, and the operand's that they follow.
  IntList window;
  IntList operand_window;
  // The other dimensions of the windowed array, and those of the indices that they follow.
  IntList batch;
  IntList indices_batch;
  // Operand dimensions that take their coordinate from a dimension of the indices.
  IntList operand_batching;
  IntList indices_batching;
  // A window's size in every operand dimension.
  IntList window_sizes;
};

// How many arrays a reduce, reduce-window or scatter works on at once.
inline int VariadicCount(const Instruction& instruction) { return instruction.operand_count() / 2; }

std::vector<Shape> OperandShapes(const Instruction& op);

// The operand that a conditional passes to a branch, or a call or fusion to a parameter.
Instruction* ArgumentFor(const Instruction& caller, int64_t callee, int64_t parameter);

// A leaf of the result that `output_to_operand_aliasing` puts in the buffer of an operand's leaf.
struct LeafAlias {
  int output_leaf;
  int operand;
  int operand_leaf;
};
std::vector<LeafAlias> DeclaredAliases(const Instruction& instruction);

std::string CustomCallTarget(const Instruction& custom_call);
// The layouts in which the called function sees an operand and writes the result.
Shape CustomCallOperandShape(const Instruction& custom_call, int64_t operand);
Shape CustomCallResultShape(const Instruction& custom_call);

// The count that a while's backend_config claims under `known_trip_count`.
std::optional<int64_t> AnnotatedTripCount(const Instruction& loop);
// Replaces the loop's whole backend_config, whose other claims may rest on the old count.
void SetAnnotatedTripCount(Instruction& loop, std::optional<int64_t> trips);

// True for a fusion whose backend_config has `"stages_in_order":true`. In memory too, it acts as if
// each of its instructions ended before the next began.
bool HasStagesInOrder(const Instruction& op);
void SetStagesInOrder(Instruction& fusion);

// True if hlov can hold the op's operands and result in memory.
bool HasPlainShapes(const Instruction& op);

// True for a bitcast between a 4-bit type and a wider one.
bool IsPackingBitcast(const Instruction& op);
// True if there is code for one element of the op, so that it can be part of a fusion or a reducer.
bool HasElementForm(const Instruction& op);

// How many terms the op folds into one element of its result; 1 if it does not fold.
double TermsPerElement(const Instruction& op);

// True for a call of cuBLAS or cuDNN that XLA's GPU compiler made. It takes the layouts as written.
bool IsGpuLibraryCall(const Instruction& op);
// True for the custom call that XLA makes of a topk of the largest elements.
bool IsTopKCall(const Instruction& op);

// True for a custom call that only says where its operand is to live, and gives it back.
bool IsShardingMarker(const Instruction& op);

// True for the custom calls at which a shard_map takes its shards, and puts them together again.
bool EntersShardMap(const Instruction& op);
bool LeavesShardMap(const Instruction& op);
// True for a reduce, reduce-window or scatter that does nothing but add, in each of its arrays.
bool IsSum(const Instruction& op);
// True for such a sum of floats narrower than f32. They accumulate in f32, and round once.
bool IsNarrowSum(const Instruction& op);

// True for an rng-bit-generator that uses Threefry. The others use Philox.
bool UsesThreefry(const Instruction& op);

// How many u64 of the generator an `rng` uses up: one an element, or two for a normal distribution.
int64_t RandomWordsFor(const Instruction& rng);

// What a collective gives when the module runs on one device.
enum class SingleDeviceResult : uint8_t { kOperands, kZeros };
// None if the op or the module's header asks for more devices.
std::optional<SingleDeviceResult> ResultOnSingleDevice(const Instruction& collective);

// What a back end asks of an op's operands and result.
struct RequiredLayouts {
  std::vector<Shape> operands;
  Shape result;
};

// The layouts in which an outfeed writes its data.
Shape OutfeedShape(const Instruction& outfeed);

}  // namespace hlov
