#include "hlov/fuzz/generate/generator.h"

#include "hlov/fuzz/generate/block.h"

namespace hlov {
namespace {

// Donates some parameters to outputs of their shape, whether or not the two have anything in
// common.
void Donate(Module& module, Random& random) {
  const Shape& result = module.entry()->root()->shape;
  std::vector<bool> taken(result.leaf_count());
  for (const Instruction* parameter : module.entry()->parameters()) {
    for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) {
      for (int output = 0; output < result.leaf_count(); ++output) {
        if (taken[output] || !result.leaf(output).Compatible(parameter->shape.leaf(leaf)) ||
            random.OneIn(2))
          continue;
        module.input_output_aliases.push_back({result.PathToLeaf(output),
                                               parameter->parameter_number,
                                               parameter->shape.PathToLeaf(leaf)});
        taken[output] = true;
        break;
      }
    }
  }
}

}  // namespace

uint64_t ModuleSeed(uint64_t campaign_seed, uint64_t number) {
  return Random(campaign_seed).Bits() + number;
}

Module GenerateModule(uint64_t seed) {
  Random random(seed);
  return GenerateModule(random);
}

Module GenerateModule(Random& random, const GeneratorOptions& options) {
  const generator::Style style(random, options.portable);
  Module module("generated");
  generator::Block main(module, "main", random, style, /*depth=*/0);
  for (int64_t count = random.Between(1, 4); count > 0; --count) {
    main.Offer(main.Parameter(!style.portable && random.OneIn(8)
                                  ? Shape::Tuple({main.AnyShape(), main.AnyShape()})
                                  : main.AnyShape(),
                              "argument"));
  }
  generator::AddOps(main, random.Between(1, 4));
  // The passes that matter most are about loops.
  if (random.OneIn(3)) generator::AddLoop(main);
  generator::AddOps(main, random.Between(1, 3));

  InstructionList outputs = main.TakeUnused(6);
  if (outputs.empty() || random.OneIn(3)) outputs.push_back(main.AnyArray());
  outputs.back() = main.Absorb(outputs.back());
  // A repeat needs a buffer of its own, and with a high rank it is likely to need a layout of its
  // own.
  Instruction* deepest = *absl::c_max_element(
      outputs,
      [](const Instruction* a, const Instruction* b) { return a->shape.rank() < b->shape.rank(); });
  if (random.OneIn(4))
    outputs.insert(outputs.end(), random.Between(1, 2),
                   random.OneIn(3) ? random.Choose(outputs) : deepest);
  random.Shuffle(outputs);
  module.set_entry(main.Finish(outputs.size() == 1 && (style.portable || random.OneIn(2))
                                   ? outputs[0]
                                   : main.Tuple(outputs)));
  module.RemoveUnusedComputations();
  if (random.OneIn(2)) Donate(module, random);
  if (!style.portable && random.OneIn(2)) {
    EntryLayout layout = module.entry_layout();
    layout.result = random.OneIn(3) ? layout.result.WithoutLayouts() : main.LaidOut(layout.result);
    if (random.OneIn(4)) layout.parameters[0] = layout.parameters[0].WithoutLayouts();
    module.declared_entry_layout = layout;
  }
  return module;
}

}  // namespace hlov
