// A group grows forward from a kernel with a large array, in the listed order. A kernel joins if it
// reads the group, or a large input of the group, by rows, and needs nothing that was computed from
// the group outside it. The next group starts after the last member, so no two can wait for each
// other.
#include "hlov/passes/fusion/stage_fusion.h"

#include <numeric>

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/analysis/stages.h"
#include "hlov/core/ir/divisors.h"
#include "hlov/core/kernel/kernel_forms.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/fusion/apply_fusions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// How far past the last member a further one is looked for, which keeps the pass linear.
constexpr int kLookAhead = 64;
// This bounds the size of a kernel, and the memory for what passes between its stages.
constexpr size_t kMaxStages = 32;
// Fewer tiles could not be shared among threads.
constexpr int64_t kMinTiles = 2;
// A back end that tiles no product has kernels of its own for longer sums.
constexpr double kMaxTermsOfPlainProduct = 32;

enum class Tiles : uint8_t { kSeveral, kOne };

class StageGrouper {
 public:
  StageGrouper(const Computation& computation, const Effects& effects, const StageOptions& options,
               Tiles tiles)
      : computation_(computation),
        tiles_(tiles),
        effects_(effects),
        options_(options),
        users_(computation),
        is_pinned_(HasControlEdges(computation)) {}

  std::vector<FusionGroup> Run() const {
    std::vector<FusionGroup> groups;
    for (int next = 0; next < computation_.size(); ++next) {
      Instruction& seed = *computation_.instructions()[next];
      if (LargestArray(seed) < *options_.min_bytes || !MayJoin(seed)) continue;
      const Growth growth = GrowFrom(seed);
      if (!growth.passes_large_array) continue;
      NoteDecision(decisions::kJoinsStages);
      groups.push_back(GroupOf(growth.stages));
      next = growth.stages.back()->index;
    }
    return groups;
  }

 private:
  struct Growth {
    std::vector<Instruction*> stages;
    // The stages, and what only passes their bytes on.
    absl::flat_hash_set<const Instruction*> inside;
    // Whatever else depends on them.
    absl::flat_hash_set<const Instruction*> downstream;
    // The large arrays from outside that they read by rows, and in how many tiles.
    absl::flat_hash_map<Position, int64_t> inputs;
    // The legal counts of tiles divide this.
    int64_t tiles = 0;
    int64_t most_that_pay = std::numeric_limits<int64_t>::max();
    int64_t largest_array = 0;
    bool passes_large_array = false;
  };

  // A product packs its B again for each tile, so its rows must be the larger part of its memory.
  bool PaysInTiles(const Instruction& product, const Shape& result) const {
    constexpr int64_t kRowsOverB = 4;
    if (!product.Is(Opcode::kDot)) return false;
    if (options_.tiling.IgnoresCosts()) return true;
    const codegen::ProductForm form(product, result);
    const int64_t b_bytes = product.operand_shape(form.column_operand()).byte_size();
    const int64_t row_bytes =
        std::max(product.operand_shape(form.row_operand).byte_size(), product.shape.byte_size());
    return row_bytes / kRowsOverB >= b_bytes &&
           b_bytes / form.batch.extent() <= options_.max_tile_bytes / 2;
  }

  bool MayJoin(Instruction& op) const {
    if (!CanBeStage(op) || is_pinned_[op.index] || effects_.In(op)) return false;
    const auto is_free_element = [&](const Instruction* user) {
      return user->Is(Opcode::kGetTupleElement) && user->shape.is_array() &&
             !is_pinned_[user->index];
    };
    if (op.shape.is_tuple() &&
        (&op == computation_.root() || !absl::c_all_of(users_[&op], is_free_element)))
      return false;
    // A tile of rows would have to gather what a kernel of its own turns in blocks.
    if (tiles_ == Tiles::kSeveral && codegen::FindTurnedArray(op, op.shape.leaf(0))) return false;
    const auto needs_own_kernel = [&](const Instruction* inner) {
      if (!inner->Is(Opcode::kDot) && !inner->Is(Opcode::kConvolution)) return false;
      if (options_.is_library_call && options_.is_library_call(*inner)) return true;
      return tiles_ == Tiles::kSeveral || TermsPerElement(*inner) > kMaxTermsOfPlainProduct;
    };
    if (!options_.tiling.min_work)
      return absl::c_none_of(codegen::InstructionsIn(op), needs_own_kernel);
    const Instruction* product = options_.tiling.ProductIn(op);
    return product == nullptr || PaysInTiles(*product, op.shape.leaf(0));
  }

