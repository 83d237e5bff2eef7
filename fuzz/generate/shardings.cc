// Turns generated modules into global ones, for XLA's partitioner to work on.
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

void SetSharding(Instruction& op, std::string text) {
  op.attributes.Set({"sharding", std::move(text)});
}

// Gives each axis of a mesh to a dimension, or to none. The entry's arrays must split evenly.
std::string DrawSharding(const Shape& shape, int64_t devices, bool must_be_even, Random& random) {
  const IntList mesh =
      devices % 2 == 0 && random.OneIn(2) ? IntList{2, devices / 2} : IntList{devices};
  // By axis. The place after the last dimension stands for none.
  IntList places;
  IntList tiles(shape.rank() + 1, 1);
  for (const int64_t size : mesh) {
    int64_t place = random.Below(shape.rank() + 1);
    const auto splits = [&](int64_t at) {
      return !must_be_even || shape.dimension(at) % (tiles[at] * size) == 0;
    };
    while (place < shape.rank() && !splits(place)) ++place;
    places.push_back(place);
    tiles[place] *= size;
  }
  if (tiles.back() == devices || shape.element_count() == 0) return "{replicated}";
  const bool has_replicas = tiles.back() > 1;
  if (!has_replicas) tiles.pop_back();
  const bool is_transposed = places.size() == 2 && places[0] > places[1];
  const std::string order = is_transposed ? absl::StrCat("[", absl::StrJoin(mesh, ","), "]T(1,0)")
                                          : absl::StrCat("[", devices, "]");
  return absl::StrCat("{devices=[", absl::StrJoin(tiles, ","), "]<=", order,
                      has_replicas ? " last_tile_dim_replicate" : "", "}");
}

std::string ShardingOfValue(const Shape& shape, const std::vector<std::string>& of_leaves) {
  return shape.is_tuple() ? absl::StrCat("{", absl::StrJoin(of_leaves, ", "), "}") : of_leaves[0];
}

Instruction* Mark(Builder& builder, absl::string_view target, const Shape& shape,
                  Instruction* operand, std::string sharding) {
  Instruction* call = builder.Op(Opcode::kCustomCall, shape, {operand},
                                 {{attr::kCustomCallTarget, absl::StrCat("\"", target, "\"")}});
  SetSharding(*call, std::move(sharding));
  return call;
}

}  // namespace

void AddShardings(Module& module, int64_t devices, Random& random) {
  SetHeaderCounts(module, {.partitions = devices});
  // A donated buffer would need the sharding of its output.
  module.input_output_aliases.clear();
  Computation& entry = *module.entry();
  // A root that is a parameter may be given back with another sharding.
  if (entry.root()->Is(Opcode::kParameter))
    entry.set_root(Builder(entry).Op(Opcode::kCopy, {entry.root()}));
  for (Instruction* op : entry.instructions()) {
    const bool is_on_border = op == entry.root() || op->Is(Opcode::kParameter);
    const bool computes =
        op->shape.is_array() && op->callees.empty() && !op->Is(Opcode::kGetTupleElement);
    if (!is_on_border && !(computes && random.OneIn(3))) continue;
    std::vector<std::string> of_leaves;
    for (const Shape& leaf : op->shape.leaves())
      of_leaves.push_back(DrawSharding(leaf, devices, /*must_be_even=*/is_on_border, random));
    SetSharding(*op, ShardingOfValue(op->shape, of_leaves));
  }
}

void WrapInShardMap(Module& module) {
  const int64_t devices = HeaderCounts(module).partitions;
  const auto by_rows = [&](const Shape& local) {
    const IntList tiles = Concat({devices}, IntList(local.rank(), 1));
    return absl::StrCat("{devices=[", absl::StrJoin(tiles, ","), "]<=[", devices, "]}");
  };
  const auto one_row = [](const Shape& local) {
    return Shape::Array(local.type(), Concat({1}, local.dimensions()));
  };
  Builder builder(*module.AddComputation("global"));
  InstructionList arguments;
  for (const Instruction* parameter : module.entry()->parameters()) {
    const Shape& local = parameter->shape;
    Instruction* rows = builder.Parameter(WithDeviceAxis(local, devices), "rows");
    SetSharding(*rows, by_rows(local));
    rows = Mark(builder, "Sharding", rows->shape, rows, by_rows(local));
    Instruction* row = Mark(builder, "SPMDFullToShardShape", one_row(local), rows, "{manual}");
    arguments.push_back(builder.Reshape(row, local.dimensions()));
  }
  Instruction* call = builder.Op(Opcode::kCall, arguments, {}, {module.entry()});
  InstructionList results;
  std::vector<std::string> shardings;
  for (int leaf = 0; leaf < call->shape.leaf_count(); ++leaf) {
    const Shape& local = call->shape.leaf(leaf);
    Instruction* row = builder.Reshape(builder.Leaf(call, leaf), one_row(local).dimensions());
    row = Mark(builder, "Sharding", row->shape, row, "{manual}");
    shardings.push_back(by_rows(local));
    results.push_back(Mark(builder, "SPMDShardToFullShape", WithDeviceAxis(local, devices), row,
                           shardings.back()));
  }
  Instruction* root = builder.Assemble(call->shape, results);
  SetSharding(*root, ShardingOfValue(root->shape, shardings));
  builder.computation().set_root(root);
  module.set_entry(&builder.computation());
  module.input_output_aliases.clear();
}

}  // namespace hlov::generator
