#include "hlov/proofs/values/views.h"

#include <absl/strings/match.h>

#include "hlov/core/ir/backend_config.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/meaning/device_unrolling.h"
#include "hlov/oracles/meaning/plain_form.h"

namespace hlov {
namespace {

constexpr absl::string_view kLocalPrefix = "hlov.local.";

std::string ListsText(absl::Span<const IntList> lists) {
  const auto append = [](std::string* out, const IntList& list) { *out += AttributeText(list); };
  return absl::StrJoin(lists, "", append);
}

// The same for every spelling. None for a collective that hlov cannot read.
std::optional<std::string> MeaningOfCollective(const Instruction& op, DeviceCounts counts) {
  if (!ExchangesData(op)) return std::string(op.op_name());
  const absl::StatusOr<Collective> collective = Collective::Of(op, counts);
  if (!collective.ok() || !op[attr::kBackendConfig].empty()) return std::nullopt;
  std::vector<IntList> groups = collective->groups;
  absl::c_sort(groups);
  const bool has_senders =
      absl::c_any_of(collective->senders, [](int64_t each) { return each >= 0; });
  return absl::StrCat(collective->Kind(), " in ", ListsText(groups),
                      has_senders ? " from " + AttributeText(collective->senders) : "");
}

void TurnIntoCall(Instruction& op, absl::string_view meaning, bool has_effect) {
  op.opcode = Opcode::kCustomCall;
  op.callee_attribute = "to_apply";
  op.attributes = {{attr::kCustomCallTarget, absl::StrCat("\"", kLocalPrefix, meaning, "\"")},
                   {attr::kCustomCallHasSideEffect, has_effect}};
}

std::optional<std::string> MeaningOfBorder(const Instruction& border, int64_t devices) {
  const absl::StatusOr<std::vector<Tiling>> tilings = TilingsAtBorder(border, devices);
  if (!tilings.ok()) return std::nullopt;
  std::string text = EntersShardMap(border) ? "cut" : "join";
  for (const Tiling& tiling : *tilings) absl::StrAppend(&text, " ", ListsText(tiling.tiles));
  return text;
}

std::vector<std::string> SortedCollectives(const Module& local) {
  std::vector<std::string> targets;
  for (const Computation* computation : local.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(Opcode::kCustomCall) && (*op)[attr::kCustomCallHasSideEffect] &&
          absl::StartsWith(CustomCallTarget(*op), kLocalPrefix))
        targets.push_back(CustomCallTarget(*op));
    }
  }
  absl::c_sort(targets);
  targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
  return targets;
}

// By leaf. None for a parameter without a sharding, or with one that hlov cannot read.
std::vector<std::optional<Tiling>> PromisedTilings(const Module& partitioned) {
  std::vector<std::optional<Tiling>> all;
  for (const Instruction* parameter : partitioned.entry()->parameters()) {
    const auto tilings = TilingsOf(*parameter, HeaderCounts(partitioned).partitions);
    const AttributeValue* sharding = parameter->attributes.Find("sharding");
    // A manual one says that devices may differ.
    if (tilings.ok() && sharding && !absl::StrContains(AttributeText(*sharding), "manual")) {
      all.insert(all.end(), tilings->begin(), tilings->end());
    } else {
      all.resize(all.size() + parameter->shape.leaf_count());
    }
  }
  return all;
}

// Of a global module's parameter or root, whose tiles must all be of one size.
absl::StatusOr<std::vector<Tiling>> EvenTilingsOf(const Instruction& op) {
  auto tilings = TilingsOf(op, HeaderCounts(op.parent->module()).partitions);
  HLOV_RETURN_IF_ERROR(Prefixed(tilings.status(), Describe(op), ": "));
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const auto divides = [](int64_t count, int64_t size) { return size % count == 0; };
    if (!absl::c_equal((*tilings)[leaf].tile_counts, op.shape.leaf(leaf).dimensions(), divides))
      return Unsupported(Describe(op), ": its tiles are not all of one size");
  }
  return tilings;
}

