// Shapes of the ops that combine many elements: products, reductions, sorts and transforms.
#include "hlov/core/base/limits.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov::shape_rules {
namespace {

// A dot or convolution may ask for another type than its operands have.
ElementType ProductType(const Instruction& op) {
  return op.shape.is_array() ? op.shape.type() : op.operand_shape(0).type();
}

// In 128 bits, since two sizes from the text can overflow when they are multiplied.
__int128 Dilated(__int128 size, int64_t dilation) {
  if (size == 0) return 0;
  return (size - 1) * dilation + 1;
}

// How many times the window fits in each dimension.
absl::StatusOr<IntList> WindowPositions(const Window& window, IntSpan base) {
  HLOV_REQUIRE(window.size() == base.size(), "the window needs ", base.size(), " dimensions");
  IntList positions;
  for (size_t i = 0; i < base.size(); ++i) {
    const WindowDimension& w = window[i];
    HLOV_REQUIRE(w.size >= 0 && w.stride > 0 && w.base_dilation > 0 && w.window_dilation > 0,
                 "window strides and dilations must be positive, and sizes not negative");
    const __int128 padded = Dilated(base[i], w.base_dilation) + w.pad_low + w.pad_high;
    const __int128 span = Dilated(w.size, w.window_dilation);
    HLOV_REQUIRE(padded <= kMaxElements, "the dilated operand is too large");
    positions.push_back(padded < span ? 0 : Saturate((padded - span) / w.stride + 1));
  }
  return positions;
}

}  // namespace

absl::StatusOr<Shape> BitcastConvert(const Instruction& op) {
  HLOV_REQUIRE(op.shape.is_array(), "the result must be an array");
  HLOV_REQUIRE(!IsPred(op.shape.type()) || IsPred(op.operand_shape(0).type()),
               "only a pred has the bits of a pred");
  const int operand_bits = BitWidth(op.operand_shape(0).type());
  const int result_bits = BitWidth(op.shape.type());
  HLOV_REQUIRE(operand_bits > 0 && result_bits > 0, "both types must have a size");
  // The array of the narrower type has one more dimension, for the parts of a wide element.
  IntList sizes = op.operand_shape(0).dimensions();
  if (operand_bits > result_bits) sizes.push_back(operand_bits / result_bits);
  if (operand_bits < result_bits) {
    const int parts = result_bits / operand_bits;
    HLOV_REQUIRE(!sizes.empty() && sizes.back() == parts,
                 "the operand's last dimension must have size ", parts);
    sizes.pop_back();
  }
  return Shape::Array(op.shape.type(), sizes);
}

absl::StatusOr<Shape> Convolution(const Instruction& op) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  const int64_t rank = std::ssize(roles.output);
  HLOV_REQUIRE(rank >= 2 && op.operand_shape(0).rank() == rank &&
                   op.operand_shape(1).rank() == rank && std::ssize(roles.input) == rank &&
                   std::ssize(roles.kernel) == rank,
               "dim_labels must name every dimension of both operands");
  const IntList input = Pick(op.operand_shape(0).dimensions(), roles.input);
  const IntList kernel = Pick(op.operand_shape(1).dimensions(), roles.kernel);
  const int64_t batch = input[0];
  const int64_t input_features = input[1];
  const IntSpan input_spatial = IntSpan(input).subspan(2);
  const int64_t output_features = kernel[0];
  const int64_t features_per_group = kernel[1];
  const IntSpan kernel_spatial = IntSpan(kernel).subspan(2);

  const int64_t feature_groups = op.attributes.GetOr(attr::kFeatureGroupCount, /*absent=*/1);
  const int64_t batch_groups = op.attributes.GetOr(attr::kBatchGroupCount, /*absent=*/1);
  HLOV_REQUIRE(feature_groups > 0 && batch_groups > 0 && (feature_groups == 1 || batch_groups == 1),
               "group counts must be positive, and only one may exceed 1");
  HLOV_REQUIRE(
      input_features % feature_groups == 0 && input_features / feature_groups == features_per_group,
      "the input's features must be the kernel's times feature_group_count");
  HLOV_REQUIRE(batch % batch_groups == 0 && output_features % (feature_groups * batch_groups) == 0,
               "the group counts must divide the batch and the output features");
  const Window& window = op[attr::kWindow];
  HLOV_ASSIGN_OR_RETURN(const IntList positions, WindowPositions(window, input_spatial));
  for (size_t i = 0; i < window.size(); ++i) {
    HLOV_REQUIRE(window[i].size == kernel_spatial[i], "the window and the kernel differ in size");
  }
  const IntList by_role = Concat({batch / batch_groups, output_features}, positions);
  return Shape::Array(ProductType(op), Pick(by_role, InversePermutation(roles.output)));
}

