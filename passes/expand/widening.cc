// Sums and products of narrow floats, as ops on f32 between conversions.
#include "hlov/passes/expand/expansions.h"

namespace hlov {
namespace {

// A smaller product is left to convert each element as it reads it, which saves two arrays of f32.
constexpr int64_t kMinElementsToWiden = 1024;

// A reducer that adds, for as many arrays as there are types.
Computation* AddSumReducer(Module& module, absl::Span<const ElementType> types) {
  Builder builder(*module.AddComputation("add_f32"));
  InstructionList lhs;
  InstructionList rhs;
  for (const ElementType type : types) lhs.push_back(builder.Parameter(Shape::Scalar(type)));
  for (const ElementType type : types) rhs.push_back(builder.Parameter(Shape::Scalar(type)));
  InstructionList sums;
  for (size_t i = 0; i < types.size(); ++i) {
    sums.push_back(builder.Op(Opcode::kAdd, {lhs[i], rhs[i]}));
  }
  builder.computation().set_root(sums.size() == 1 ? sums[0] : builder.Tuple(sums));
  return &builder.computation();
}

}  // namespace

Instruction* WidenProduct(const Instruction& op, Builder& builder) {
  const ElementType type = op.shape.type();
  if (AccumulatorType(type) != ElementType::kF32) return nullptr;
  const bool has_narrow_type = IsNarrowFloat(type) || IsNarrowFloat(op.operand_shape(0).type()) ||
                               IsNarrowFloat(op.operand_shape(1).type());
  if (!has_narrow_type || op.shape.element_count() < kMinElementsToWiden) return nullptr;

  InstructionList operands;
  for (Instruction* operand : op.operands) {
    operands.push_back(builder.Convert(operand, ElementType::kF32));
  }
  // An algorithm may name the narrow types, and none asks for more than all bits of f32. A GPU's
  // default keeps only those of a narrow operand.
  Attributes attributes = op.attributes;
  attributes.Erase(attr::kAlgorithm.name);
  const auto is_narrow = [](const Instruction* each) { return IsNarrowFloat(each->shape.type()); };
  const std::string& algorithm = op[attr::kAlgorithm];
  if (!algorithm.empty() && algorithm != "unset" && !absl::c_all_of(op.operands, is_narrow))
    attributes.Set({"operand_precision", std::string("{highest,highest}")});
  Instruction* product =
      builder.Op(op.opcode, op.shape.WithType(ElementType::kF32), operands, attributes);
  return builder.Convert(product, type);
}

Instruction* WidenSum(const Instruction& op, Builder& builder) {
  const Shape wide_shape = op.shape.MapLeaves([](const Shape& leaf, int /*number*/) {
    return leaf.WithType(AccumulatorType(leaf.type()));
  });
  std::vector<ElementType> wide_types;
  for (const Shape& leaf : wide_shape.leaves()) wide_types.push_back(leaf.type());
  Computation* reducer = AddSumReducer(op.parent->module(), wide_types);

  InstructionList operands;
  for (Instruction* operand : op.operands) {
    operands.push_back(builder.Convert(operand, AccumulatorType(operand->shape.type())));
  }
  Instruction* sum = builder.Op(op.opcode, wide_shape, operands, op.attributes, {reducer});
  InstructionList results;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    results.push_back(builder.Convert(builder.Leaf(sum, leaf), op.shape.leaf(leaf).type()));
  }
  return builder.Assemble(op.shape, results);
}

}  // namespace hlov
