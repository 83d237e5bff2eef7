// The meanings of XLA's calls of cuDNN's convolutions. A call's window and labels describe the
// forward convolution, of which the other two kinds are gradients.
//
// Forward, output o reads input i through tap k where `i = o * stride + k * dilation - pad_low`.
// The input's gradient sums over the (o, k) that read each i: a convolution of the output's
// gradient, dilated by the stride, with the reversed filter. The filter's gradient sums over o and
// the batch for each k: a convolution of the input, in which stride and dilation trade places.
#include <absl/strings/match.h>

#include "hlov/core/ir/backend_config.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_inference.h"
#include "hlov/core/text/value_parser.h"
#include "hlov/oracles/meaning/library_calls.h"

namespace hlov {
namespace {

using backend_config::Reader;

// On a custom call, the attributes of a convolution are text.
std::optional<Attributes> ForwardAttributes(const Instruction& call) {
  Attributes attributes;
  for (const absl::string_view name :
       {attr::kWindow.name, attr::kDimLabels.name, attr::kFeatureGroupCount.name,
        attr::kBatchGroupCount.name, absl::string_view("operand_precision")}) {
    const AttributeValue* written = call.attributes.Find(name);
    if (!written) continue;
    const std::string text = AttributeText(*written);
    Scanner in(text, "");
    AttributeValue value = BlankAttribute(name);
    ReadAttribute(in, value);
    if (!in.ok() || !in.AtEnd()) return std::nullopt;
    attributes.Set({std::string(name), std::move(value)});
  }
  return attributes;
}

// The arrays of a forward convolution, of which a gradient has two and gives the third.
struct Forward {
  bool IsWellFormed() const {
    Instruction operands[] = {{.shape = input}, {.shape = filter}};
    const Instruction convolution{.opcode = Opcode::kConvolution,
                                  .shape = output,
                                  .operands = {&operands[0], &operands[1]},
                                  .attributes = attributes};
    const absl::StatusOr<Shape> inferred = InferShape(convolution);
    return inferred.ok() && inferred->Compatible(output) &&
           attributes.GetOr(attr::kBatchGroupCount, 1) == 1;
  }
  const ConvolutionRoles& roles() const { return attributes[attr::kDimLabels]; }
  int64_t groups() const { return attributes.GetOr(attr::kFeatureGroupCount, 1); }

