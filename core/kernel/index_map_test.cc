#include "hlov/core/kernel/index_map.h"

#include "hlov/core/base/random.h"
#include "hlov/core/ir/builder.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr ElementType kS32 = ElementType::kS32;

// The map from `op` to an operand. It may refer to x, of s32[4,10], and to the scalar k.
std::string MapText(absl::string_view op, int operand = 0) {
  const Module module = Parse(absl::StrCat(
      Combiner("sum", "s32", "add"),
      "ENTRY main { x = s32[4,10] parameter(0) k = s32[] parameter(1) ROOT r = ", op, "}"));
  const std::optional<IndexMap> map = OperandIndexMap(*module.entry()->root(), operand);
  return map ? map->ToString() : "none";
}

TEST(IndexMapTest, DescribesEachOp) {
  EXPECT_EQ(MapText("negate(x)"), "(i0, i1) -> (i0, i1)");
  EXPECT_EQ(MapText("s32[4,2,10] broadcast(x), dimensions={0,2}"), "(i0, i1, i2) -> (i0, i2)");
  EXPECT_EQ(MapText("reverse(x), dimensions={1}"), "(i0, i1) -> (i0, -i1 + 9)");
  EXPECT_EQ(MapText("concatenate(x, x), dimensions={0}", 1), "(i0, i1) -> (i0 - 4 if inside, i1)");
  EXPECT_EQ(MapText("pad(x, k), padding=0_0x2_0_1"),
            "(i0, i1) -> (i0 if inside, (i1 - 2) / 2 if inside)");
  EXPECT_EQ(MapText("dynamic-slice(x, k, k), dynamic_slice_sizes={4,3}"),
            "(i0, i1) -> (i0, i1 + clamp(0, k, 7))");
  EXPECT_EQ(MapText("dynamic-update-slice(x, s32[1,10] parameter(2), k, k)", 1),
            "(i0, i1) -> (i0 - clamp(0, k, 3) if inside, i1 if inside)");
  EXPECT_EQ(MapText("reduce(x, k), dimensions={0}, to_apply=sum"), "(i0) -> (all, i0)");
  EXPECT_EQ(MapText("s32[8,5]{0,1} reshape(x)"), "[8,5]{1,0} -> [4,10]{1,0}");
  EXPECT_EQ(MapText("s32[8,5]{0,1} bitcast(x)"), "[8,5]{0,1} -> [4,10]{1,0}");
}

TEST(IndexMapTest, HasNoMapForWhatItCannotSay) {
  EXPECT_EQ(MapText("pad(x, k), padding=0_0x1_1", 1), "none");
  EXPECT_EQ(MapText("clamp(k, x, k)"), "none");
  EXPECT_EQ(MapText("s8[160] bitcast(x)"), "none");
  EXPECT_EQ(MapText("s8[4,10,4] bitcast-convert(x)"), "none");
  EXPECT_EQ(MapText("dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}"), "none");
}

std::optional<IndexMap> Composed(const Module& module, absl::string_view name) {
  const Instruction& consumer = Named(module, name);
  return Compose(*OperandIndexMap(consumer, 0), *OperandIndexMap(*consumer.operand(0), 0));
}

TEST(IndexMapTest, Composes) {
  const Module module = Parse(R"(main {
    x = f32[4,10] parameter(0)
    s = slice(x), slice={[0:4], [1:10:3]}
    t = transpose(s), dimensions={1,0}
    back = transpose(t), dimensions={1,0}
    flat = f32[12] reshape(back)
    ROOT again = f32[4,3] reshape(flat)
  })");
  EXPECT_EQ(Composed(module, "t").value().ToString(), "(i0, i1) -> (i1, 3*i0 + 1)");
  EXPECT_FALSE(Composed(module, "t").value().IsIdentity());
  EXPECT_TRUE(Composed(module, "back").value().IsIdentity());
  EXPECT_FALSE(Composed(module, "flat").has_value());
  EXPECT_TRUE(Composed(module, "again").value().IsIdentity());
}

TEST(IndexMapTest, DoesNotComposeStridesThatOverflow) {
  const IndexMap one_element{.result_sizes = {1},
                             .operand_sizes = {1},
                             .form = CoordinateMaps{{.source = 0, .scale = int64_t{1} << 40}}};
  EXPECT_FALSE(Compose(one_element, one_element).has_value());
}

