// Generates the ops that few programs have.

#include "hlov/fuzz/generate/block.h"

namespace hlov::generator {
namespace {

// Algorithms for this round differently, so small whole numbers go in, and the result is cut off
// far from where that could show.
void Fft(Block& b) {
  using enum ElementType;
  const bool wide = b.random.OneIn(2);
  const ElementType real = wide ? kF64 : kF32;
  const FftType type =
      b.random.Choose({FftType::kFft, FftType::kIfft, FftType::kRfft, FftType::kIrfft});
  IntList lengths;
  for (int64_t rank = b.random.Between(1, 2); rank > 0; --rank)
    lengths.push_back(wide ? b.random.Between(2, 6) : b.random.Choose({2, 4}));
  IntList sizes = Concat({b.random.Between(1, 2)}, lengths);
  if (type == FftType::kIrfft) sizes.back() = sizes.back() / 2 + 1;
  Instruction* input = b.Convert(b.Array(Shape::Array(kS8, sizes)), type == FftType::kRfft ? real
                                                                    : wide                 ? kC128
                                                                                           : kC64);
  Instruction* output =
      b.Op(Opcode::kFft, {input}, {{attr::kFftType, type}, {attr::kFftLength, lengths}});
  Instruction* part = b.Op(b.random.Choose({Opcode::kReal, Opcode::kImag}), {output});
  b.Keep(b.Convert(b.Op(Opcode::kAdd, {part, b.Broadcast(b.Scalar(real, 0.0307), part->shape)}),
                   kS32));
}

ElementType FloatType(Block& b, Opcode opcode) {
  return b.TypeFor(opcode).value_or(ElementType::kF32);
}

void LinearAlgebra(Block& b) {
  const ElementType type = FloatType(b, Opcode::kCholesky);
  const int64_t size = b.random.Between(1, 4);
  IntList sizes = b.random.OneIn(3) ? IntList{2, size, size} : IntList{size, size};
  const Shape square = Shape::Array(type, sizes);
  // A heavy diagonal keeps most results finite.
  const auto counting = [&](int64_t from_end) {
    return b.Op(Opcode::kIota, square.WithType(ElementType::kS32), {},
                {{attr::kIotaDimension, square.rank() - from_end}});
  };
  Instruction* rows = counting(2);
  Instruction* diagonal = b.Compare(Direction::kEq, rows, counting(1));
  Instruction* a =
      b.Op(Opcode::kSelect, {diagonal, b.Broadcast(b.Scalar(type, 6), square), b.Array(square)});
  if (b.random.OneIn(3))
    return void(b.Keep(b.Op(Opcode::kCholesky, {a}, {{attr::kLower, b.random.OneIn(2)}})));
  const bool left = b.random.OneIn(2);
  sizes.end()[left ? -1 : -2] = b.random.Between(1, 3);
  Instruction* given = b.Array(Shape::Array(type, sizes));
  b.Keep(b.Op(Opcode::kTriangularSolve, {a, given},
              {{attr::kLeftSide, left},
               {attr::kLower, b.random.OneIn(2)},
               {attr::kUnitDiagonal, b.random.OneIn(3)},
               {attr::kTransposeA, b.random.Choose({Transposition::kNone, Transposition::kTranspose,
                                                    Transposition::kAdjoint})}}));
}

void BatchNorm(Block& b) {
  const Opcode opcode = b.random.Choose(
      {Opcode::kBatchNormTraining, Opcode::kBatchNormInference, Opcode::kBatchNormGrad});
  const ElementType type = FloatType(b, opcode);
  const Shape shape =
      Shape::Array(type, Concat({b.random.Between(1, 3)}, b.random.Choose(b.style.shapes)));
  const int64_t feature = b.random.Below(shape.rank());
  InstructionList operands = {b.Array(shape)};
  while (std::ssize(operands) < Info(opcode).operand_count) {
    const bool whole = opcode == Opcode::kBatchNormGrad && operands.size() == 4;
    operands.push_back(
        whole ? b.Array(shape)
              : b.Op(Opcode::kAbs, {b.Array(Shape::Array(type, {shape.dimension(feature)}))}));
  }
  b.Keep(b.Op(opcode, operands, {{attr::kEpsilon, 0.001F}, {attr::kFeatureIndex, feature}}));
}

void RandomBits(Block& b) {
  using enum ElementType;
  const std::string algorithm = b.random.Choose({"rng_three_fry", "rng_philox", "rng_default"});
  Instruction* state =
      b.Array(Shape::Array(kU64, {algorithm == "rng_three_fry" ? 2 : b.random.Between(2, 3)}));
  const ElementType type = b.random.Choose({kU32, kU64, kU8, kS16});
  const Shape bits = Shape::Array(type, b.random.Choose(b.style.shapes));
  b.Offer(b.Op(Opcode::kRngBitGenerator, Shape::Tuple({state->shape, bits}), {state},
               {{attr::kAlgorithm, algorithm}}));
}

void StochasticConvert(Block& b) {
  Instruction* input = b.AnyArray();
  input = b.Convert(input, FloatType(b, Opcode::kFloor));
  Instruction* random = b.Array(
      input->shape.WithType(*ElementTypeNamed(absl::StrCat("u", BitWidth(input->shape.type())))));
  b.Keep(b.Op(Opcode::kStochasticConvert,
              input->shape.WithType(b.random.Choose({ElementType::kS8, ElementType::kS32})),
              {input, random}));
}

void DimensionSize(Block& b) {
  Instruction* input = b.AnyArray();
  if (input->shape.rank() > 0)
    b.Keep(b.Op(Opcode::kGetDimensionSize, {input},
                {{attr::kDimensions, {b.random.Below(input->shape.rank())}}}));
}

void Rng(Block& b) {
  if (b.random.OneIn(5))
    return void(b.Keep(b.Op(Opcode::kRngState, {}, {{attr::kDelta, b.random.Below(9)}})));
  Shape shape = b.AnyShape();
  if (IsComplex(shape.type())) shape = shape.WithType(ElementType::kF32);
  const Shape scalar = Shape::Scalar(shape.type());
  b.Offer(b.Op(Opcode::kRng, shape, {b.Array(scalar), b.Array(scalar)},
               {{attr::kDistribution, IsFloat(shape.type()) && b.random.OneIn(2)
                                          ? Distribution::kNormal
                                          : Distribution::kUniform}}));
}

void Collective(Block& b) {
  using enum Opcode;
  const Opcode opcode =
      b.random.Choose({kAllReduce, kAllGather, kAllToAll, kCollectiveBroadcast, kCollectivePermute,
                       kReduceScatter, kReplicaId, kPartitionId});
  if (Info(opcode).operand_count == 0) return void(b.Keep(b.Op(opcode, {})));
  Instruction* input = b.AnyArray();
  if (input->shape.rank() == 0) input = b.Reshape(input, {1});
  Attributes attributes;
  if (opcode == kCollectivePermute) {
    std::vector<IntList> pairs;
    if (!b.random.OneIn(3)) pairs.push_back({0, 0});
    attributes.Set({attr::kSourceTargetPairs, {.groups = pairs}});
  }
  if (opcode == kAllGather || opcode == kAllToAll || opcode == kReduceScatter)
    attributes.Set({attr::kDimensions, {0}});
  std::vector<Computation*> callees;
  if (Info(opcode).callee_count == 1) {
    Builder add(*callees.emplace_back(b.computation().module().AddComputation("sum")));
    const Shape scalar = Shape::Scalar(input->shape.type());
    add.computation().set_root(add.Op(kAdd, {add.Parameter(scalar), add.Parameter(scalar)}));
  }
  b.Offer(b.Op(opcode, input->shape, {input}, attributes, callees));
}

}  // namespace

void AddRareOp(Block& block) {
  block.random.Choose({LinearAlgebra, LinearAlgebra, Fft, BatchNorm, RandomBits, StochasticConvert,
                       DimensionSize})(block);
}

void AddRareEffect(Block& block) { block.random.OneIn(3) ? Rng(block) : Collective(block); }

}  // namespace hlov::generator
