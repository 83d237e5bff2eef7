// Generates collectives and async pairs. Other ops come between a start and its done, and often
// update what the start reads.
#include "hlov/core/ir/async.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

using enum Opcode;

// A way to number devices, with the attributes that ask for it.
struct Numbering {
  Attributes attributes;
  int64_t count;
  // For how many devices a number stands in one group.
  int64_t devices_each = 1;
};

Numbering DrawNumbering(RandomBuilder& b, Opcode opcode) {
  const DeviceCounts counts = b.profile.devices;
  // Inside a shard_map, XLA takes only collectives between partitions.
  const bool must_cross_partitions = b.profile.portable && counts.partitions > 1;
  if (counts.partitions == 1 || (!must_cross_partitions && b.random.OneIn(4)))
    return {.count = counts.replicas};
  const int64_t channel = b.computation().module().instruction_count();
  Numbering numbering{.attributes = {{attr::kChannelId, channel}}, .count = counts.partitions};
  if (opcode != kAllGather && opcode != kAllReduce && opcode != kReduceScatter) return numbering;
  if (!must_cross_partitions && b.random.OneIn(3)) {
    numbering.count = counts.replicas;
    numbering.devices_each = counts.partitions;
  } else {
    numbering.attributes.Set({attr::kUseGlobalDeviceIds, true});
    numbering.count = counts.total();
  }
  return numbering;
}

// Of one size, and in any order.
std::vector<IntList> DrawGroups(Random& random, int64_t count) {
  IntList numbers = Sequence(count);
  if (random.OneIn(2)) random.Shuffle(numbers);
  int64_t size = random.OneIn(2) ? count : random.Between(1, count);
  while (count % size != 0) ++size;
  std::vector<IntList> groups;
  for (auto* first = numbers.begin(); first != numbers.end(); first += size)
    groups.emplace_back(first, first + size);
  return groups;
}

// A device that is no target gets zeros.
std::vector<IntList> DrawPairs(Random& random, int64_t count) {
  IntList targets = Sequence(count);
  random.Shuffle(targets);
  std::vector<IntList> pairs;
  for (int64_t source = 0; source < count; ++source) {
    if (!random.OneIn(4)) pairs.push_back({source, targets[source]});
  }
  return pairs;
}

// An array of which that dimension can be split among the members.
Instruction* Splittable(RandomBuilder& b, Instruction* array, int64_t dimension, int64_t members) {
  IntList sizes = array->shape.dimensions();
  if (sizes[dimension] % members == 0) return array;
  sizes[dimension] = CeilDiv(sizes[dimension], members) * members;
  return b.Coerce(array, Shape::Array(array->shape.type(), sizes));
}

Computation* MakeReducer(RandomBuilder& b, ElementType type) {
  if (!b.profile.portable) return MakeMonoid(b, type).combiner;
  // XLA's collectives have no others.
  const Opcode opcode = b.random.Choose({kAdd, kAdd, kMaximum, kMinimum, kMultiply});
  return MakeBinaryComputation(b, type, [&](Builder& inner, Instruction* x, Instruction* y) {
    return inner.Op(opcode, {x, y});
  });
}

// An op that is not in any computation yet.
Instruction DrawCollective(RandomBuilder& b, Opcode opcode) {
  const Numbering numbering = DrawNumbering(b, opcode);
  Instruction op{.opcode = opcode, .attributes = numbering.attributes};
  int64_t members = 1;
  if (opcode == kCollectivePermute) {
    op.attributes.Set({attr::kSourceTargetPairs, {.groups = DrawPairs(b.random, numbering.count)}});
  } else {
    const std::vector<IntList> groups = DrawGroups(b.random, numbering.count);
    members = std::ssize(groups[0]) * numbering.devices_each;
    op.attributes.Set({attr::kReplicaGroups, {.groups = groups}});
  }

  Instruction* input = b.AnyArray();
  if (input->shape.rank() == 0) input = b.Reshape(input, {1});
  const int64_t dimension = b.random.Below(input->shape.rank());
  const bool trades_operands = opcode == kAllToAll && !b.profile.portable && b.random.OneIn(3);
  if (opcode == kReduceScatter || (opcode == kAllToAll && !trades_operands))
    input = Splittable(b, input, dimension, members);
  if (opcode == kAllGather || opcode == kReduceScatter || (opcode == kAllToAll && !trades_operands))
    op.attributes.Set({attr::kDimensions, {dimension}});
  IntList sizes = input->shape.dimensions();
  if (opcode == kAllGather) sizes[dimension] *= members;
  if (opcode == kReduceScatter) sizes[dimension] /= members;
  op.shape = b.WithRandomLayouts(Shape::Array(input->shape.type(), sizes));

  // XLA's partitioner takes no tuple from a collective.
  const bool may_be_variadic = b.profile.portable
                                   ? opcode == kAllReduce && b.profile.devices.partitions == 1
                                   : opcode != kAllToAll;
  int64_t count = may_be_variadic && b.random.OneIn(4) ? 2 : 1;
  if (trades_operands) count = members;
  op.operands = {input};
  while (op.operand_count() < count)
    op.operands.push_back(b.random.OneIn(3) ? input : b.ArrayOf(input->shape));
  if (count > 1 || trades_operands) op.shape = Shape::Tuple(std::vector<Shape>(count, op.shape));
  if (Info(opcode).callee_count == 1) op.callees = {MakeReducer(b, input->shape.type())};
  return op;
}