TEST(IndexMapTest, CarriesStridesAcrossAReshape) {
  const Module module = Parse(R"(main {
    x = f32[2,6] parameter(0)
    split = f32[2,2,3] reshape(x)
    flat = f32[12] reshape(x)
    ROOT r = tuple(split, flat)
  })");
  const IndexMap split = *OperandIndexMap(Named(module, "split"), 0);
  const IndexMap flat = *OperandIndexMap(Named(module, "flat"), 0);
  EXPECT_EQ(ResultStrides(split, {1, 2}), (IntList{1, 6, 2}));
  EXPECT_EQ(OperandStrides(split, {1, 6, 2}), (IntList{1, 2}));
  EXPECT_EQ(ResultStrides(flat, {1, 2}), std::nullopt);
  EXPECT_EQ(ResultStrides(flat, {6, 1}), IntList{1});
}

IntList EvaluateReshape(const IndexMap& map, IntSpan index) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (const int64_t d : map.reshape()->result_order) {
    offset += index[d] * stride;
    stride *= map.result_sizes[d];
  }
  IntList mapped(map.operand_sizes.size());
  for (const int64_t d : map.reshape()->operand_order) {
    mapped[d] = offset % map.operand_sizes[d];
    offset /= map.operand_sizes[d];
  }
  return mapped;
}

// A map as its header defines it. Starts must be constants.
std::optional<IntList> Evaluate(const IndexMap& map, IntSpan index) {
  if (map.reshape()) return EvaluateReshape(map, index);
  IntList mapped;
  for (const CoordinateMap& coordinate : *map.coordinates()) {
    int64_t sum = coordinate.scale * index[*coordinate.source] + coordinate.offset;
    if (const std::optional<DynamicStart>& start = coordinate.start)
      sum += start->factor * std::clamp<int64_t>(start->value->literals[0].Int(0), 0, start->max);
    const int64_t quotient = sum / coordinate.divisor;
    const bool inside =
        sum % coordinate.divisor == 0 && sum >= 0 && quotient < map.operand_sizes[mapped.size()];
    if (!inside) {
      EXPECT_TRUE(coordinate.partial);
      return std::nullopt;
    }
    mapped.push_back(quotient);
  }
  return mapped;
}

// Adds random ops that move elements. No two elements of its constants are equal.
class RandomMoves {
 public:
  RandomMoves(Computation& computation, uint64_t seed) : builder_(computation), random_(seed) {}

  const absl::Status& status() const { return builder_.status(); }

  Instruction* Source() {
    IntList sizes(random_.Between(1, 3));
    for (int64_t& size : sizes) size = random_.Between(1, 4);
    return Numbered(sizes);
  }

  struct Move {
    Instruction* op;
    // The operand that `x` is.
    int operand = 0;
  };
  Move Of(Instruction* x) {
    const Shape& shape = x->shape;
    switch (random_.Below(10)) {
      case 0: return {Broadcast(x)};
      case 1: return {builder_.Op(Opcode::kTranspose, {x}, Dimensions(Permutation(shape.rank())))};
      case 2: return {builder_.Op(Opcode::kReverse, {x}, Dimensions({AnyDimension(shape)}))};
      case 3: return {builder_.Op(Opcode::kReshape, Regrouped(shape), {x})};
      case 4: return {builder_.Op(Opcode::kBitcast, Regrouped(shape), {x})};
      case 5: return {Slice(x)};
      case 6: return {Pad(x)};
      case 7: return {DynamicSlice(x)};
      case 8: return {.op = Concatenate(x), .operand = 1};
      default: return {.op = UpdateWith(x), .operand = 1};
    }
  }

 private:
  static Attributes Dimensions(const IntList& list) { return {{attr::kDimensions, list}}; }

  Instruction* Numbered(const IntList& sizes) {
    Literal value(Shape::Array(kS32, sizes));
    for (int64_t i = 0; i < value.size(); ++i) value.SetInt(i, next_number_++);
    return builder_.Constant(value);
  }
  int64_t AnyDimension(const Shape& shape) { return random_.Below(shape.rank()); }
  IntList Permutation(int64_t rank) {
    IntList permutation = Sequence(rank);
    random_.Shuffle(permutation);
    return permutation;
  }
  InstructionList WithStarts(InstructionList operands) {
    for (int64_t d = 0; d < operands[0]->shape.rank(); ++d)
      operands.push_back(builder_.Constant(Literal::OfInt(kS32, random_.Between(-1, 4))));
    return operands;
  }