absl::StatusOr<Shape> Dot(const Instruction& op) {
  const auto [lhs, rhs] = DotDimensions(op);
  const IntList& left = op.operand_shape(0).dimensions();
  const IntList& right = op.operand_shape(1).dimensions();
  HLOV_RETURN_IF_ERROR(
      CheckDimensions("the left side", Concat(lhs.batch, lhs.contracting), std::ssize(left)));
  HLOV_RETURN_IF_ERROR(
      CheckDimensions("the right side", Concat(rhs.batch, rhs.contracting), std::ssize(right)));
  HLOV_REQUIRE(Pick(left, lhs.batch) == Pick(right, rhs.batch),
               "the batch dimensions differ in size");
  HLOV_REQUIRE(Pick(left, lhs.contracting) == Pick(right, rhs.contracting),
               "the contracting dimensions differ in size");
  return Shape::Array(ProductType(op),
                      Concat(Pick(left, Concat(lhs.batch, lhs.free)), Pick(right, rhs.free)));
}

absl::StatusOr<Shape> Fft(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  const FftType kind = op[attr::kFftType];
  const IntList& lengths = op[attr::kFftLength];
  HLOV_REQUIRE(op.attributes.Find(attr::kFftType), "it needs an fft_type");
  HLOV_REQUIRE(!lengths.empty() && std::ssize(lengths) <= operand.rank() &&
                   absl::c_all_of(lengths, [](int64_t length) { return length >= 0; }),
               "fft_length must give the sizes of the last dimensions");
  const bool takes_complex = kind != FftType::kRfft;
  HLOV_REQUIRE(IsComplex(operand.type()) == takes_complex && !IsNarrowFloat(operand.type()),
               Name(kind), " cannot take ", Name(operand.type()));
  const IntSpan batch = IntSpan(operand.dimensions()).first(operand.rank() - lengths.size());
  const IntList whole = Concat(batch, lengths);
  // The spectrum of a real signal is symmetric, so only half of it is kept.
  IntList half = whole;
  half.back() = whole.back() == 0 ? 0 : whole.back() / 2 + 1;
  HLOV_REQUIRE(operand.dimensions() == (kind == FftType::kIrfft ? half : whole),
               "fft_length does not match the operand");
  switch (kind) {
    case FftType::kFft:
    case FftType::kIfft: return operand;
    case FftType::kRfft: return Shape::Array(ComplexTypeOf(operand.type()), half);
    case FftType::kIrfft: return Shape::Array(ComponentType(operand.type()), whole);
  }
  HLOV_UNREACHABLE();
}

absl::StatusOr<Shape> Map(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<ElementType> types,
                        ParallelOperands(op, /*first=*/0, op.operand_count()));
  const Shape& result = op.callee()->root()->shape;
  HLOV_REQUIRE(result.is_scalar(), op.callee()->name(), " must return a scalar");
  const Shape scalars = ArraysOf(types, /*dimensions=*/{});
  HLOV_RETURN_IF_ERROR(CheckSignature(*op.callee(), scalars.leaves(), result));
  return op.operand_shape(0).WithType(result.type());
}