  Attributes attributes;
  Shape input;
  Shape filter;
  Shape output;
};

int64_t Dilated(int64_t size, int64_t dilation) {
  return size == 0 ? 0 : (size - 1) * dilation + 1;
}

// Sets the high padding with which a window over `from` elements gives `to`.
void PadToFit(WindowDimension& window, int64_t from, int64_t to) {
  window.pad_high = (to - 1) * window.stride + Dilated(window.size, window.window_dilation) -
                    Dilated(from, window.base_dilation) - window.pad_low;
}

IntList WithLeadingRolesSwapped(IntList roles) {
  std::swap(roles[0], roles[1]);
  return roles;
}

// From [groups * outputs, inputs, space...] to [groups * inputs, outputs, space...].
Instruction* TransposeEachGroup(Builder& builder, Instruction* filter, const Forward& forward) {
  filter = builder.Op(Opcode::kTranspose, {filter}, {{attr::kDimensions, forward.roles().kernel}});
  const IntList sizes = filter->shape.dimensions();
  const IntSpan space = IntSpan(sizes).subspan(2);
  const int64_t groups = forward.groups();
  filter = builder.Reshape(filter, Concat({groups, sizes[0] / groups, sizes[1]}, space));
  IntList order = Sequence(filter->shape.rank());
  std::swap(order[1], order[2]);
  filter = builder.Op(Opcode::kTranspose, {filter}, {{attr::kDimensions, order}});
  return builder.Reshape(filter, Concat({groups * sizes[1], sizes[0] / groups}, space));
}

Instruction* InputGradient(Builder& builder, Instruction* gradient, Instruction* filter,
                           const Forward& forward) {
  const ConvolutionRoles& roles = forward.roles();
  Window window = forward.attributes[attr::kWindow];
  for (size_t i = 0; i < window.size(); ++i) {
    WindowDimension& dimension = window[i];
    std::swap(dimension.stride, dimension.base_dilation);
    dimension.reversed = dimension.reversed == 0 ? 1 : 0;
    dimension.pad_low = Dilated(dimension.size, dimension.window_dilation) - 1 - dimension.pad_low;
    PadToFit(dimension, forward.output.dimension(roles.output[2 + i]),
             forward.input.dimension(roles.input[2 + i]));
  }
  IntList filter_roles = WithLeadingRolesSwapped(roles.kernel);
  if (forward.groups() > 1) {
    filter = TransposeEachGroup(builder, filter, forward);
    filter_roles = Sequence(filter->shape.rank());
  }
  Attributes attributes = forward.attributes;
  attributes.Set({attr::kWindow, window});
  attributes.Set(
      {attr::kDimLabels, {.input = roles.output, .kernel = filter_roles, .output = roles.input}});
  return builder.Op(Opcode::kConvolution, forward.input, {gradient, filter}, attributes);
}

Instruction* FilterGradient(Builder& builder, Instruction* input, Instruction* gradient,
                            const Forward& forward) {
  const ConvolutionRoles& roles = forward.roles();
  Window window = forward.attributes[attr::kWindow];
  IntList reversed;
  for (size_t i = 0; i < window.size(); ++i) {
    WindowDimension& dimension = window[i];
    if (dimension.reversed != 0) reversed.push_back(roles.kernel[2 + i]);
    dimension.reversed = 0;
    const int64_t taps =
        std::exchange(dimension.size, forward.output.dimension(roles.output[2 + i]));
    std::swap(dimension.stride, dimension.window_dilation);
    PadToFit(dimension, forward.input.dimension(roles.input[2 + i]), taps);
  }
  Attributes attributes = forward.attributes;
  attributes.Erase(attr::kFeatureGroupCount.name);
  if (forward.groups() > 1) attributes.Set({attr::kBatchGroupCount, forward.groups()});
  attributes.Set({attr::kWindow, window});
  attributes.Set({attr::kDimLabels,
                  {.input = WithLeadingRolesSwapped(roles.input),
                   .kernel = WithLeadingRolesSwapped(roles.output),
                   .output = WithLeadingRolesSwapped(roles.kernel)}});
  Instruction* sums =
      builder.Op(Opcode::kConvolution, forward.filter, {input, gradient}, attributes);
  if (reversed.empty()) return sums;
  return builder.Op(Opcode::kReverse, {sums}, {{attr::kDimensions, reversed}});
}

struct Epilogue {
  double scale = 1;
  double side_scale = 0;
  std::string activation;
  double leak = 0;
};

std::optional<Epilogue> ReadEpilogue(const Instruction& call) {
  Reader config(backend_config::WithoutScheduling(call));
  Reader fields = config.Message("cudnn_conv_backend_config");
  Epilogue epilogue{.scale = fields.Real("conv_result_scale"),
                    .side_scale = fields.Real("side_input_scale"),
                    .activation = fields.Word("activation_mode", "kNone"),
                    .leak = fields.Real("leakyrelu_alpha")};
  fields.Ignore({"algorithm"});
  return fields.is_understood() && config.is_understood() ? std::optional(epilogue) : std::nullopt;
}

// Null for an unknown one.
Instruction* Activate(Builder& b, const Epilogue& epilogue, Instruction* x) {
  using enum Opcode;
  const std::string& activation = epilogue.activation;
  if (activation == "kNone") return x;
  Instruction* zero = Splat(b, *x, 0);
  if (activation == "kRelu") return b.Op(kMaximum, {x, zero});
  if (activation == "kRelu6") return b.Op(kClamp, {zero, x, Splat(b, *x, 6)});
  Instruction* is_positive = b.Compare(Direction::kGt, x, zero);
  if (activation == "kElu") return b.Op(kSelect, {is_positive, x, b.Op(kExpm1, {x})});
  if (activation == "kLeakyRelu")
    return b.Op(kSelect, {is_positive, x, Scaled(b, x, epilogue.leak)});
  return nullptr;
}

// activation(scale * convolution + side_scale * side + bias), with the bias along the features.
Instruction* ForwardWithEpilogue(Builder& builder, const Instruction& call, const Forward& forward,
                                 const Epilogue& epilogue) {
  const ElementType result = forward.output.type();
  const bool is_integer = IsInteger(forward.input.type());
  const bool is_bare = call.operand_count() == 2 && epilogue.scale == 1;
  ElementType type = is_bare ? result : AccumulatorType(result);
  if (is_integer && (!IsInteger(result) || result == ElementType::kS8)) type = ElementType::kS32;
  Instruction* value = builder.Op(Opcode::kConvolution, forward.output.WithType(type),
                                  {call.operand(0), call.operand(1)}, forward.attributes);
  if (is_integer && !is_bare) {
    type = ElementType::kF32;
    value = builder.Convert(value, type);
  }
  value = Scaled(builder, value, epilogue.scale);
  if (call.operand_count() > 3) {
    Instruction* side =
        Scaled(builder, builder.Convert(call.operand(3), type), epilogue.side_scale);
    value = builder.Op(Opcode::kAdd, {value, side});
  }
  if (call.operand_count() > 2) {
    Instruction* bias = builder.Broadcast(builder.Convert(call.operand(2), type), value->shape,
                                          {forward.roles().output[1]});
    value = builder.Op(Opcode::kAdd, {value, bias});
  }
  if (!builder.status().ok()) return nullptr;
  value = Activate(builder, epilogue, value);
  if (!value) return nullptr;
  // cuDNN saturates.
  if (result == ElementType::kS8) {
    value = builder.Op(Opcode::kClamp,
                       {Splat(builder, *value, INT8_MIN), value, Splat(builder, *value, INT8_MAX)});
  }
  return builder.Convert(value, result);
}

}  // namespace

InstructionList DefineConvolution(const Instruction& call, Builder& builder) {
  const std::optional<Attributes> attributes = ForwardAttributes(call);
  const std::optional<Epilogue> epilogue = ReadEpilogue(call);
  if (!attributes || !epilogue || !HasPlainShapes(call) || call.shape.leaf_count() == 0) return {};
  if (!absl::c_all_of(OperandShapes(call), std::mem_fn(&Shape::is_array))) return {};
  const std::string target = CustomCallTarget(call);
  const bool has_bias = absl::StrContains(target, "Bias");
  if (has_bias ? call.operand_count() < 3 || call.operand_count() > 4 : call.operand_count() != 2)
    return {};
  if (!has_bias && epilogue->activation != "kNone") return {};

  Forward forward{.attributes = *attributes,
                  .input = call.operand_shape(0),
                  .filter = call.operand_shape(1),
                  .output = call.shape.leaf(0)};
  const bool is_of_input = absl::EndsWith(target, "BackwardInput");
  const bool is_of_filter = absl::EndsWith(target, "BackwardFilter");
  if (is_of_input) std::swap(forward.input, forward.output);
  if (is_of_filter) std::swap(forward.filter, forward.output);
  if (!forward.IsWellFormed()) return {};
  if (is_of_input || is_of_filter) {
    const auto gradient = is_of_input ? InputGradient : FilterGradient;
    Instruction* sums = gradient(builder, call.operand(0), call.operand(1), forward);
    return {Scaled(builder, sums, epilogue->scale)};
  }
  Instruction* value = ForwardWithEpilogue(builder, call, forward, *epilogue);
  return value ? InstructionList{value} : InstructionList();
}

}  // namespace hlov