  static std::optional<int64_t> FindInput(const Growth& growth, Instruction* array) {
    if (!array->shape.is_array()) return std::nullopt;
    const auto found = growth.inputs.find(SourceOfBytes({array, 0}));
    return found == growth.inputs.end() ? std::nullopt : std::optional(found->second);
  }

  bool TryToJoin(Instruction& op, Growth& growth) const {
    if (growth.stages.size() == kMaxStages || !MayJoin(op)) return false;
    int64_t tiles = std::gcd(growth.tiles, IterationTiles(op, options_.tiling));
    const IntList by_operand = OperandTiles(op, options_.tiling);
    const int64_t largest_array = std::max(growth.largest_array, LargestArray(op));
    const int64_t most_that_pay =
        std::min(growth.most_that_pay, MostTilesThatPay(op, options_.tiling));
    const auto fits = [&](int64_t most_legal) {
      if (tiles_ == Tiles::kOne) return largest_array <= options_.max_tile_bytes;
      const int64_t count = LargestDivisor(most_legal, most_that_pay);
      return count >= kMinTiles && largest_array / count <= options_.max_tile_bytes;
    };
    bool reads_group = false;
    bool reads_large_array = false;
    for (int i = 0; i < op.operand_count(); ++i) {
      if (growth.inside.contains(op.operand(i))) {
        Instruction& source = *SourceOfBytes({op.operand(i), 0}).instruction;
        tiles = std::gcd(std::gcd(tiles, by_operand[i]), ResultTiles(source, options_.tiling));
        reads_group = true;
        reads_large_array |= op.operand_shape(i).byte_size() >= *options_.min_bytes;
      } else if (const std::optional<int64_t> shared = FindInput(growth, op.operand(i))) {
        // Only the same tile of it is still in the cache.
        reads_large_array |= fits(std::gcd(by_operand[i], *shared));
      }
    }
    if (!fits(tiles) || (!growth.stages.empty() && !reads_group && !reads_large_array))
      return false;
    for (int i = 0; i < op.operand_count(); ++i) {
      const Shape& shape = op.operand_shape(i);
      if (!shape.is_array() || shape.byte_size() < *options_.min_bytes) continue;
      // Sharing a scalar saves nothing, and a counter is better updated in place.
      if (tiles_ == Tiles::kOne ? shape.element_count() > 1 : by_operand[i] >= kMinTiles)
        growth.inputs.emplace(SourceOfBytes({op.operand(i), 0}), by_operand[i]);
    }
    growth.stages.push_back(&op);
    growth.inside.insert(&op);
    growth.tiles = tiles;
    growth.most_that_pay = most_that_pay;
    growth.largest_array = largest_array;
    growth.passes_large_array |= reads_large_array;
    return true;
  }

  Growth GrowFrom(Instruction& seed) const {
    Growth growth;
    if (!TryToJoin(seed, growth)) return growth;
    const auto is_inside = [&](const Instruction* op) { return growth.inside.contains(op); };
    const auto is_input = [&](Instruction* op) { return FindInput(growth, op).has_value(); };
    const auto is_downstream = [&](const Instruction* op) {
      return growth.downstream.contains(op);
    };
    for (int index = seed.index + 1; index < computation_.size(); ++index) {
      if (index > growth.stages.back()->index + kLookAhead) break;
      Instruction& op = *computation_.instructions()[index];
      if (absl::c_any_of(op.operands, is_downstream) ||
          absl::c_any_of(op.control_predecessors, is_downstream)) {
        growth.downstream.insert(&op);
      } else if (absl::c_any_of(op.operands, is_inside)) {
        const bool is_view = PassesBytesOn(op) && op.shape.is_array() && !is_pinned_[index];
        if (is_view) {
          growth.inside.insert(&op);
        } else if (!TryToJoin(op, growth)) {
          growth.downstream.insert(&op);
        }
      } else if (absl::c_any_of(op.operands, is_input)) {
        TryToJoin(op, growth);
      }
    }
    return growth;
  }

