// Generates the array ops that few programs have.
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

using enum ElementType;

ElementType AnyTypeOrF32(RandomBuilder& b, Opcode opcode) {
  return b.AnyTypeFor(opcode).value_or(kF32);
}

// Algorithms for this round differently, so small whole numbers go in, and the result is cut off
// far from where that could show.
void AddFft(RandomBuilder& b) {
  // Moves results that are whole, or simple fractions, away from where the conversion cuts.
  constexpr double kOffset = 0.0307;
  const bool is_double = b.random.OneIn(2);
  const ElementType real = is_double ? kF64 : kF32;
  const ElementType complex = is_double ? kC128 : kC64;
  const FftType fft_type =
      b.random.Choose({FftType::kFft, FftType::kIfft, FftType::kRfft, FftType::kIrfft});
  IntList lengths(b.random.Between(1, 2));
  for (int64_t& length : lengths)
    length = is_double ? b.random.Between(2, 6) : b.random.Choose({2, 4});
  const int64_t batch = b.random.Between(1, 2);
  IntList sizes = Concat({batch}, lengths);
  if (fft_type == FftType::kIrfft) sizes.back() = sizes.back() / 2 + 1;

  Instruction* whole_numbers = b.ArrayOf(Shape::Array(kS8, sizes));
  Instruction* input = b.Convert(whole_numbers, fft_type == FftType::kRfft ? real : complex);
  Instruction* output =
      b.Op(Opcode::kFft, {input}, {{attr::kFftType, fft_type}, {attr::kFftLength, lengths}});
  Instruction* part = b.Op(b.random.Choose({Opcode::kReal, Opcode::kImag}), {output});
  Instruction* offset = b.Broadcast(b.Scalar(real, kOffset), part->shape);
  Instruction* shifted = b.Op(Opcode::kAdd, {part, offset});
  b.LayOutAndOffer(b.Convert(shifted, kS32));
}

// A square matrix, or a batch of two. Its heavy diagonal keeps most results finite.
Instruction* MakeSquareMatrix(RandomBuilder& b) {
  constexpr double kDiagonal = 6;
  const ElementType type = AnyTypeOrF32(b, Opcode::kCholesky);
  const int64_t size = b.random.Between(1, 4);
  const IntList sizes = b.random.OneIn(3) ? IntList{2, size, size} : IntList{size, size};
  const Shape shape = Shape::Array(type, sizes);
  const auto iota = [&](int64_t dimension) {
    return b.Op(Opcode::kIota, shape.WithType(kS32), {}, {{attr::kIotaDimension, dimension}});
  };
  Instruction* row = iota(shape.rank() - 2);
  Instruction* column = iota(shape.rank() - 1);
  Instruction* on_diagonal = b.Compare(Direction::kEq, row, column);
  Instruction* diagonal = b.Broadcast(b.Scalar(type, kDiagonal), shape);
  Instruction* elsewhere = b.ArrayOf(shape);
  return b.Op(Opcode::kSelect, {on_diagonal, diagonal, elsewhere});
}

void AddTriangularSolve(RandomBuilder& b, Instruction* matrix) {
  const bool left_side = b.random.OneIn(2);
  IntList sizes = matrix->shape.dimensions();
  const int64_t free_dimension = matrix->shape.rank() - (left_side ? 1 : 2);
  sizes[free_dimension] = b.random.Between(1, 3);
  Instruction* rhs = b.ArrayOf(Shape::Array(matrix->shape.type(), sizes));
  const bool lower = b.random.OneIn(2);
  const bool unit_diagonal = b.random.OneIn(3);
  const Transposition transposition =
      b.random.Choose({Transposition::kNone, Transposition::kTranspose, Transposition::kAdjoint});
  b.LayOutAndOffer(b.Op(Opcode::kTriangularSolve, {matrix, rhs},
                        {{attr::kLeftSide, left_side},
                         {attr::kLower, lower},
                         {attr::kUnitDiagonal, unit_diagonal},
                         {attr::kTransposeA, transposition}}));
}