absl::StatusOr<Shape> Reduction(const Instruction& op) {
  const int count = VariadicCount(op);
  HLOV_REQUIRE(op.operand_count() % 2 == 0, "it needs one initial value for each array");
  HLOV_ASSIGN_OR_RETURN(const std::vector<ElementType> types,
                        ParallelOperands(op, /*first=*/0, count));
  for (int i = 0; i < count; ++i) {
    HLOV_REQUIRE(op.operand_shape(count + i).Compatible(Shape::Scalar(types[i])), "initial value ",
                 op.operand(count + i)->name, " must be ", Name(types[i]), "[]");
  }
  HLOV_RETURN_IF_ERROR(CheckCombiner(*op.callee(), types));
  const Shape& operand = op.operand_shape(0);
  if (op.Is(Opcode::kReduceWindow)) {
    HLOV_ASSIGN_OR_RETURN(const IntList positions,
                          WindowPositions(op[attr::kWindow], operand.dimensions()));
    return ArraysOf(types, positions);
  }
  HLOV_RETURN_IF_ERROR(CheckDimensions("dimensions", op[attr::kDimensions], operand.rank()));
  return ArraysOf(
      types, Pick(operand.dimensions(), OtherDimensions(operand.rank(), op[attr::kDimensions])));
}

absl::StatusOr<Shape> SelectAndScatter(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  const Shape scalar = Shape::Scalar(operand.type());
  HLOV_ASSIGN_OR_RETURN(const IntList positions,
                        WindowPositions(op[attr::kWindow], operand.dimensions()));
  HLOV_REQUIRE(op.operand_shape(1).Compatible(Shape::Array(operand.type(), positions)),
               "the source needs one element for each window");
  HLOV_REQUIRE(op.operand_shape(2).Compatible(scalar), "the initial value must be ",
               scalar.ToString());
  HLOV_RETURN_IF_ERROR(
      CheckSignature(*op.callees[0], {scalar, scalar}, Shape::Scalar(ElementType::kPred)));
  HLOV_RETURN_IF_ERROR(CheckCombiner(*op.callees[1], {operand.type()}));
  return operand;
}

absl::StatusOr<Shape> Sort(const Instruction& op) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<ElementType> types,
                        ParallelOperands(op, /*first=*/0, op.operand_count()));
  HLOV_REQUIRE(op[attr::kDimensions].size() == 1, "it needs exactly one dimension");
  HLOV_RETURN_IF_ERROR(
      CheckDimensions("dimensions", op[attr::kDimensions], op.operand_shape(0).rank()));
  std::vector<Shape> parameters;
  for (const ElementType type : types) parameters.insert(parameters.end(), 2, Shape::Scalar(type));
  HLOV_RETURN_IF_ERROR(CheckSignature(*op.callee(), parameters, Shape::Scalar(ElementType::kPred)));
  return ArraysOf(types, op.operand_shape(0).dimensions());
}

absl::StatusOr<Shape> TopK(const Instruction& op) {
  IntList sizes = op.operand_shape(0).dimensions();
  const int64_t* k = op.attributes.Find(attr::kK);
  HLOV_REQUIRE(!sizes.empty() && k && *k >= 0 && *k <= sizes.back(),
               "it needs a k no larger than the last dimension");
  sizes.back() = *k;
  return ArraysOf({op.operand_shape(0).type(), ElementType::kS32}, sizes);
}

absl::StatusOr<Shape> Bitcast(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  HLOV_REQUIRE(op.shape.is_array(), "the result must be an array");
  HLOV_REQUIRE(!IsPred(op.shape.type()) || IsPred(operand.type()),
               "only a pred has the bytes of a pred");
  if (IsPackingBitcast(op)) {
    const Shape& narrow = BitWidth(operand.type()) < 8 ? operand : op.shape;
    HLOV_REQUIRE(narrow.is_packed(), "only a 4-bit type has the bytes of an unpacked 4-bit type");
    HLOV_REQUIRE(op.shape.element_count() * BitWidth(op.shape.type()) ==
                     operand.element_count() * BitWidth(operand.type()),
                 "the result must have the ", operand.stored_bytes(), " bytes of the operand");
    return op.shape;
  }
  HLOV_REQUIRE(op.shape.byte_size() == operand.byte_size(), "the result must have the ",
               operand.byte_size(), " bytes of the operand");
  HLOV_REQUIRE(op.shape.is_packed() == operand.is_packed() || operand.element_count() <= 1,
               "it cannot pack or unpack its operand");
  return op.shape;
}

absl::StatusOr<Shape> Iota(const Instruction& op) {
  HLOV_REQUIRE(op.shape.is_array(), "the result must be an array");
  HLOV_RETURN_IF_ERROR(
      CheckDimensions("iota_dimension", {op[attr::kIotaDimension]}, op.shape.rank()));
  return op.shape;
}

}  // namespace hlov::shape_rules
