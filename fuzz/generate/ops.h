// The generators of each kind of op, by file. An Add function offers its result to the builder's
// pool, or adds nothing if the operands that it drew do not suit it. A Make function leaves the
// result to its caller.
#pragma once

#include "hlov/fuzz/generate/random_builder.h"

namespace hlov::generator {

// ---- control_ops.cc

// Adds `count` ops of any kind, some of which are loops, branches, calls or effects.
void AddOps(RandomBuilder& b, int64_t count);
int ControlOpKindCount();
// A computation of a few ops on such arguments.
Computation* MakeCallee(RandomBuilder& caller, const InstructionList& arguments, bool is_fused);
// A few arrays to pass to a callee, some perhaps twice or in a nested tuple.
InstructionList MakeArguments(RandomBuilder& b);
// The same, and sometimes the latest token too.
InstructionList MakeArgumentsAndToken(RandomBuilder& b);
// Picks the elements of a tuple, from `first` on, that are to leave a callee as they came in.
IntList DrawPassedThrough(Random& random, const Shape& tuple, int64_t first);
// For each element of `tuple` from `first` on, a value to return in its place.
InstructionList MakeNextValues(RandomBuilder& b, Instruction* tuple, int64_t first,
                               IntSpan passed_through);

// ---- loop_ops.cc

void AddLoop(RandomBuilder& b);

// ---- guarded_loops.cc

// A loop that ends only for some values, in a loop or a branch that runs only for those.
void AddGuardedLoop(RandomBuilder& b);

// ---- effect_ops.cc

void AddEffect(RandomBuilder& b);
// A branch or a call that takes and gives one array, and has an effect inside.
Instruction* MakeHiddenEffect(RandomBuilder& b);
void AddCustomCall(RandomBuilder& b);

// ---- chain_ops.cc

// Two or three ops, each on the result of the one before.
void AddChain(RandomBuilder& b);
// An op, and then one that undoes it or nearly does.
void AddInversePair(RandomBuilder& b);
// An array that is a transpose, a broadcast or the like, which its user might absorb.
Instruction* MakeView(RandomBuilder& b, const Shape& shape);

// ---- twin_ops.cc

// Two ops that are the same, or differ in one attribute, callee, layout or operand.
void AddTwins(RandomBuilder& b);

// ---- fragment_ops.cc

// A layer of a model, or one side of a textbook rewrite, on arrays of the pool.
void AddFragment(RandomBuilder& b);

// ---- device_ops.cc

// On several devices, only where they cannot have diverged.
void AddCollective(RandomBuilder& b);
// A copy or a call, as a start and a done.
void AddAsyncPair(RandomBuilder& b);
// Perhaps replaces a scalar that decides a loop or a branch by one that all devices agree on. Says
// whether they do.
bool MaybeAgreeOn(RandomBuilder& b, Instruction*& scalar);

// ---- shardings.cc

// Makes a module for one device a global one, to be spread over this many.
void AddShardings(Module& module, int64_t devices, Random& random);
// Makes a partitioned module a global one, whose arrays have a row for each device.
void WrapInShardMap(Module& module);

// ---- array_ops.cc

// Adds one op of any kind that has neither control flow nor effects.
void AddArrayOp(RandomBuilder& b);
int ArrayOpKindCount();
void AddElementwise(RandomBuilder& b);
// Whether the profile allows this elementwise op on this type.
bool MayGenerate(const Profile& profile, Opcode opcode, ElementType type);
IntList DrawSomeDimensions(Random& random, int64_t rank);
IntList DrawPermutation(Random& random, int64_t rank);
// The sizes of a part of such an array.
IntList DrawSliceSizes(Random& random, const Shape& shape);

// ---- movement_ops.cc

void AddBitcastConvert(RandomBuilder& b);
void AddBroadcastOrIota(RandomBuilder& b);
void AddConcatenate(RandomBuilder& b);
void AddCopy(RandomBuilder& b);
void AddPad(RandomBuilder& b);
void AddReshapeOrBitcast(RandomBuilder& b);
void AddReverse(RandomBuilder& b);
void AddSlice(RandomBuilder& b);
void AddTranspose(RandomBuilder& b);

// ---- indexed_ops.cc

void AddDynamicSlice(RandomBuilder& b);
void AddGather(RandomBuilder& b);
void AddUpdate(RandomBuilder& b);
// A dynamic-update-slice or scatter into `target`, often of data made from that same array.
Instruction* MakeUpdate(RandomBuilder& b, Instruction* target);

// ---- folding_ops.cc

void AddConvolution(RandomBuilder& b);
void AddDot(RandomBuilder& b);
void AddMap(RandomBuilder& b);
void AddReduce(RandomBuilder& b);
void AddReduceWindow(RandomBuilder& b);
void AddSortOrTopK(RandomBuilder& b);

using ScalarBody = absl::FunctionRef<Instruction*(Builder&, Instruction* x, Instruction* y)>;
// A computation of two scalars.
Computation* MakeBinaryComputation(RandomBuilder& b, ElementType type, ScalarBody body);

// An associative and commutative op, which gives one result in any order of folding.
struct Monoid {
  Computation* combiner;
  Instruction* identity;
};
Monoid MakeMonoid(RandomBuilder& b, ElementType type);

// ---- rare_ops.cc

// Transforms, linear algebra, batch norm, random bits and the like.
void AddRareOp(RandomBuilder& b);

}  // namespace hlov::generator
