#include "hlov/fuzz/generate/block.h"

#include "hlov/oracles/compare/inputs.h"

namespace hlov::generator {
namespace {

IntList Weights(Random& random, int count) {
  IntList weights;
  for (int i = 0; i < count; ++i) weights.push_back(random.Choose({0, 1, 1, 2, 6}));
  ++weights[0];
  return weights;
}

}  // namespace

Style::Style(Random& random, bool portable)
    : portable(portable),
      odd_layouts(random.Choose({1000, 1, 1, 3, 10})),
      effects(random.OneIn(4)),
      control_edges(random.OneIn(4)),
      whole_numbers(random.OneIn(8)),
      max_elements(random.OneIn(60) ? 3000 : 96),
      array_weights(Weights(random, ArrayOpKinds())),
      control_weights(Weights(random, ControlOpKinds())) {
  using enum ElementType;
  // Integers hide nothing in rounding, and let the fast code be compared exactly.
  const bool exact = random.OneIn(2) || portable;
  if (portable) effects = control_edges = false;
  for (int64_t i = random.Between(1, 3); i > 0; --i) {
    types.push_back(
        exact || random.OneIn(4)
            ? random.Choose({kS32, kS32, kS32, kS32, kU32, kS8, kU8, kS16, kU16, kS64, kU64, kPred})
            : random.Choose({kF32, kF32, kF32, kF32, kF64, kF64, kF16, kBF16, kC64, kC128}));
  }
  if (!portable && random.OneIn(8)) {
    types[0] = exact ? random.Choose({kS4, kU4})
                     : random.Choose({kF8E4M3FN, kF8E5M2, kF4E2M1FN, kF8E3M4, kF8E4M3, kF8E4M3FNUZ,
                                      kF8E4M3B11FNUZ, kF8E5M2FNUZ, kF8E8M0FNU});
  }
  if (portable) absl::c_replace(types, kPred, kS32);
  if (whole_numbers) types = {kF32};
  for (int i = 0; i < 3; ++i)
    sizes.push_back(random.Choose({2, 1, 2, 3, 3, 4, 4, 5, 6, 8, 9, 16, 17, 33, 64}));
  if (max_elements > 1000) sizes = {random.Between(20, 54), random.Between(20, 150)};
  if (random.OneIn(16)) sizes.push_back(0);
  while (shapes.size() < 3) {
    IntList shape;
    for (int64_t rank = random.Choose({0, 1, 1, 2, 2, 2, 3, 3, 4}); rank > 0; --rank)
      shape.push_back(random.Choose(sizes));
    if (Product(shape) <= max_elements) shapes.push_back(shape);
  }
}

int64_t ChooseWeighted(Random& random, IntSpan weights) {
  int64_t left = random.Below(absl::c_accumulate(weights, int64_t{0}));
  int64_t position = 0;
  while ((left -= weights[position]) >= 0) ++position;
  return position;
}

Block::Block(Module& module, absl::string_view name, Random& random, const Style& style, int depth)
    : Builder(*module.AddComputation(name)), random(random), style(style), depth(depth) {}

std::optional<ElementType> Block::TypeFor(Opcode opcode) const {
  std::vector<ElementType> accepted;
  absl::c_copy_if(style.types, std::back_inserter(accepted),
                  [&](ElementType type) { return Accepts(opcode, type); });
  return accepted.empty() ? std::nullopt : std::optional(random.Choose(accepted));
}

Shape Block::AnyShape() const {
  const ElementType type = AnyType();
  return LaidOut(Shape::Array(type, random.Choose(style.shapes)));
}

Shape Block::LaidOut(const Shape& shape) const {
  return shape.MapLeaves([&](const Shape& leaf, int) {
    IntList layout = Shape::RowMajor(leaf.rank());
    if (leaf.rank() > 1 && !style.portable && random.OneIn(style.odd_layouts))
      random.Shuffle(layout);
    return leaf.WithLayout(layout);
  });
}

Instruction* Block::AnyConstant(const Shape& shape, ValueRange range) {
  // One choice stands for all the elements, which keeps a fuzzer's bytes for the structure.
  Random elements(random.Below(1 << 16));
  return Offer(Constant(
      RandomLiteral(shape, style.whole_numbers ? ValueRange::kExactSums : range, elements)));
}

Instruction* Block::Offer(Instruction* value) {
  if (value->shape.is_token()) token = value;
  if (value->shape.is_array() && value->shape.element_count() <= 4 * style.max_elements &&
      !absl::c_linear_search(arrays_, value)) {
    arrays_.push_back(value);
    unused_.push_back(value);
  }
  for (int64_t i = 0; i < value->shape.tuple_size(); ++i)
    Offer(Op(Opcode::kGetTupleElement, {value}, {{attr::kIndex, i}}));
  return value;
}

Instruction* Block::Keep(Instruction* op) {
  if (op == computation().instructions().back() && !op->Is(Opcode::kGetTupleElement) &&
      !op->Is(Opcode::kParameter))
    op->shape = LaidOut(op->shape);
  return Offer(op);
}

Instruction* Block::Use(Instruction* array) {
  std::erase(unused_, array);
  return array;
}

Instruction* Block::AnyArray() {
  if (arrays_.empty()) AnyConstant(AnyShape(), ValueRange::kModerate);
  return Use(random.Choose(unused_.empty() || random.OneIn(3) ? arrays_ : unused_));
}

Instruction* Block::Array(const Shape& shape) {
  for (const std::vector<Instruction*>* pool : {&unused_, &arrays_}) {
    std::vector<Instruction*> fitting;
    absl::c_copy_if(*pool, std::back_inserter(fitting),
                    [&](const Instruction* each) { return each->shape.Compatible(shape); });
    if (!fitting.empty() && !random.OneIn(5)) return Use(random.Choose(fitting));
  }
  if (!random.OneIn(4)) return Adapt(AnyArray(), shape);
  if (shape.element_count() <= 32 && random.OneIn(2))
    return AnyConstant(LaidOut(shape), ValueRange::kWithExtremes);
  Instruction* scalar = Scalar(shape.type(), random.Choose<double>({0, 0, 1, 1, -1, 2, 3}));
  return shape.rank() == 0 ? scalar : Broadcast(scalar, LaidOut(shape));
}

Instruction* Block::Value(const Shape& shape) {
  if (shape.is_array()) return Array(shape);
  if (shape.is_token()) return token ? token : token = Op(Opcode::kAfterAll, {});
  InstructionList elements;
  for (const Shape& element : shape.elements()) elements.push_back(Value(element));
  return Tuple(std::move(elements));
}

Instruction* Block::StartIndex(int64_t limit) {
  using enum ElementType;
  const ElementType type = random.Choose({kS32, kS32, kS32, kS32, kS64, kU8, kU8, kU32, kS8});
  if (random.OneIn(3))
    return Constant(Literal::OfInt(
        type, random.OneIn(3) ? random.Choose({-1, 200, 1000}) : random.Below(limit + 1)));
  return random.OneIn(4) ? Array(Shape::Scalar(type)) : Convert(Array(Shape::Scalar(kS32)), type);
}

Instruction* Block::Adapt(Instruction* array, const Shape& shape) {
  const int64_t have = array->shape.element_count();
  const int64_t want = shape.element_count();
  if (have == 0) array = Scalar(shape.type(), 1);
  if (array->shape.dimensions() != shape.dimensions() && have != want) {
    if (have <= 1 || (have < want && random.OneIn(2))) {
      // Repeats a part of it along one dimension.
      const int64_t kept = shape.rank() == 0 ? -1 : random.Below(shape.rank());
      const bool row =
          shape.rank() > 1 && shape.dimension(kept) > 0 && shape.dimension(kept) <= have;
      Instruction* part = Adapt(
          array,
          Shape::Array(array->shape.type(), row ? IntList{shape.dimension(kept)} : IntList{}));
      array = kept < 0 ? part : Broadcast(part, LaidOut(shape), row ? IntList{kept} : IntList{});
    } else if (have > want) {
      array = Slice(Reshape(array, {have}), {random.Between(0, have - want)}, {want});
    } else {
      const int64_t low = random.Between(0, want - have);
      Instruction* flat = Reshape(array, {have});
      array = Op(Opcode::kPad, {flat, Scalar(flat->shape.type(), 1)},
                 {{attr::kPadding, {{low, want - have - low, 0}}}});
    }
  } else if (have == 0 && want == 0) {
    array = Broadcast(array, shape);
  }
  return Convert(Reshape(array, shape.dimensions()), shape.type());
}

Instruction* Block::Absorb(Instruction* array) {
  Use(array);
  for (Instruction* unused : TakeUnused(3)) {
    array = Op(IsPred(array->shape.type()) ? Opcode::kXor
                                           : random.Choose({Opcode::kAdd, Opcode::kSubtract}),
               {array, Adapt(unused, array->shape)});
  }
  return array;
}

InstructionList Block::TakeUnused(size_t at_most) {
  InstructionList taken;
  for (; !unused_.empty() && taken.size() < at_most; unused_.pop_back())
    taken.push_back(unused_.back());
  return taken;
}

Computation* Block::Finish(Instruction* root) {
  HLOV_CHECK(status().ok());
  computation().set_root(root);
  const std::vector<Instruction*>& ops = computation().instructions();
  for (int64_t edges = style.control_edges ? random.Below(3) : 0; edges > 0; --edges) {
    Instruction* later = random.Choose(ops);
    if (later->index > 0 && !later->Is(Opcode::kParameter) && later->control_predecessors.empty()) {
      later->control_predecessors.push_back(ops[random.Below(later->index)]);
    }
  }
  return &computation();
}

}  // namespace hlov::generator
