// Convolutions as calls of cuDNN.
//
// HLO has one op where cuDNN has three: y = x * w, the gradient of x, and the gradient of w. For a
// window of size 3 and stride 2 with no padding, an x of 9 and a y of 4, JAX writes them as
//
//   y  = convolution(x, w),   window={size=3 stride=2}
//   dx = convolution(dy, w),  window={size=3 pad=2_2 lhs_dilate=2 rhs_reversal=1}
//   dw = convolution(x, dy),  window={size=4 rhs_dilate=2}, with batch and features exchanged
//
// An op is read as each kind that is likely in turn. The reading holds if cuDNN's formula for the
// size of y gives the size that y has. cuDNN pads both ends alike, and op-expander sees to that.

#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/gpu/libraries/library_steps.h"

namespace hlov::gpu {
namespace {

using Kind = CudnnSpec::Kind;

// Positions in ConvolutionRoles' lists, and in those of a CudnnSpec.
constexpr int kImages = 0;
constexpr int kFeatures = 1;
constexpr int kFirstSpatial = 2;
constexpr size_t kMinSpatialRank = 2;
constexpr size_t kMaxSpatialRank = 3;

// The dimensions of each array in cuDNN's roles, which are images, features and space.
ConvolutionRoles RolesAs(Kind kind, const Instruction& op) {
  ConvolutionRoles roles = op[attr::kDimLabels];
  if (kind != Kind::kForward) std::swap(roles.kernel[kImages], roles.kernel[kFeatures]);
  if (kind == Kind::kFilterGradient) {
    std::swap(roles.input[kImages], roles.input[kFeatures]);
    std::swap(roles.output[kImages], roles.output[kFeatures]);
  }
  return roles;
}

int64_t FeatureGroups(const Instruction& op) {
  return op.attributes.GetOr(attr::kFeatureGroupCount, 1);
}
int64_t BatchGroups(const Instruction& op) {
  return op.attributes.GetOr(attr::kBatchGroupCount, 1);
}

// False if the kind has no place for some of it.
bool AddWindowDimension(const WindowDimension& d, CudnnSpec& spec) {
  switch (spec.kind) {
    case Kind::kForward:
      spec.padding.push_back(d.pad_low);
      spec.strides.push_back(d.stride);
      spec.dilations.push_back(d.window_dilation);
      return d.base_dilation == 1;
    case Kind::kInputGradient:
      spec.padding.push_back((d.size - 1) * d.window_dilation - d.pad_low);
      spec.strides.push_back(d.base_dilation);
      spec.dilations.push_back(d.window_dilation);
      return d.stride == 1;
    case Kind::kFilterGradient:
      spec.padding.push_back(d.pad_low);
      spec.strides.push_back(d.window_dilation);
      spec.dilations.push_back(d.stride);
      return d.base_dilation == 1;
  }
  HLOV_UNREACHABLE();
}

bool FollowsFormula(const CudnnSpec& spec) {
  for (size_t d = 0; d < spec.padding.size(); ++d) {
    const int64_t reach = (spec.w[kFirstSpatial + d] - 1) * spec.dilations[d] + 1;
    const int64_t padded = spec.x[kFirstSpatial + d] + 2 * spec.padding[d];
    if (std::max({padded, spec.strides[d], spec.dilations[d]}) > std::numeric_limits<int>::max())
      return false;
    if (spec.padding[d] < 0 || padded < reach) return false;
    if (spec.y[kFirstSpatial + d] != (padded - reach) / spec.strides[d] + 1) return false;
  }
  return true;
}

std::optional<CudnnSpec> ReadAs(Kind kind, const Instruction& op) {
  const ConvolutionRoles roles = RolesAs(kind, op);
  const IntList lhs = Pick(op.operand_shape(0).dimensions(), roles.input);
  const IntList rhs = Pick(op.operand_shape(1).dimensions(), roles.kernel);
  const IntList result = Pick(op.shape.dimensions(), roles.output);
  CudnnSpec spec{.kind = kind,
                 .type = op.shape.type(),
                 .x = lhs,
                 .w = rhs,
                 .y = result,
                 .groups = kind == Kind::kFilterGradient ? BatchGroups(op) : FeatureGroups(op),
                 .allows_tf32 = AllowsTf32(op)};
  if (spec.groups != FeatureGroups(op) * BatchGroups(op)) return std::nullopt;
  if (kind == Kind::kFilterGradient) std::swap(spec.w, spec.y);
  if (kind == Kind::kInputGradient) {
    std::swap(spec.x, spec.y);
    // HLO's kernel has the groups side by side along x's features, and cuDNN's along y's.
    spec.w[kImages] *= spec.groups;
    spec.w[kFeatures] /= spec.groups;
  }
  Window window = op[attr::kWindow];
  while (window.size() < kMinSpatialRank) {
    window.emplace_back();
    for (IntList* sizes : {&spec.x, &spec.w, &spec.y}) sizes->push_back(1);
  }
  for (const WindowDimension& d : window) {
    if (!AddWindowDimension(d, spec)) return std::nullopt;
  }
  if (!FollowsFormula(spec)) return std::nullopt;
  return spec;
}

// A dilated input or a large window is read only as a gradient, since the forward kind would be
// slow with it. A reversed window may be either.
std::optional<CudnnSpec> DescribeConvolution(const Instruction& op) {
  const Window& window = op[attr::kWindow];
  const auto any = [&](const auto& test) { return absl::c_any_of(window, test); };
  if (any([](const WindowDimension& d) { return d.base_dilation > 1; }))
    return ReadAs(Kind::kInputGradient, op);

  int64_t taps = 1;
  for (const WindowDimension& d : window) taps *= d.size;
  const IntSpan space = IntSpan(op[attr::kDimLabels].output).subspan(kFirstSpatial);
  const bool has_large_window = taps > Product(Pick(op.shape.dimensions(), space));
  const bool has_strides = any([](const WindowDimension& d) { return d.stride > 1; });
  if (BatchGroups(op) > 1 || (has_large_window && FeatureGroups(op) == 1 && !has_strides))
    return ReadAs(Kind::kFilterGradient, op);

  if (any([](const WindowDimension& d) { return d.reversed != 0; })) {
    if (std::optional<CudnnSpec> spec = ReadAs(Kind::kInputGradient, op)) return spec;
  }
  return ReadAs(Kind::kForward, op);
}

Shape WithFeaturesMinor(const Shape& shape, IntSpan roles) {
  return codegen::WithMajorToMinor(
      shape, Concat(Concat({roles[kImages]}, roles.subspan(kFirstSpatial)), {roles[kFeatures]}));
}

bool MustFlip(const CudnnSpec& spec, const WindowDimension& d) {
  return d.size > 1 && (d.reversed != 0) != (spec.kind == Kind::kInputGradient);
}

bool MustRegroup(const CudnnSpec& spec) {
  return spec.kind == Kind::kInputGradient && spec.groups > 1;
}

// Writes the second operand as cuDNN wants it, where no layout can say that.
Step AddRearrangement(ProgramWriter& program, Instruction& op, const CudnnSpec& spec,
                      Region target) {
  const IntList roles = RolesAs(spec.kind, op).kernel;
  const Window& window = op[attr::kWindow];
  const IntList& sizes = spec.kind == Kind::kFilterGradient ? spec.y : spec.w;
  const Shape shape =
      WithFeaturesMinor(Shape::Array(spec.type, sizes), Sequence(std::ssize(sizes)));
  return program.AddThreadPerElement(op, shape, [&](KernelWriter& kernel, const Coordinates& at) {
    Coordinates by_role(at.begin(), at.begin() + std::ssize(roles));
    if (MustRegroup(spec)) {
      const auto [group, image] =
          kernel.indices().DivideWithRemainder(at[kImages], sizes[kImages] / spec.groups);
      by_role[kImages] = image;
      by_role[kFeatures] = group * sizes[kFeatures] + at[kFeatures];
    }
    for (size_t d = 0; d < window.size(); ++d) {
      if (MustFlip(spec, window[d]))
        by_role[kFirstSpatial + d] = window[d].size - 1 - at[kFirstSpatial + d];
    }
    Coordinates source(roles.size());
    codegen::SetCoordinates(source, roles, by_role);
    const IrElement element = kernel.Load(kernel.GlobalArray({op.operand(1), 0}), source);
    kernel.Store(kernel.GlobalArray(target, shape), at, element);
  });
}

}  // namespace

bool SuitsCudnn(const Instruction& convolution) {
  using enum ElementType;
  const ElementType type = convolution.shape.type();
  if (type != kF32 && type != kF64 && type != kF16 && type != kBF16) return false;
  if (convolution.operand_shape(0).type() != type || convolution.operand_shape(1).type() != type)
    return false;
  return convolution[attr::kWindow].size() <= kMaxSpatialRank &&
         DescribeConvolution(convolution).has_value();
}

RequiredLayouts CudnnLayouts(const Instruction& convolution) {
  const ConvolutionRoles roles =
      RolesAs(DescribeConvolution(convolution).value().kind, convolution);
  return {.operands = {WithFeaturesMinor(convolution.operand_shape(0), roles.input),
                       WithFeaturesMinor(convolution.operand_shape(1), roles.kernel)},
          .result = WithFeaturesMinor(convolution.shape, roles.output)};
}

Steps EmitCudnn(ProgramWriter& program, Instruction& convolution) {
  const CudnnSpec spec = DescribeConvolution(convolution).value();
  const Region lhs = program.RegionOf({convolution.operand(0), 0});
  Region rhs = program.RegionOf({convolution.operand(1), 0});
  Steps steps;
  const auto must_flip = [&](const WindowDimension& d) { return MustFlip(spec, d); };
  if (MustRegroup(spec) || absl::c_any_of(convolution[attr::kWindow], must_flip)) {
    rhs = program.AllocateScratch(rhs.size);
    steps.push_back(AddRearrangement(program, convolution, spec, rhs));
  }
  steps.push_back(program.AddLibraryCall(spec, {lhs, rhs}, {program.RegionOf({&convolution, 0})}));
  return steps;
}

}  // namespace hlov::gpu