absl::StatusOr<std::vector<Tiling>> ArgumentTilings(const Module& global) {
  std::vector<Tiling> all;
  for (const Instruction* parameter : global.entry()->parameters()) {
    HLOV_ASSIGN_OR_RETURN(const std::vector<Tiling> tilings, EvenTilingsOf(*parameter));
    all.insert(all.end(), tilings.begin(), tilings.end());
  }
  return all;
}

Literal TileOf(const Literal& whole, const Tiling& tiling, int64_t device) {
  IntList sizes = whole.shape().dimensions();
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] /= tiling.tile_counts[i];
  const IntList& place = tiling.tiles[device % tiling.tiles.size()];
  Literal tile(Shape::Array(whole.type(), sizes));
  for (int64_t offset = 0; offset < tile.size(); ++offset) {
    IntList index = RowMajorIndex(offset, sizes);
    for (size_t i = 0; i < sizes.size(); ++i) index[i] += place[i] * sizes[i];
    tile.CopyElement(offset, whole, RowMajorOffset(index, whole.shape().dimensions()));
  }
  return tile;
}

Leaves RowsOfTiles(const Leaves& wholes, const std::vector<Tiling>& tilings, int64_t devices) {
  std::vector<Leaves> rows(devices);
  for (int64_t device = 0; device < devices; ++device) {
    for (size_t leaf = 0; leaf < wholes.size(); ++leaf)
      rows[device].push_back(TileOf(wholes[leaf], tilings[leaf], device));
  }
  return StackRows(rows);
}

bool HasRanksOf(const Module& partitioned, const Module& global) {
  const auto have_same_rank = [](const Shape& a, const Shape& b) { return a.rank() == b.rank(); };
  return absl::c_equal(Shape::Tuple(partitioned.entry_layout().parameters).leaves(),
                       Shape::Tuple(global.entry_layout().parameters).leaves(), have_same_rank);
}

}  // namespace

bool IsPlainForOneDevice(const Module& module) {
  const auto needs_view = [](const Instruction& op) {
    return IsAsync(op.opcode) || EntersShardMap(op) || LeavesShardMap(op);
  };
  return RunCount(module) == 1 && !AnyInstruction(module, needs_view) &&
         !HasBackEndConstructs(module);
}

Module PlainView(const Module& module) {
  Module plain = module.Clone();
  ExpandBackEndConstructs(plain);
  MakeSynchronous(plain);
  for (const Computation* computation : plain.PostOrder()) {
    for (Instruction* op : computation->instructions()) {
      if (IsCollective(op->opcode) && backend_config::WithoutScheduling(*op).empty())
        op->attributes.Erase(attr::kBackendConfig.name);
    }
  }
  return plain;
}

Module LocalView(Module plain) {
  const DeviceCounts counts = HeaderCounts(plain);
  const bool is_global = IsGlobal(plain);
  for (const Computation* computation : plain.PostOrder()) {
    // A border reads the sharding of its operand, which may be a border or a collective itself.
    std::vector<std::pair<Instruction*, std::optional<std::string>>> meanings;
    for (Instruction* op : computation->instructions()) {
      if (IsCollective(op->opcode) && (counts.total() > 1 || is_global))
        meanings.emplace_back(op, MeaningOfCollective(*op, counts));
      if (EntersShardMap(*op) || LeavesShardMap(*op))
        meanings.emplace_back(op, MeaningOfBorder(*op, counts.total()));
    }
    for (const auto& [op, meaning] : meanings) {
      if (meaning) {
        TurnIntoCall(*op, *meaning,
                     /*has_effect=*/op->operand_count() > 0 && !op->Is(Opcode::kCustomCall));
        continue;
      }
      // All that it says of itself is then part of its name, and so is how its operand is sharded.
      op->verbatim = std::string(op->op_name());
      op->opcode = Opcode::kOpaque;
      for (const Instruction* operand : op->operands) {
        const AttributeValue* sharding = operand->attributes.Find("sharding");
        if (sharding) absl::StrAppend(&op->verbatim, AttributeText(*sharding));
      }
      for (const Attributes* attributes : {&op->attributes, &plain.attributes}) {
        for (const absl::string_view name : {"sharding", "frontend_attributes"}) {
          if (const AttributeValue* value = attributes->Find(name))
            absl::StrAppend(&op->verbatim, AttributeText(*value));
        }
      }
    }
  }
  if (!is_global || RunCount(plain) > 1) SetHeaderCounts(plain, DeviceCounts());
  return plain;
}

