// The three batch norms. All compute in the accumulator type of their first operand, and round once
// at the end.
#include "hlov/passes/expand/expansions.h"
#include "hlov/passes/expand/expression.h"

namespace hlov {
namespace {

std::vector<Expression> WidenedOperands(const Instruction& op) {
  const ElementType type = AccumulatorType(op.operand_shape(0).type());
  std::vector<Expression> operands;
  for (Instruction* operand : op.operands) operands.push_back(Expression(operand).To(type));
  return operands;
}

// Moves between arrays shaped like the input, and vectors with one element for each feature.
class Features {
 public:
  Features(const Instruction& op, const Expression& input)
      : input_(input),
        feature_dimension_(op[attr::kFeatureIndex]),
        other_dimensions_(OtherDimensions(input.shape().rank(), {feature_dimension_})),
        count_(input.Constant(
            static_cast<double>(Product(Pick(input.shape().dimensions(), other_dimensions_))))),
        epsilon_(op[attr::kEpsilon]) {}

  // How many elements each feature has.
  const Expression& count() const { return count_; }

  Expression Broadcast(const Expression& by_feature) const {
    return by_feature.Broadcast(input_.shape().dimensions(), {feature_dimension_});
  }

  Expression Sum(const Expression& terms) const {
    Builder reducer(*input_.op()->parent->module().AddComputation("sum"));
    const Shape scalar = Shape::Scalar(input_.shape().type());
    Instruction* lhs = reducer.Parameter(scalar);
    Instruction* rhs = reducer.Parameter(scalar);
    reducer.computation().set_root(reducer.Op(Opcode::kAdd, {lhs, rhs}));
    const Expression zero = input_.Constant(0);
    return Expression(input_.builder().Op(Opcode::kReduce, {terms.op(), zero.op()},
                                          {{attr::kDimensions, other_dimensions_}},
                                          {&reducer.computation()}));
  }

  Expression Deviation(const Expression& variance) const {
    return (variance + input_.Constant(epsilon_)).Apply(Opcode::kSqrt);
  }

 private:
  Expression input_;
  int64_t feature_dimension_;
  IntList other_dimensions_;
  Expression count_;
  float epsilon_;
};

// centered / sqrt(variance + epsilon) * scale + offset
Expression Normalize(const Features& features, const Expression& centered,
                     const Expression& variance, const Expression& scale,
                     const Expression& offset) {
  const Expression normalized = centered / features.Broadcast(features.Deviation(variance));
  const Expression scaled = normalized * features.Broadcast(scale);
  return scaled + features.Broadcast(offset);
}

Instruction* AssembleResult(const Instruction& op, Builder& builder,
                            absl::Span<const Expression> results) {
  InstructionList leaves;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    leaves.push_back(results[leaf].To(op.shape.leaf(leaf).type()).op());
  }
  return builder.Assemble(op.shape, leaves);
}

}  // namespace

Instruction* ExpandBatchNormInference(const Instruction& op, Builder& builder) {
  const std::vector<Expression> operands = WidenedOperands(op);
  const Expression& input = operands[0];
  const Expression& scale = operands[1];
  const Expression& offset = operands[2];
  const Expression& mean = operands[3];
  const Expression& variance = operands[4];
  const Features features(op, input);
  const Expression centered = input - features.Broadcast(mean);
  return AssembleResult(op, builder, {Normalize(features, centered, variance, scale, offset)});
}

Instruction* ExpandBatchNormTraining(const Instruction& op, Builder& builder) {
  const std::vector<Expression> operands = WidenedOperands(op);
  const Expression& input = operands[0];
  const Expression& scale = operands[1];
  const Expression& offset = operands[2];
  const Features features(op, input);
  const Expression mean = features.Sum(input) / features.count();
  const Expression centered = input - features.Broadcast(mean);
  const Expression variance = features.Sum(centered * centered) / features.count();
  const Expression output = Normalize(features, centered, variance, scale, offset);
  return AssembleResult(op, builder, {output, mean, variance});
}

Instruction* ExpandBatchNormGrad(const Instruction& op, Builder& builder) {
  const std::vector<Expression> operands = WidenedOperands(op);
  const Expression& input = operands[0];
  const Expression& scale = operands[1];
  const Expression& mean = operands[2];
  const Expression& variance = operands[3];
  const Expression& output_grad = operands[4];
  const Features features(op, input);
  const Expression centered = input - features.Broadcast(mean);
  const Expression deviation = features.Deviation(variance);
  const Expression normalized = centered / features.Broadcast(deviation);

  const Expression scale_grad = features.Sum(output_grad * normalized);
  const Expression offset_grad = features.Sum(output_grad);
  // The input reaches the output directly, through the mean and through the variance.
  const Expression through_mean = features.Broadcast(offset_grad / features.count());
  const Expression centered_grad = output_grad - through_mean;
  const Expression through_variance =
      normalized * features.Broadcast(scale_grad / features.count());
  const Expression unscaled_grad = centered_grad - through_variance;
  const Expression input_grad = features.Broadcast(scale / deviation) * unscaled_grad;
  return AssembleResult(op, builder, {input_grad, scale_grad, offset_grad});
}

}  // namespace hlov