void AddLinearAlgebra(RandomBuilder& b) {
  Instruction* matrix = MakeSquareMatrix(b);
  if (b.random.OneIn(3)) {
    const bool lower = b.random.OneIn(2);
    b.LayOutAndOffer(b.Op(Opcode::kCholesky, {matrix}, {{attr::kLower, lower}}));
  } else {
    AddTriangularSolve(b, matrix);
  }
}

void AddBatchNorm(RandomBuilder& b) {
  const Opcode opcode = b.random.Choose(
      {Opcode::kBatchNormTraining, Opcode::kBatchNormInference, Opcode::kBatchNormGrad});
  const ElementType type = AnyTypeOrF32(b, opcode);
  const int64_t batch = b.random.Between(1, 3);
  const IntList other_sizes = b.random.Choose(b.profile.shapes);
  const Shape shape = Shape::Array(type, Concat({batch}, other_sizes));
  const int64_t feature = b.random.Below(shape.rank());

  InstructionList operands = {b.ArrayOf(shape)};
  const int count = Info(opcode).operand_count;
  for (int i = 1; i < count; ++i) {
    const bool is_output_gradient = opcode == Opcode::kBatchNormGrad && i == count - 1;
    if (is_output_gradient) {
      operands.push_back(b.ArrayOf(shape));
    } else {
      // One of these is a variance, whose root is taken.
      Instruction* per_feature = b.ArrayOf(Shape::Array(type, {shape.dimension(feature)}));
      operands.push_back(b.Op(Opcode::kAbs, {per_feature}));
    }
  }
  b.LayOutAndOffer(
      b.Op(opcode, operands, {{attr::kEpsilon, 0.001F}, {attr::kFeatureIndex, feature}}));
}

void AddRngBitGenerator(RandomBuilder& b) {
  const std::string algorithm = b.random.Choose({"rng_three_fry", "rng_philox", "rng_default"});
  const int64_t state_size = algorithm == "rng_three_fry" ? 2 : b.random.Between(2, 3);
  Instruction* state = b.ArrayOf(Shape::Array(kU64, {state_size}));
  const ElementType type = b.random.Choose({kU32, kU64, kU8, kS16});
  const Shape bits = Shape::Array(type, b.random.Choose(b.profile.shapes));
  b.Offer(b.Op(Opcode::kRngBitGenerator, Shape::Tuple({state->shape, bits}), {state},
               {{attr::kAlgorithm, algorithm}}));
}

void AddStochasticConvert(RandomBuilder& b) {
  Instruction* array = b.AnyArray();
  // It takes the types that `floor` does, which are the real floats.
  const ElementType from = AnyTypeOrF32(b, Opcode::kFloor);
  Instruction* input = b.Convert(array, from);
  const ElementType bits_type = *ElementTypeNamed(absl::StrCat("u", BitWidth(from)));
  Instruction* bits = b.ArrayOf(input->shape.WithType(bits_type));
  const ElementType to = b.random.Choose({kS8, kS32});
  b.LayOutAndOffer(b.Op(Opcode::kStochasticConvert, input->shape.WithType(to), {input, bits}));
}

void AddGetDimensionSize(RandomBuilder& b) {
  Instruction* input = b.AnyArray();
  if (input->shape.rank() == 0) return;
  const int64_t dimension = b.random.Below(input->shape.rank());
  b.LayOutAndOffer(b.Op(Opcode::kGetDimensionSize, {input}, {{attr::kDimensions, {dimension}}}));
}

}  // namespace

void AddRareOp(RandomBuilder& b) {
  const auto add = b.random.Choose({AddLinearAlgebra, AddLinearAlgebra, AddFft, AddBatchNorm,
                                    AddRngBitGenerator, AddStochasticConvert, AddGetDimensionSize});
  add(b);
}

}  // namespace hlov::generator
