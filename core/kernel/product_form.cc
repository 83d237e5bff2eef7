#include "hlov/core/kernel/product_form.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/index_map.h"
#include "hlov/core/kernel/kernel_forms.h"

namespace hlov::codegen {
namespace {

// In ConvolutionRoles, the spatial dimensions follow two others.
constexpr int64_t kFirstSpatial = 2;

// The axes of a product, before one operand is picked to give the columns.
struct Axes {
  Axis batch;
  std::array<Axis, 2> free;
  Axis depth;
};

void Append(Axis& axis, const AxisDimension& dimension) {
  if (dimension.size != 1) axis.dimensions.push_back(dimension);
}

Axes AxesOfDot(const Instruction& op, const IntList& result) {
  const DotDimensions dot(op);
  const IntList lhs = op.operand_shape(0).strides();
  const IntList rhs = op.operand_shape(1).strides();
  Axes axes;
  int64_t next = 0;
  const auto append_next = [&](Axis& axis, int64_t in_lhs, int64_t in_rhs) {
    Append(axis, {.dimension = next,
                  .size = op.shape.dimension(next),
                  .strides = {in_lhs, in_rhs, result[next]}});
    ++next;
  };
  for (size_t i = 0; i < dot.lhs.batch.size(); ++i)
    append_next(axes.batch, lhs[dot.lhs.batch[i]], rhs[dot.rhs.batch[i]]);
  for (const int64_t d : dot.lhs.free) append_next(axes.free[0], lhs[d], /*in_rhs=*/0);
  for (const int64_t d : dot.rhs.free) append_next(axes.free[1], /*in_lhs=*/0, rhs[d]);
  for (int64_t i = 0; i < std::ssize(dot.lhs.contracting); ++i) {
    Append(axes.depth, {.dimension = i,
                        .size = op.operand_shape(0).dimension(dot.lhs.contracting[i]),
                        .strides = {lhs[dot.lhs.contracting[i]], rhs[dot.rhs.contracting[i]], 0}});
  }
  return axes;
}

Axes AxesOfConvolution(const Instruction& op, const IntList& result_strides) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  const Window& window = op[attr::kWindow];
  // All of these are by role.
  const IntList input = Pick(op.operand_shape(0).strides(), roles.input);
  const IntList kernel = Pick(op.operand_shape(1).strides(), roles.kernel);
  const IntList result = Pick(result_strides, roles.output);
  const IntList sizes = Pick(op.shape.dimensions(), roles.output);

  Axes axes;
  const int64_t groups = op.attributes.GetOr(attr::kFeatureGroupCount, 1) *
                         op.attributes.GetOr(attr::kBatchGroupCount, 1);
  const int64_t group_size = sizes[1] / groups;
  Append(axes.batch, {.dimension = roles.output[1], .size = groups, .step = group_size});
  Append(axes.free[0],
         {.dimension = roles.output[0], .size = sizes[0], .strides = {input[0], 0, result[0]}});
  Append(axes.free[1],
         {.dimension = roles.output[1], .size = group_size, .strides = {0, kernel[0], result[1]}});
  for (int64_t d = 0; d < std::ssize(window); ++d) {
    const WindowDimension& w = window[d];
    const int64_t role = kFirstSpatial + d;
    const int64_t phases = PhaseCount(op, d);
    const int64_t in_input = phases == w.base_dilation ? input[role] : 0;
    const int64_t in_kernel = w.reversed != 0 ? -kernel[role] : kernel[role];
    Append(axes.batch, {.dimension = roles.output[role], .size = phases});
    Append(axes.free[0], {.dimension = roles.output[role],
                          .size = CeilDiv(sizes[role], phases),
                          .step = phases,
                          .strides = {in_input * w.stride, 0, result[role] * phases}});
    Append(axes.depth, {.dimension = d,
                        .size = CeilDiv(w.size, phases),
                        .step = phases,
                        .strides = {in_input * w.window_dilation, in_kernel * phases, 0}});
  }
  Append(axes.depth, {.dimension = std::ssize(window),
                      .size = op.operand_shape(1).dimension(roles.kernel[1]),
                      .strides = {input[1], kernel[1], 0}});
  return axes;
}

void SortAsInMemory(Axis& axis, int array) {
  absl::c_stable_sort(axis.dimensions, [array](const AxisDimension& a, const AxisDimension& b) {
    return std::abs(a.strides[array]) > std::abs(b.strides[array]);
  });
}

bool HasUnitStride(const Axis& axis, int array) {
  return absl::c_any_of(axis.dimensions,
                        [array](const AxisDimension& d) { return d.strides[array] == 1; });
}

// Below these sizes, the loop for one element does as well, and compiles sooner.
bool TilesPay(const ProductForm& form) {
  constexpr int64_t kMinDepth = 4;
  constexpr int64_t kMinWorkInABatch = 2048;
  // A single row reads each element of B once, so it must find its vectors in place.
  constexpr int64_t kMinColumnsOfOneRow = 128;
  const int64_t rows = form.rows.extent();
  const int64_t columns = form.columns.extent();
  if (form.depth.extent() < kMinDepth || columns == 1) return false;
  if (rows == 1) {
    return form.op->Is(Opcode::kDot) && form.columns.UniformStride(form.column_operand()) == 1 &&
           columns >= kMinColumnsOfOneRow;
  }
  return rows * columns >= CeilDiv(kMinWorkInABatch, form.depth.extent());
}

}  // namespace

int64_t Axis::extent() const {
  int64_t extent = 1;
  for (const AxisDimension& d : dimensions) extent *= d.size;
  return extent;
}

