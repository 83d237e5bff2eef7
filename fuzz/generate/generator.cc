#include "hlov/fuzz/generate/generator.h"

#include "hlov/fuzz/generate/ops.h"

namespace hlov {
namespace {

using generator::RandomBuilder;

void AddParameters(RandomBuilder& b) {
  const int64_t count = b.random.Between(1, 4);
  for (int64_t i = 0; i < count; ++i) {
    const bool is_pair = !b.profile.portable && b.random.OneIn(8);
    Shape shape = b.AnyShape();
    if (is_pair) shape = Shape::Tuple({shape, b.AnyShape()});
    b.Offer(b.Parameter(shape, "argument"));
  }
}

void AddBody(RandomBuilder& b) {
  generator::AddOps(b, b.random.Between(1, 3));
  // The passes that matter most are about loops.
  if (b.random.OneIn(3)) generator::AddLoop(b);
  if (b.profile.devices.total() > 1) generator::AddCollective(b);
  generator::AddOps(b, b.random.Between(1, 3));
}

// A repeated output needs a buffer of its own, and with a high rank it is likely to need a layout
// of its own.
void RepeatAnOutput(InstructionList& outputs, Random& random) {
  const auto has_lower_rank = [](const Instruction* a, const Instruction* b) {
    return a->shape.rank() < b->shape.rank();
  };
  Instruction* highest_rank = *absl::c_max_element(outputs, has_lower_rank);
  const int64_t repeats = random.Between(1, 2);
  Instruction* repeated = random.OneIn(3) ? random.Choose(outputs) : highest_rank;
  outputs.insert(outputs.end(), repeats, repeated);
}

Instruction* MakeResult(RandomBuilder& b) {
  InstructionList outputs = b.TakeUnused(/*at_most=*/6);
  if (outputs.empty() || b.random.OneIn(3)) outputs.push_back(b.AnyArray());
  outputs.back() = b.MixInUnused(outputs.back());
  if (b.random.OneIn(4)) RepeatAnOutput(outputs, b.random);
  b.random.Shuffle(outputs);
  const bool is_bare = outputs.size() == 1 && (b.profile.portable || b.random.OneIn(2));
  return is_bare ? outputs[0] : b.Tuple(outputs);
}

// Pairs parameters with outputs of their shape, whether or not the two have anything in common.
void DonateSomeParameters(Module& module, Random& random) {
  const Shape& result = module.entry()->root()->shape;
  std::vector<bool> is_aliased(result.leaf_count());
  for (const Instruction* parameter : module.entry()->parameters()) {
    for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) {
      for (int output = 0; output < result.leaf_count(); ++output) {
        if (is_aliased[output]) continue;
        if (!result.leaf(output).Compatible(parameter->shape.leaf(leaf))) continue;
        if (random.OneIn(2)) continue;
        module.input_output_aliases.push_back({.output_path = result.PathToLeaf(output),
                                               .operand = parameter->parameter_number,
                                               .operand_path = parameter->shape.PathToLeaf(leaf)});
        is_aliased[output] = true;
        break;
      }
    }
  }
}

// One that differs from the root's layouts, or leaves some to the compiler.
EntryLayout DrawEntryLayout(const Module& module, const RandomBuilder& b) {
  EntryLayout layout = module.entry_layout();
  if (b.random.OneIn(3)) {
    layout.result = layout.result.WithoutLayouts();
  } else {
    layout.result = b.WithRandomLayouts(layout.result);
  }
  if (b.random.OneIn(4)) layout.parameters[0] = layout.parameters[0].WithoutLayouts();
  return layout;
}

EntryLayout ShuffledEntryLayout(const Module& module, Random& random) {
  const auto shuffled = [&](const Shape& leaf, int) {
    return leaf.WithLayout(generator::DrawPermutation(random, leaf.rank()));
  };
  EntryLayout layout = module.entry_layout();
  for (Shape& parameter : layout.parameters) parameter = parameter.MapLeaves(shuffled);
  layout.result = layout.result.MapLeaves(shuffled);
  return layout;
}

}  // namespace

uint64_t ModuleSeed(uint64_t campaign_seed, uint64_t number) {
  return Random(campaign_seed).Bits() + number;
}

Module GenerateModule(uint64_t seed, const GeneratorOptions& options) {
  Random random(seed);
  return GenerateModule(random, options);
}

Module GenerateModule(Random& random, const GeneratorOptions& options) {
  if (options.devices > 1 && options.portable && random.OneIn(3)) {
    Module global = GenerateModule(random, {.portable = true});
    generator::AddShardings(global, options.devices, random);
    return global;
  }
  const generator::Profile profile = generator::DrawProfile(random, options);
  Module module("generated");
  SetHeaderCounts(module, profile.devices);
  RandomBuilder main(module, "main", random, profile, /*depth=*/0);
  AddParameters(main);
  AddBody(main);
  Instruction* result = MakeResult(main);
  module.set_entry(main.Finish(result));
  module.RemoveUnusedComputations();
  if (random.OneIn(2)) DonateSomeParameters(module, random);
  if (!profile.portable && random.OneIn(2))
    module.declared_entry_layout = DrawEntryLayout(module, main);
  // An argument and the result that it is donated to would need one layout.
  if (options.entry_layouts && module.input_output_aliases.empty() && random.OneIn(2))
    module.declared_entry_layout = ShuffledEntryLayout(module, random);
  if (profile.portable && profile.devices.partitions > 1) generator::WrapInShardMap(module);
  return module;
}

}  // namespace hlov