bool HaveSameCollectives(const Module& before, const Module& after) {
  return SortedCollectives(before) == SortedCollectives(after);
}

std::optional<std::string> FindNewPromise(const Module& before, const Module& after) {
  if (RunCount(after) == 1) return std::nullopt;
  std::vector<std::optional<Tiling>> given = PromisedTilings(before);
  if (IsPartitioning(before, after)) {
    const absl::StatusOr<std::vector<Tiling>> tilings = ArgumentTilings(before);
    if (tilings.ok()) given.assign(tilings->begin(), tilings->end());
  }
  const std::vector<std::optional<Tiling>> promised = PromisedTilings(after);
  for (size_t leaf = 0; leaf < std::min(given.size(), promised.size()); ++leaf) {
    if (promised[leaf] && promised[leaf] != given[leaf])
      return absl::StrCat("the step gives argument ", leaf, " another sharding");
  }
  return std::nullopt;
}

bool IsPartitioning(const Module& before, const Module& after) {
  return HeaderCounts(before) == HeaderCounts(after) && RunCount(before) != RunCount(after) &&
         IsGlobal(before);
}

absl::StatusOr<UnrolledStep> UnrollStep(const Module& before, const Module& after) {
  HLOV_RETURN_IF_ERROR(CheckRowsAreStatic(before));
  HLOV_RETURN_IF_ERROR(CheckRowsAreStatic(after));
  EntryForm of_before;
  EntryForm of_after;
  if (IsPartitioning(before, after)) {
    if (!HasRanksOf(after, before))
      return Unsupported("the partitioned module has other parameters");
    of_before.results = EntryForm::Results::kTiles;
    HLOV_ASSIGN_OR_RETURN(of_before.result_tilings, EvenTilingsOf(*before.entry()->root()));
    of_after = {.arguments = EntryForm::Arguments::kWhole,
                .results = EntryForm::Results::kEachDevice};
    HLOV_ASSIGN_OR_RETURN(const std::vector<Tiling> tilings, ArgumentTilings(before));
    of_after.argument_tilings.assign(tilings.begin(), tilings.end());
  } else if (RunCount(before) > 1) {
    if (HasShardMap(after)) return Unsupported("only the second module has a shard_map");
    of_before = {.arguments = EntryForm::Arguments::kRows,
                 .argument_tilings = PromisedTilings(before),
                 .results = EntryForm::Results::kEachDevice};
    of_after = of_before;
  }
  HLOV_ASSIGN_OR_RETURN(Unrolled first, UnrollDevices(before, of_before));
  HLOV_ASSIGN_OR_RETURN(Unrolled second, UnrollDevices(after, of_after));
  return UnrolledStep{.before = std::move(first.module),
                      .after = std::move(second.module),
                      .doubt = first.doubt ? first.doubt : second.doubt};
}

Leaves WithEqualReplicas(const Module& partitioned, Leaves rows) {
  const DeviceCounts counts = HeaderCounts(partitioned);
  const std::vector<std::optional<Tiling>> tilings = PromisedTilings(partitioned);
  for (size_t leaf = 0; leaf < rows.size(); ++leaf) {
    const std::optional<Tiling>& tiling = tilings[leaf];
    if (!tiling) continue;
    const int64_t row_bytes = rows[leaf].shape().byte_size() / counts.total();
    std::byte* data = rows[leaf].mutable_data();
    for (int64_t device = 0; device < counts.total(); ++device) {
      const int64_t first = FirstHolder(*tiling, device);
      if (first != device)
        std::copy_n(data + first * row_bytes, row_bytes, data + device * row_bytes);
    }
  }
  return rows;
}

absl::StatusOr<Leaves> ShardArguments(const Module& global, const Leaves& arguments) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<Tiling> tilings, ArgumentTilings(global));
  return RowsOfTiles(arguments, tilings, HeaderCounts(global).total());
}

absl::StatusOr<Leaves> ShardResults(const Module& global, const Leaves& results) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<Tiling> tilings, EvenTilingsOf(*global.entry()->root()));
  return RowsOfTiles(results, tilings, HeaderCounts(global).total());
}

}  // namespace hlov
