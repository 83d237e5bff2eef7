// The meanings of XLA's calls of cuBLAS. A matmul is
//
//   activation(alpha * dot(a * a_scale, b * b_scale) + beta * c + bias)
//
// and has only the operands that its configuration needs, in the order a, b, c, scales, bias.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <numbers>

#include "hlov/core/ir/backend_config.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/meaning/library_calls.h"

namespace hlov {
namespace {

using backend_config::Reader;

struct Matmul {
  std::complex<double> alpha;
  double beta = 0;
  // Those of the dot.
  Attributes attributes;
  bool has_scales = false;
  bool has_bias = false;
  // Empty for none.
  std::string activation;
  // The second result is the value before the activation.
  bool has_auxiliary_result = false;
};

// False if it is not understood.
bool ReadPrecision(Reader precision, Attributes& attributes) {
  const std::string operands =
      absl::AsciiStrToLower(absl::StrJoin(precision.Words("operand_precision"), ","));
  if (!operands.empty() && operands != "default,default")
    attributes.Set({"operand_precision", absl::StrCat("{", operands, "}")});
  const std::string algorithm = absl::AsciiStrToLower(precision.Word("algorithm", "ALG_UNSET"));
  if (algorithm != "alg_unset")
    attributes.Set({attr::kAlgorithm, std::string(absl::StripPrefix(algorithm, "alg_"))});
  return precision.is_understood();
}

std::optional<Matmul> ReadMatmul(const Instruction& call) {
  Reader config(backend_config::WithoutScheduling(call));
  Reader gemm = config.Message("gemm_backend_config");
  Reader dimensions = gemm.Message("dot_dimension_numbers");
  Matmul matmul{
      .alpha = {gemm.Real("alpha_real"), gemm.Real("alpha_imag")},
      .beta = gemm.Real("beta"),
      .attributes = {{attr::kLhsBatchDims, dimensions.Numbers("lhs_batch_dimensions")},
                     {attr::kLhsContractingDims, dimensions.Numbers("lhs_contracting_dimensions")},
                     {attr::kRhsBatchDims, dimensions.Numbers("rhs_batch_dimensions")},
                     {attr::kRhsContractingDims, dimensions.Numbers("rhs_contracting_dimensions")}},
      .has_scales = absl::EndsWith(CustomCallTarget(call), "$f8")};

  const std::string epilogue = gemm.Word("epilogue", "DEFAULT");
  absl::string_view rest = epilogue == "DEFAULT" ? absl::string_view() : epilogue;
  matmul.has_bias = absl::ConsumePrefix(&rest, "BIAS");
  matmul.has_auxiliary_result = absl::ConsumeSuffix(&rest, "_AUX");
  matmul.activation = std::string(absl::StripPrefix(rest, "_"));

  // These pick an algorithm, or repeat what the shapes say. The scales are seen to be scalars.
  gemm.Ignore({"selected_algorithm", "autotune_workspace_size", "grad_x", "grad_y", "lhs_stride",
               "rhs_stride", "scale_mode"});
  const bool is_understood = ReadPrecision(gemm.Message("precision_config"), matmul.attributes) &&
                             dimensions.is_understood() && gemm.is_understood() &&
                             config.is_understood();
  return is_understood ? std::optional(matmul) : std::nullopt;
}

// Null for an unknown one.
Instruction* Activate(Builder& b, absl::string_view activation, Instruction* x) {
  using enum Opcode;
  if (activation.empty()) return x;
  if (activation == "RELU") return b.Op(kMaximum, {x, Splat(b, *x, 0)});
  if (activation == "SILU") {
    Instruction* one = Splat(b, *x, 1);
    Instruction* sum = b.Op(kAdd, {b.Op(kExp, {b.Op(kNegate, {x})}), one});
    return b.Op(kMultiply, {x, b.Op(kDivide, {one, sum})});
  }
  if (activation != "GELU") return nullptr;
  // The approximation of Hendrycks and Gimpel.
  constexpr double kCubeFactor = 0.044715;
  Instruction* cube = b.Op(kMultiply, {b.Op(kMultiply, {x, x}), x});
  Instruction* inner = b.Op(kAdd, {x, Scaled(b, cube, kCubeFactor)});
  Instruction* tanh = b.Op(kTanh, {Scaled(b, inner, std::sqrt(2 / std::numbers::pi))});
  return b.Op(kMultiply, {x, Scaled(b, b.Op(kAdd, {tanh, Splat(b, *x, 1)}), 0.5)});
}

// The bias lies along the dimensions of the result that are minor in memory.
Instruction* SpreadBias(Builder& builder, Instruction* bias, const Shape& result) {
  if (bias->shape.rank() > result.rank()) return nullptr;
  IntList dimensions(bias->shape.rank());
  for (int64_t i = 0; i < bias->shape.rank(); ++i)
    dimensions[bias->shape.minor_to_major()[i]] = result.minor_to_major()[i];
  return builder.Broadcast(bias, result, dimensions);
}

// The library takes it in the layout of the result, and the older call from the result's buffer.
bool ReadsAddend(const Instruction& call) {
  constexpr int kAddend = 2;
  const Shape& addend = call.operand_shape(kAddend);
  const Shape& result = call.shape.leaf(0);
  if (addend.dimensions() != result.dimensions() || !SameElementOrder(addend, result)) return false;
  const auto is_over_addend = [](const LeafAlias& alias) {
    return alias.output_leaf == 0 && alias.operand == kAddend;
  };
  return CustomCallTarget(call) != "__cublas$gemm" ||
         absl::c_any_of(DeclaredAliases(call), is_over_addend);
}

bool HasOnlyArrays(const Instruction& call) {
  return call.shape.leaf_count() > 0 && call.shape.leaf(0).is_array() && HasPlainShapes(call) &&
         absl::c_all_of(OperandShapes(call), std::mem_fn(&Shape::is_array));
}

}  // namespace

InstructionList DefineMatmul(const Instruction& call, Builder& builder) {
  const std::optional<Matmul> matmul = ReadMatmul(call);
  if (!matmul || !HasOnlyArrays(call)) return {};
  const bool has_addend = matmul->beta != 0;
  const int first_scale = has_addend ? 3 : 2;
  const int operand_count = first_scale + (matmul->has_scales ? 2 : 0) + (matmul->has_bias ? 1 : 0);
  if (call.operand_count() != operand_count) return {};

  if (has_addend && !ReadsAddend(call)) return {};

  // An epilogue works on the sums before they are rounded.
  const Shape& result = call.shape.leaf(0);
  const bool is_bare = operand_count == 2 && matmul->alpha == 1.0 && matmul->activation.empty();
  const Shape sums = is_bare ? result : result.WithType(AccumulatorType(result.type()));
  const ElementType type = sums.type();
  InstructionList factors = {call.operand(0), call.operand(1)};
  for (int i = 0; i < 2 && matmul->has_scales; ++i) {
    Instruction* wide = builder.Convert(factors[i], type);
    Instruction* scale = builder.Convert(call.operand(first_scale + i), type);
    factors[i] = builder.Op(Opcode::kMultiply, {wide, builder.Broadcast(scale, wide->shape)});
  }
  Instruction* value = builder.Op(Opcode::kDot, sums, factors, matmul->attributes);
  if (IsComplex(type) && matmul->alpha != 1.0) {
    Literal alpha(Shape::Scalar(type));
    alpha.SetComplex(0, matmul->alpha);
    value =
        builder.Op(Opcode::kMultiply, {value, builder.Broadcast(builder.Constant(alpha), sums)});
  } else {
    value = Scaled(builder, value, matmul->alpha.real());
  }
  if (has_addend) {
    Instruction* addend = Scaled(builder, builder.Convert(call.operand(2), type), matmul->beta);
    value = builder.Op(Opcode::kAdd, {value, addend});
  }
  if (matmul->has_bias) {
    Instruction* bias = SpreadBias(builder, call.operands.back(), sums);
    if (!bias) return {};
    value = builder.Op(Opcode::kAdd, {value, builder.Convert(bias, type)});
  }
  if (!builder.status().ok()) return {};
  Instruction* activated = Activate(builder, matmul->activation, value);
  if (!activated) return {};
  InstructionList results = {builder.Convert(activated, result.type())};
  if (matmul->has_auxiliary_result) results.push_back(builder.Convert(value, result.type()));
  return results;
}

InstructionList DefineTriangularSolve(const Instruction& call, Builder& builder) {
  // The library takes these layouts, whatever the shapes say.
  const auto is_column_major = [](const Shape& shape) {
    if (shape.rank() < 2) return false;
    IntList layout = Shape::RowMajor(shape.rank());
    std::swap(layout[0], layout[1]);
    return SameElementOrder(shape, shape.WithLayout(layout));
  };
  if (!HasOnlyArrays(call) || !is_column_major(call.shape.leaf(0))) return {};
  if (!absl::c_all_of(OperandShapes(call), is_column_major)) return {};

  Reader options(backend_config::WithoutScheduling(call));
  const auto spellings = SpellingsOf(Transposition());
  const size_t transposition =
      absl::c_find(spellings, options.Word("transpose_a", "NO_TRANSPOSE")) - spellings.begin();
  if (transposition == spellings.size()) return {};
  // As XLA prints them, so that the op is the one that the call came from.
  Attributes attributes = {{attr::kTransposeA, static_cast<Transposition>(transposition)}};
  for (const AttributeKey<bool> flag : {attr::kLeftSide, attr::kLower, attr::kUnitDiagonal}) {
    if (options.Flag(flag.name)) attributes.Set({flag, true});
  }
  if (!options.is_understood()) return {};
  return {builder.Op(Opcode::kTriangularSolve, call.operands, attributes)};
}

}  // namespace hlov