  Shape Regrouped(const Shape& shape) {
    IntList sizes = {shape.element_count()};
    for (const int64_t factor : {2, 3, 2}) {
      if (sizes[0] % factor != 0 || random_.OneIn(3)) continue;
      sizes[0] /= factor;
      sizes.push_back(factor);
    }
    random_.Shuffle(sizes);
    return Shape::Array(kS32, sizes).WithLayout(Permutation(std::ssize(sizes)));
  }
  Instruction* Broadcast(Instruction* x) {
    IntList sizes = x->shape.dimensions();
    const int64_t added = random_.Between(0, x->shape.rank());
    sizes.insert(sizes.begin() + added, random_.Between(1, 3));
    return builder_.Broadcast(x, Shape::Array(kS32, sizes),
                              OtherDimensions(std::ssize(sizes), {added}));
  }
  Instruction* Slice(Instruction* x) {
    SliceBounds bounds;
    for (const int64_t size : x->shape.dimensions())
      bounds.push_back(
          {.start = random_.Below(size), .limit = size, .stride = random_.Between(1, 3)});
    return builder_.Op(Opcode::kSlice, {x}, {{attr::kSlice, bounds}});
  }
  Instruction* Pad(Instruction* x) {
    Padding padding;
    for (int64_t d = 0; d < x->shape.rank(); ++d)
      padding.push_back({.low = random_.Between(-1, 2), .high = 1, .interior = random_.Below(3)});
    return builder_.Op(Opcode::kPad, {x, Numbered({})}, {{attr::kPadding, padding}});
  }
  Instruction* DynamicSlice(Instruction* x) {
    IntList sizes = x->shape.dimensions();
    for (int64_t& size : sizes) size = random_.Between(1, size);
    return builder_.Op(Opcode::kDynamicSlice, WithStarts({x}), {{attr::kDynamicSliceSizes, sizes}});
  }
  Instruction* Concatenate(Instruction* x) {
    const int64_t joined = AnyDimension(x->shape);
    IntList sizes = x->shape.dimensions();
    sizes[joined] = random_.Below(3);
    return builder_.Op(Opcode::kConcatenate, {Numbered(sizes), x, Numbered(sizes)},
                       Dimensions({joined}));
  }
  Instruction* UpdateWith(Instruction* x) {
    IntList sizes = x->shape.dimensions();
    for (int64_t& size : sizes) size += random_.Below(3);
    return builder_.Op(Opcode::kDynamicUpdateSlice, WithStarts({Numbered(sizes), x}));
  }

  Builder builder_;
  Random random_;
  int64_t next_number_ = 0;
};

// The operand must hold the numbers below its size, in order, and no other array any of those.
void ExpectMapGives(const IndexMap& map, const Literal& operand, const Literal& result) {
  SCOPED_TRACE(map.ToString());
  ASSERT_EQ(map.operand_sizes, operand.shape().dimensions());
  ASSERT_EQ(map.result_sizes, result.shape().dimensions());
  ForEachIndex(map.result_sizes, [&](const IntList& index) {
    const int64_t found = result.Int(RowMajorOffset(index, map.result_sizes));
    const std::optional<IntList> mapped = Evaluate(map, index);
    if (mapped) {
      EXPECT_EQ(found, RowMajorOffset(*mapped, map.operand_sizes));
    } else {
      EXPECT_GE(found, operand.size());
    }
  });
}

TEST(IndexMapTest, MapsAndTheirCompositionsAgreeWithTheInterpreter) {
  constexpr int kSeeds = 1000;
  int compositions = 0;
  for (int seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    Module module;
    Computation& computation = *module.AddComputation("main");
    module.set_entry(&computation);
    RandomMoves moves(computation, seed);
    Instruction* source = moves.Source();
    const RandomMoves::Move producer = moves.Of(source);
    const RandomMoves::Move consumer = moves.Of(producer.op);
    ASSERT_THAT(moves.status(), IsOk());
    computation.set_root(consumer.op);
    SCOPED_TRACE(ModuleText(module));

    Evaluator evaluator({});
    const std::vector<Leaves> values = evaluator.EvaluateAll(computation, {});
    ASSERT_THAT(evaluator.status(), IsOk());
    const auto value_of = [&](const Instruction* op) { return values[op->index][0]; };

    const IndexMap inner = OperandIndexMap(*producer.op, producer.operand).value();
    ExpectMapGives(inner, value_of(source), value_of(producer.op));
    const IndexMap outer = OperandIndexMap(*consumer.op, consumer.operand).value();
    if (const std::optional<IndexMap> both = Compose(outer, inner)) {
      ExpectMapGives(*both, value_of(source), value_of(consumer.op));
      ++compositions;
    }
  }
  EXPECT_GT(compositions, kSeeds / 3);
}

}  // namespace
}  // namespace hlov