int64_t Axis::ContiguousRun(int array, int64_t enough) const {
  int64_t run = 1;
  for (auto d = dimensions.rbegin(); d != dimensions.rend() && run < enough; ++d) {
    if (d->strides[array] != run) break;
    run *= d->size;
  }
  return run;
}

std::optional<int64_t> Axis::UniformStride(int array) const {
  if (dimensions.empty()) return 0;
  for (size_t i = 1; i < dimensions.size(); ++i) {
    const AxisDimension& minor = dimensions[i];
    if (dimensions[i - 1].strides[array] != minor.strides[array] * minor.size) return std::nullopt;
  }
  return dimensions.back().strides[array];
}

ProductForm::ProductForm(const Instruction& product, const Shape& result) : op(&product) {
  const bool is_dot = product.Is(Opcode::kDot);
  const Axes axes =
      is_dot ? AxesOfDot(product, result.strides()) : AxesOfConvolution(product, result.strides());
  if (HasUnitStride(axes.free[0], kProductResult)) row_operand = 1;
  batch = axes.batch;
  rows = axes.free[row_operand];
  columns = axes.free[column_operand()];
  depth = axes.depth;
  SortAsInMemory(batch, row_operand);
  // The strides of a convolution's input do not tell its dimensions' order.
  SortAsInMemory(rows, is_dot ? row_operand : kProductResult);
  SortAsInMemory(columns, kProductResult);
  SortAsInMemory(depth, HasUnitStride(depth, row_operand) ? row_operand : column_operand());
}

IntList TermDimensions(const Instruction& product, int operand) {
  if (product.Is(Opcode::kDot))
    return product[operand == 0 ? attr::kLhsContractingDims : attr::kRhsContractingDims];
  const ConvolutionRoles& labels = product[attr::kDimLabels];
  const IntSpan roles = operand == 0 ? labels.input : labels.kernel;
  return Concat(roles.subspan(kFirstSpatial), {roles[1]});
}

IntList ProductTermSizes(const Instruction& product) {
  return Pick(product.operand_shape(1).dimensions(), TermDimensions(product, /*operand=*/1));
}

bool IsBiasOf(const Instruction& addend, const Instruction& dot) {
  if (!addend.Is(Opcode::kBroadcast)) return false;
  const auto is_row_major = [](const Shape& shape) {
    return SameElementOrder(shape, shape.WithRowMajorLayouts());
  };
  const Shape& bias = addend.operand_shape(0);
  const int64_t rank = dot.shape.rank();
  const IntList columns =
      OtherDimensions(rank, Sequence(rank - std::ssize(DotDimensions(dot).rhs.free)));
  return addend[attr::kDimensions] == columns &&
         bias.dimensions() == Pick(dot.shape.dimensions(), columns) && is_row_major(bias) &&
         is_row_major(dot.shape);
}

int64_t PhaseCount(const Instruction& convolution, int64_t spatial) {
  const WindowDimension& w = convolution[attr::kWindow][spatial];
  const IntList& roles = convolution[attr::kDimLabels].output;
  const int64_t size = convolution.shape.dimension(roles[kFirstSpatial + spatial]);
  // Phases of unequal length need a test of each position, so those must be rows and not lanes.
  const bool fits = size % w.base_dilation == 0 ||
                    (size > w.base_dilation && MinorDimension(convolution.shape) == roles[1]);
  const bool has_phases = w.stride == 1 && w.window_dilation == 1 && fits;
  return has_phases ? w.base_dilation : 1;
}

bool ProductTiling::IsLarge(const Instruction& op) const {
  if (!min_work || (!op.Is(Opcode::kDot) && !op.Is(Opcode::kConvolution))) return false;
  const ElementType type = op.shape.type();
  if (!HasPlainShapes(op) || IsPred(type) || (IsInexact(type) && !includes_floats)) return false;
  if (op.operand_shape(0).element_count() == 0) return false;
  // The in-place rules let a result of one element lie on an operand.
  if (op.shape.element_count() <= 1) return false;
  const double work = static_cast<double>(op.shape.element_count()) * TermsPerElement(op);
  return work >= std::max(static_cast<double>(*min_work), 1.0);
}

bool ProductTiling::Applies(const Instruction& op) const {
  return IsLarge(op) && (IgnoresCosts() || TilesPay(ProductForm(op, op.shape)));
}

const Instruction* ProductTiling::ProductIn(Instruction& kernel) const {
  if (!kernel.Is(Opcode::kFusion)) return Applies(kernel) ? &kernel : nullptr;
  const Computation& fused = *kernel.callee();
  const Instruction* product = nullptr;
  std::vector<bool> is_read_elsewhere(fused.size());
  for (int index = fused.size() - 1; index >= 0; --index) {
    const Instruction& op = *fused.instructions()[index];
    if (Applies(op)) {
      if (product != nullptr || is_read_elsewhere[index]) return nullptr;
      product = &op;
    }
    const bool is_result_tuple = &op == fused.root() && op.Is(Opcode::kTuple);
    for (int i = 0; i < op.operand_count(); ++i) {
      if (is_read_elsewhere[index] || !(is_result_tuple || IsReadAtResultIndex(op, i)))
        is_read_elsewhere[op.operand(i)->index] = true;
    }
  }
  // Otherwise it is dead, or the kernel runs over something else.
  const Instruction& root = RootOf(kernel);
  const bool is_plain_loop = &root == product || root.Is(Opcode::kTuple) ||
                             (root.operand_count() > 0 && IsReadAtResultIndex(root, 0)) ||
                             IsElementwise(root.opcode);
  if (product == nullptr || !is_plain_loop) return nullptr;
  return SameElementOrder(product->shape, kernel.shape.leaf(0)) ? product : nullptr;
}

}  // namespace hlov::codegen