void FinishPair(RandomBuilder& b, Instruction* start) {
  if (!start->operands.empty() && start->operand_shape(0).is_array() && b.random.OneIn(2))
    b.LayOutAndOffer(MakeUpdate(b, start->operand(0)));
  if (start->Is(kAsyncStart) && b.random.OneIn(4))
    start = b.Op(kAsyncUpdate, start->shape, {start});
  if (b.random.OneIn(2)) AddArrayOp(b);
  b.Offer(b.Op(PairOf(start->opcode).done, {start}));
}

Instruction* StartCallee(RandomBuilder& b, const InstructionList& operands, Computation* callee) {
  std::vector<Shape> carried;
  for (const Instruction* operand : operands) carried.push_back(operand->shape);
  std::vector<Shape> elements = {Shape::Tuple(carried), callee->root()->shape};
  if (b.random.OneIn(3)) elements.push_back(Shape::Scalar(ElementType::kS32));
  return b.Op(kAsyncStart, Shape::Tuple(elements), operands, {}, {callee});
}

Instruction* Start(RandomBuilder& b, Instruction op) {
  if (op.Is(kAllReduce))
    return b.Op(kAllReduceStart, op.shape, op.operands, op.attributes, op.callees);
  if (op.Is(kAllGather) || op.Is(kCollectivePermute)) {
    const Shape carried =
        op.shape.is_tuple() ? Shape::Tuple(OperandShapes(op)) : op.operand_shape(0);
    return b.Op(op.Is(kAllGather) ? kAllGatherStart : kCollectivePermuteStart,
                Shape::Tuple({carried, op.shape}), op.operands, op.attributes);
  }
  Builder wrapper(*b.computation().module().AddComputation("wrapped"));
  const InstructionList operands = op.operands;
  for (Instruction*& operand : op.operands) operand = wrapper.Parameter(operand->shape);
  wrapper.computation().set_root(wrapper.computation().Add(std::move(op)));
  return StartCallee(b, operands, &wrapper.computation());
}

}  // namespace

void AddCollective(RandomBuilder& b) {
  Opcode opcode =
      b.random.Choose({kAllReduce, kAllReduce, kAllGather, kAllToAll, kCollectiveBroadcast,
                       kCollectivePermute, kReduceScatter, kReplicaId, kPartitionId});
  if (b.profile.portable) {
    // XLA's CPU back end has no broadcast.
    if (opcode == kCollectiveBroadcast) opcode = kCollectivePermute;
    if (opcode == kPartitionId && b.profile.devices.partitions == 1) opcode = kReplicaId;
  }
  if (Info(opcode).operand_count == 0) {
    b.LayOutAndOffer(b.Op(opcode, {}));
    return;
  }
  Instruction op = DrawCollective(b, opcode);
  if (b.profile.has_async_pairs && !b.random.OneIn(3)) {
    FinishPair(b, Start(b, std::move(op)));
  } else {
    b.Offer(b.Op(opcode, op.shape, op.operands, op.attributes, op.callees));
  }
}

void AddAsyncPair(RandomBuilder& b) {
  Instruction* array = b.AnyArray();
  const Shape result = b.WithRandomLayouts(array->shape);
  switch (b.random.Below(3)) {
    case 0: {
      const Shape carried = Shape::Tuple({result, array->shape, Shape::Scalar(ElementType::kU32)});
      FinishPair(b, b.Op(kCopyStart, carried, {array}));
      break;
    }
    case 1:
      FinishPair(b, Start(b, {.opcode = kReverse,
                              .shape = result,
                              .operands = {array},
                              .attributes = {{attr::kDimensions, Sequence(result.rank())}}}));
      break;
    default: {
      const InstructionList arguments = MakeArguments(b);
      FinishPair(b, StartCallee(b, arguments, MakeCallee(b, arguments, /*is_fused=*/true)));
    }
  }
}

bool MaybeAgreeOn(RandomBuilder& b, Instruction*& scalar) {
  const DeviceCounts counts = b.profile.devices;
  if (b.may_diverge || counts.total() == 1 || b.random.OneIn(3)) return false;
  Attributes everyone;
  if (counts.partitions > 1) {
    everyone = {{attr::kChannelId, b.computation().module().instruction_count()},
                {attr::kReplicaGroups, {.groups = std::vector<IntList>{Sequence(counts.total())}}},
                {attr::kUseGlobalDeviceIds, true}};
  }
  Computation* greater = MakeBinaryComputation(
      b, scalar->shape.type(),
      [](Builder& inner, Instruction* x, Instruction* y) { return inner.Op(kMaximum, {x, y}); });
  scalar = b.Op(kAllReduce, scalar->shape, {scalar}, everyone, {greater});
  return true;
}

}  // namespace hlov::generator
