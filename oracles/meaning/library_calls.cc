#include "hlov/oracles/meaning/library_calls.h"

#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/meaning/replacement.h"

namespace hlov {
namespace {

std::string Quoted(absl::string_view target) { return absl::StrCat("\"", target, "\""); }

InstructionList DefineIdentity(const Instruction& call, Builder& /*builder*/) {
  if (call.operand_count() != 1) return {};
  return {call.operand(0)};
}

// XLA's kernel for the GPU, as the call that it came from.
InstructionList DefineTopK(const Instruction& call, Builder& builder) {
  const auto is_row_major = [](const Shape& shape) {
    return absl::c_equal(shape.leaves(), shape.WithRowMajorLayouts().leaves(), SameElementOrder);
  };
  if (!is_row_major(call.shape) || !is_row_major(Shape::Tuple(OperandShapes(call)))) return {};
  Instruction* top = builder.Op(Opcode::kCustomCall, call.shape, call.operands,
                                {{attr::kCustomCallTarget, Quoted("TopK")}}, call.callees);
  top->callee_attribute = call.callee_attribute;
  return IsTopKCall(*top) ? InstructionList{top} : InstructionList();
}

// The operands are a padded array and its sizes.
InstructionList DefineSliceToDynamic(const Instruction& call, Builder& builder) {
  if (call.operand_count() != 1 + call.shape.rank() || !call.shape.is_array()) return {};
  Instruction* array = call.operand(0);
  for (const auto& [leaf, dimension] : DynamicDimensionsOf(call.shape)) {
    array = builder.Op(Opcode::kSetDimensionSize, call.shape, {array, call.operand(1 + dimension)},
                       {{attr::kDimensions, {dimension}}});
  }
  return {array};
}

// The reverse. The padding may be anything, so it is nothing that a program would hope for.
InstructionList DefinePadToStatic(const Instruction& call, Builder& builder) {
  constexpr double kPadding = 3;
  if (call.operand_count() != 1 || !call.operand_shape(0).is_array()) return {};
  Instruction* array = call.operand(0);
  const Shape padded = array->shape.WithoutExtras();
  InstructionList operands = {builder.Broadcast(builder.Scalar(padded.type(), kPadding), padded),
                              array};
  operands.resize(2 + padded.rank(), builder.Scalar(ElementType::kS32, 0));
  InstructionList results = {builder.Op(Opcode::kDynamicUpdateSlice, operands)};
  for (int64_t i = 0; i < padded.rank(); ++i)
    results.push_back(builder.Op(Opcode::kGetDimensionSize, {array}, {{attr::kDimensions, {i}}}));
  return {builder.Tuple(results)};
}

struct Definition {
  absl::string_view target;
  InstructionList (*define)(const Instruction& call, Builder& builder);
  // The call gives a tuple that may end in scratch memory.
  bool has_workspace = false;
};

constexpr Definition kDefinitions[] = {
    {"__cublas$gemm", DefineMatmul, true},
    {"__cublas$lt$matmul", DefineMatmul, true},
    {"__cublas$lt$matmul$f8", DefineMatmul, true},
    {"__cublas$triangularSolve", DefineTriangularSolve, true},
    {"__cudnn$convBackwardFilter", DefineConvolution, true},
    {"__cudnn$convBackwardInput", DefineConvolution, true},
    {"__cudnn$convBiasActivationForward", DefineConvolution, true},
    {"__cudnn$convForward", DefineConvolution, true},
    {"__gpu$TopK", DefineTopK},
    {"PadToStatic", DefinePadToStatic},
    {"SliceToDynamic", DefineSliceToDynamic},
    {"annotate_device_placement", DefineIdentity},
    {"LayoutConstraint", DefineIdentity},
    {"MoveToDevice", DefineIdentity},
    {"MoveToHost", DefineIdentity},
};

const Definition* FindDefinition(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall)) return nullptr;
  const std::string target = CustomCallTarget(op);
  const Definition* found =
      absl::c_find_if(kDefinitions, [&](const Definition& each) { return each.target == target; });
  return found == std::end(kDefinitions) ? nullptr : found;
}

// True unless each user takes some other element.
bool MayBeRead(const Instruction& tuple, int64_t element, const InstructionList& users) {
  if (&tuple == tuple.parent->root()) return true;
  return absl::c_any_of(users, [&](const Instruction* user) {
    return !user->Is(Opcode::kGetTupleElement) || (*user)[attr::kIndex] == element;
  });
}

// A workspace has no defined value. One that is read is a call that nothing can run.
Instruction* WithWorkspace(const Instruction& call, const InstructionList& users,
                           InstructionList results, Builder& builder) {
  if (!call.shape.is_tuple()) return results.size() == 1 ? results[0] : nullptr;
  const int64_t element = std::ssize(results);
  if (element + 1 == call.shape.tuple_size() && call.shape.element(element).is_array()) {
    const Shape& workspace = call.shape.element(element);
    if (workspace.byte_size() > 0 && MayBeRead(call, element, users)) {
      results.push_back(builder.Op(Opcode::kCustomCall, workspace, {},
                                   {{attr::kCustomCallTarget, Quoted("hlov.workspace")}}));
    } else {
      // It is unread or empty, so an empty array does as well and costs no run anything.
      results.push_back(builder.Constant(Literal(Shape::Array(workspace.type(), {0}))));
    }
  }
  return builder.Tuple(results);
}

}  // namespace

bool HasDefinition(const Instruction& op) { return FindDefinition(op) != nullptr; }

void ExpandDefinition(Instruction& call, const InstructionList& users) {
  const Definition& definition = *FindDefinition(call);
  Replacement replacement(call);
  const InstructionList results = definition.define(call, replacement);
  if (results.empty() || !definition.has_workspace) {
    replacement.Commit(results.empty() ? nullptr : results[0]);
    return;
  }
  Instruction* value = WithWorkspace(call, users, results, replacement);
  const Shape declared = call.shape;
  if (value && declared.tuple_size() == std::ssize(results) + 1) {
    std::vector<Shape> elements = declared.elements();
    elements.back() = value->shape.elements().back();
    call.shape = Shape::Tuple(std::move(elements));
  }
  if (!replacement.Commit(value)) call.shape = declared;
}

Instruction* Splat(Builder& builder, const Instruction& like, double value) {
  return builder.Broadcast(builder.Scalar(like.shape.type(), value), like.shape);
}

Instruction* Scaled(Builder& builder, Instruction* array, double factor) {
  if (factor == 1) return array;
  return builder.Op(Opcode::kMultiply, {array, Splat(builder, *array, factor)});
}

}  // namespace hlov
