#include "hlov/oracles/sparse.h"

#include "hlov/oracles/elementwise.h"
#include "hlov/oracles/index_maps.h"
#include "hlov/oracles/sharing.h"

namespace hlov {
namespace {

// The finalizer of SplitMix64.
uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

class OutputElement {
 public:
  explicit OutputElement(uint64_t seed) : seed_(seed) {}

  // `callers` are the calls and fusions that lead to the position, outermost first.
  std::optional<Literal> At(Position position, IntSpan index,
                            absl::Span<const Instruction* const> callers) {
    const Instruction& op = *position.instruction;
    if (--budget_ < 0 || !op.shape.is_plain()) return std::nullopt;
    if (op.has_value())
      return op.literals[position.leaf].Element(
          RowMajorOffset(index, position.shape().dimensions()));
    if (op.Is(Opcode::kParameter)) {
      if (!callers.empty()) {
        return At({callers.back()->operand(op.parameter_number), position.leaf}, index,
                  callers.first(callers.size() - 1));
      }
      int argument = position.leaf;
      for (int64_t i = 0; i < op.parameter_number; ++i)
        argument += op.parent->parameter(i)->shape.leaf_count();
      return SeededElement(position.shape().type(), seed_ + argument, index);
    }
    if (op.Is(Opcode::kCall) || op.Is(Opcode::kFusion)) {
      std::vector<const Instruction*> inner(callers.begin(), callers.end());
      inner.push_back(&op);
      return At({op.callee()->root(), position.leaf}, index, inner);
    }
    if (op.Is(Opcode::kCopy)) return At({op.operand(0), position.leaf}, index, callers);
    if (IsElementByElement(op)) {
      return EvaluateAt(op, index, [&](int operand, IntSpan at) {
        return At({op.operand(operand), 0}, at, callers);
      });
    }
    const std::vector<Position> forwarded =
        op.Is(Opcode::kBitcast) ? std::vector<Position>{} : ForwardedLeaves(op);
    return position.leaf < std::ssize(forwarded) ? At(forwarded[position.leaf], index, callers)
                                                 : std::nullopt;
  }

 private:
  uint64_t seed_;
  // Also bounds the recursion.
  int budget_ = 2000;
};

}  // namespace

bool IsElementByElement(const Instruction& op) {
  if (op.Is(Opcode::kBitcast) || op.Is(Opcode::kBitcastConvert))
    return BitWidth(op.shape.type()) == BitWidth(op.operand_shape(0).type());
  return IsElementwise(op.opcode) || op.Is(Opcode::kIota) ||
         (Family(op.opcode) == OpFamily::kMovement && !op.Is(Opcode::kGather));
}

std::optional<Literal> EvaluateAt(const Instruction& op, IntSpan index, ElementSource source) {
  const Shape scalar = Shape::Scalar(op.shape.type());
  if (op.Is(Opcode::kIota))
    return Converted(Literal::OfInt(ElementType::kS64, index[op[attr::kIotaDimension]]),
                     scalar.type());
  if (op.Is(Opcode::kBitcast) || op.Is(Opcode::kBitcastConvert)) {
    const std::optional<Literal> bits =
        op.Is(Opcode::kBitcast)
            ? source(0, IndexAtByte(op.operand_shape(0), ByteOffset(op.shape, index)))
            : source(0, index);
    return bits ? std::optional(bits->Reinterpreted(scalar)) : std::nullopt;
  }
  // A movement needs the values of its start indices only.
  const int first = IsElementwise(op.opcode)             ? 0
                    : op.Is(Opcode::kDynamicSlice)       ? 1
                    : op.Is(Opcode::kDynamicUpdateSlice) ? 2
                                                         : op.operand_count();
  Leaves scalars(first < op.operand_count() ? first : 0);
  for (int i = first; i < op.operand_count(); ++i) {
    std::optional<Literal> element = source(i, index.first(op.operand_shape(i).rank()));
    if (!element) return std::nullopt;
    scalars.push_back(*std::move(element));
  }
  if (IsElementwise(op.opcode)) return EvaluateOneElement(op, scalars);
  const OperandElement from = SourceOf(op, scalars, index);
  return source(from.operand, from.index);
}

Literal SeededElement(ElementType type, uint64_t seed, IntSpan index) {
  uint64_t bits = Mix(seed);
  for (const int64_t coordinate : index) bits = Mix(bits + coordinate);
  Literal element(Shape::Scalar(type));
  const auto real = [](uint64_t from) { return static_cast<double>(from >> 11) * 0x1p-51 - 1; };
  if (IsInexact(type)) {
    element.SetComplex(0, {real(bits), real(Mix(bits))});
  } else {
    // Half of the integers are small, so that comparisons and indices go both ways.
    element.SetInt(0, static_cast<int64_t>(IsPred(type)    ? bits % 2
                                           : bits % 2 == 0 ? bits >> 61
                                                           : Mix(bits)));
  }
  return element;
}

std::optional<Literal> EvaluateOutputElement(const Module& module, int leaf, IntSpan index,
                                             uint64_t seed) {
  return OutputElement(seed).At({module.entry()->root(), leaf}, index, {});
}

}  // namespace hlov