  FusionGroup GroupOf(const std::vector<Instruction*>& stages) const {
    const absl::flat_hash_set<const Instruction*> is_stage(stages.begin(), stages.end());
    FusionGroup group{.kind = FusionKind::kCustom, .has_stages_in_order = true};
    for (Instruction* stage : stages) {
      group.members.push_back(stage);
      const InstructionList arrays =
          stage->shape.is_tuple() ? users_[stage] : InstructionList{stage};
      for (Instruction* array : arrays) {
        if (array != stage) group.members.push_back(array);
        if (AddBitcasts(*array, is_stage, group).is_read_outside) group.outputs.push_back(array);
      }
    }
    absl::c_sort(group.members,
                 [](const Instruction* a, const Instruction* b) { return a->index < b->index; });
    PostponeFinalMaps(group.members);
    return group;
  }

  // A final map is a stage that has no fold, and that no other stage reads. It can write over an
  // operand if it is the last to read that, so it goes to the end. Of `y = x + 1` and `s = sum(x)`,
  // s goes first, and y can then replace x.
  void PostponeFinalMaps(std::vector<Instruction*>& members) const {
    const absl::flat_hash_set<const Instruction*> inside(members.begin(), members.end());
    const auto is_inside = [&](const Instruction* user) { return inside.contains(user); };
    absl::c_stable_partition(members, [&](Instruction* member) {
      return codegen::ContainsFold(*member) || absl::c_any_of(users_[member], is_inside);
    });
  }

  struct Readers {
    bool is_read_inside = false;
    bool is_read_outside = false;
  };

  // A bitcast that a stage reads is a member. It is never an output, since that would take a copy.
  Readers AddBitcasts(const Instruction& array,
                      const absl::flat_hash_set<const Instruction*>& is_stage,
                      FusionGroup& group) const {
    Readers readers{.is_read_outside = &array == computation_.root()};
    for (Instruction* user : users_[&array]) {
      Readers through{.is_read_inside = is_stage.contains(user),
                      .is_read_outside = !is_stage.contains(user)};
      if (user->Is(Opcode::kBitcast) && !is_pinned_[user->index]) {
        through = AddBitcasts(*user, is_stage, group);
        if (through.is_read_inside) group.members.push_back(user);
      }
      readers.is_read_inside |= through.is_read_inside;
      readers.is_read_outside |= through.is_read_outside;
    }
    return readers;
  }

  const Computation& computation_;
  const Tiles tiles_;
  const Effects& effects_;
  const StageOptions& options_;
  const Users users_;
  const std::vector<bool> is_pinned_;
};

bool JoinKernels(Module& module, const StageOptions& options, Tiles tiles) {
  bool changed = false;
  const Effects effects(module);
  for (Computation* computation : ControlFlowPostOrder(module)) {
    changed |= RemoveDeadInstructions(*computation, effects);
    const std::vector<FusionGroup> groups =
        StageGrouper(*computation, effects, options, tiles).Run();
    if (groups.empty()) continue;
    ApplyFusions(*computation, groups, effects);
    changed = true;
  }
  return changed;
}

}  // namespace

bool FuseStages(Module& module, const StageOptions& options) {
  if (!options.min_bytes) return false;
  const bool has_tiled = JoinKernels(module, options, Tiles::kSeveral);
  if (options.max_whole_bytes == 0) return has_tiled;
  StageOptions whole = options;
  whole.min_bytes = 1;
  whole.max_tile_bytes = options.max_whole_bytes;
  return JoinKernels(module, whole, Tiles::kOne) || has_tiled;
}

}  // namespace hlov
