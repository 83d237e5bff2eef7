#include "hlov/core/analysis/stages.h"

#include <numeric>

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/index_map.h"
#include "hlov/core/kernel/kernel_forms.h"

namespace hlov {
namespace {

using codegen::ProductForm;

// It is the identity of gcd.
constexpr int64_t kAnyCount = 0;

bool HasOneElementOrder(const Shape& shape) {
  return absl::c_all_of(shape.leaves(),
                        [&](const Shape& leaf) { return SameElementOrder(leaf, shape.leaf(0)); });
}

IntList MajorToMinor(const Shape& shape) {
  return codegen::NonUnitDimensions(shape, Sequence(shape.rank()));
}

// The product of the major dimensions that an op's result takes unchanged from an operand.
int64_t TilesThrough(const Instruction& op, int operand) {
  if (PassesBytesOn(op)) return kAnyCount;
  const Shape& source = op.operand_shape(operand);
  if (!source.is_array() || !HasOneElementOrder(op.shape)) return 1;
  const Shape& result = op.shape.leaf(0);
  const std::optional<IndexMap> map = IsReadAtResultIndex(op, operand)
                                          ? IndexMap::Identity(source.dimensions())
                                          : OperandIndexMap(op, operand);
  if (!map || !map->coordinates()) return 1;
  const CoordinateMaps& coordinates = *map->coordinates();
  // A read that is then dropped may fall anywhere.
  if (absl::c_any_of(coordinates, [](const CoordinateMap& each) { return each.partial; })) return 1;

  const IntList in_result = MajorToMinor(result);
  const IntList in_source = MajorToMinor(source);
  int64_t tiles = 1;
  for (size_t i = 0; i < std::min(in_result.size(), in_source.size()); ++i) {
    const int64_t size = source.dimension(in_source[i]);
    const bool is_unchanged = coordinates[in_source[i]] == CoordinateMap{.source = in_result[i]};
    if (!is_unchanged || size != result.dimension(in_result[i])) break;
    tiles *= size;
  }
  return tiles;
}

// A tiled product runs over its batch and then its rows. This is the product of the first of those
// dimensions that are also the major ones of the array.
int64_t TilesOfProduct(const ProductForm& form, int array) {
  if (!form.op->Is(Opcode::kDot)) return 1;
  const Shape& shape =
      array == codegen::kProductResult ? form.op->shape : form.op->operand_shape(array);
  int64_t tiles = 1;
  for (const codegen::Axis* axis : {&form.batch, &form.rows}) {
    for (const codegen::AxisDimension& d : axis->dimensions) {
      if (tiles * d.size * d.strides[array] != shape.element_count()) return tiles;
      tiles *= d.size;
    }
  }
  return tiles;
}

std::optional<ProductForm> FormOf(Instruction& stage, const codegen::ProductTiling& tiling) {
  const Instruction* product = tiling.ProductIn(stage);
  if (product == nullptr) return std::nullopt;
  return ProductForm(*product, stage.shape.leaf(0));
}

// The most tiles of a stage that need only the same tile of earlier stages.
int64_t TilesThatReadOnlyTheirOwn(Instruction& stage, const codegen::ProductTiling& tiling) {
  int64_t tiles = IterationTiles(stage, tiling);
  const IntList by_operand = OperandTiles(stage, tiling);
  for (int i = 0; i < stage.operand_count(); ++i) {
    if (stage.operand_shape(i).is_tuple()) return 1;
    Instruction& source = *SourceOfBytes({stage.operand(i), 0}).instruction;
    if (source.Is(Opcode::kParameter)) continue;
    tiles = std::gcd(std::gcd(tiles, by_operand[i]), ResultTiles(source, tiling));
  }
  return tiles;
}

// True if each element of the op's result needs only the element of this operand that has the same
// place in memory.
bool IsMapOf(const Instruction& op, int operand) {
  const Shape& source = op.operand_shape(operand);
  const auto has_same_places = [&](const Shape& result) {
    return result.dimensions() == source.dimensions() && SameElementOrder(result, source);
  };
  if (!source.is_array() || !absl::c_all_of(op.shape.leaves(), has_same_places)) return false;
  if (!op.Is(Opcode::kFusion)) return IsElementwise(op.opcode);

  const Computation& fused = *op.callee();
  if (fused.parameter(operand)->shape != source || fused.root()->shape != op.shape) return false;
  std::vector<bool> depends(fused.size());
  depends[fused.parameter(operand)->index] = true;
  for (const Instruction* inner : fused.instructions()) {
    if (inner == fused.root() && inner->Is(Opcode::kTuple)) continue;
    for (int i = 0; i < inner->operand_count(); ++i) {
      if (!depends[inner->operand(i)->index]) continue;
      if (!IsElementwise(inner->opcode) || !IsMapOf(*inner, i)) return false;
      depends[inner->index] = true;
    }
  }
  return true;
}

bool HoldsBytesOf(Instruction& value, const Instruction& source) {
  for (int leaf = 0; leaf < value.shape.leaf_count(); ++leaf) {
    if (SourceOfBytes({&value, leaf}).instruction == &source) return true;
  }
  return false;
}

bool HasProduct(Instruction* stage) {
  return absl::c_any_of(codegen::InstructionsIn(*stage),
                        [](const Instruction* op) { return codegen::IsProduct(*op); });
}

}  // namespace

bool CanBeStage(const Instruction& op) {
  if (!HasPlainShapes(op) || op.shape.byte_size() == 0 || PassesBytesOn(op)) return false;
  const bool is_fusion = op.Is(Opcode::kFusion);
  if (is_fusion ? op[attr::kFusionKind] == FusionKind::kCustom : !HasElementForm(op)) return false;
  const Instruction& root = is_fusion ? *op.callee()->root() : op;
  if (op.Is(Opcode::kConstant) || root.Is(Opcode::kReduceWindow)) return false;
  return !codegen::IsScatterLike(root) && InPlaceUpdates(op).empty();
}

bool IsStaged(const Instruction& op) {
  if (!op.Is(Opcode::kFusion) || op[attr::kFusionKind] != FusionKind::kCustom) return false;
  const auto fits = [](const Instruction* inner) {
    return inner->Is(Opcode::kParameter) || PassesBytesOn(*inner) || CanBeStage(*inner);
  };
  return absl::c_all_of(op.callee()->instructions(), fits) && InPlaceUpdates(op).empty();
}

int64_t LargestArray(const Instruction& stage) {
  int64_t bytes = stage.shape.byte_size();
  for (const Instruction* operand : stage.operands)
    bytes = std::max(bytes, operand->shape.byte_size());
  return bytes;
}

int64_t IterationTiles(Instruction& stage, const codegen::ProductTiling& tiling) {
  if (!HasOneElementOrder(stage.shape)) return 1;
  const std::optional<ProductForm> form = FormOf(stage, tiling);
  if (!form) return stage.shape.leaf(0).element_count();
  return form->batch.extent() * form->rows.extent();
}

int64_t MostTilesThatPay(Instruction& stage, const codegen::ProductTiling& tiling) {
  constexpr int64_t kMinRowsInTile = 16;
  const std::optional<ProductForm> form = FormOf(stage, tiling);
  if (!form || tiling.IgnoresCosts()) return std::numeric_limits<int64_t>::max();
  return form->batch.extent() * std::max<int64_t>(form->rows.extent() / kMinRowsInTile, 1);
}

int64_t ResultTiles(Instruction& stage, const codegen::ProductTiling& tiling) {
  const int64_t iterations = IterationTiles(stage, tiling);
  const std::optional<ProductForm> form = FormOf(stage, tiling);
  return form ? std::gcd(iterations, TilesOfProduct(*form, codegen::kProductResult)) : iterations;
}

IntList OperandTiles(Instruction& stage, const codegen::ProductTiling& tiling) {
  const std::optional<ProductForm> form = FormOf(stage, tiling);
  const auto tiles_of_operand = [&](const Instruction& op, int operand, int64_t own) {
    if (form && form->op == &op) return TilesOfProduct(*form, operand);
    // A dead instruction reads nothing.
    return own == kAnyCount ? kAnyCount : std::gcd(own, TilesThrough(op, operand));
  };
  IntList tiles;
  if (!stage.Is(Opcode::kFusion)) {
    for (int i = 0; i < stage.operand_count(); ++i)
      tiles.push_back(tiles_of_operand(stage, i, ResultTiles(stage, tiling)));
    return tiles;
  }

  const Computation& fused = *stage.callee();
  IntList by_index(fused.size(), kAnyCount);
  by_index[fused.root()->index] = ResultTiles(stage, tiling);
  for (int index = fused.size() - 1; index >= 0; --index) {
    const Instruction& op = *fused.instructions()[index];
    for (int i = 0; i < op.operand_count(); ++i) {
      int64_t& count = by_index[op.operand(i)->index];
      count = std::gcd(count, tiles_of_operand(op, i, by_index[index]));
    }
  }
  for (const Instruction* parameter : fused.parameters()) {
    const bool is_as_given = parameter->shape == stage.operand_shape(parameter->parameter_number);
    tiles.push_back(is_as_given ? by_index[parameter->index] : 1);
  }
  return tiles;
}

StagedFusion::StagedFusion(const Instruction& fusion, const codegen::ProductTiling& tiling) {
  absl::flat_hash_set<Position> outputs;
  bool has_output_to_copy = false;
  for (int leaf = 0; leaf < fusion.shape.leaf_count(); ++leaf) {
    const Position source = SourceOfBytes({fusion.callee()->root(), leaf});
    const bool is_new = outputs.insert(source).second;
    has_output_to_copy |= !is_new || source.instruction->Is(Opcode::kParameter);
  }
  int64_t tiles = has_output_to_copy ? 1 : 0;
  for (Instruction* op : fusion.callee()->instructions()) {
    if (!CanBeStage(*op)) continue;
    stages.push_back(op);
    tiles = std::gcd(tiles, TilesThatReadOnlyTheirOwn(*op, tiling));
    for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf) {
      if (outputs.contains({op, leaf})) continue;
      inner_arrays.push_back({op, leaf});
      tiles = std::gcd(tiles, ResultTiles(*op, tiling));
    }
  }
  most_tiles = std::max<int64_t>(tiles, 1);
}

bool StagesCanWriteOver(const Instruction& fusion, int leaf, int operand) {
  const Computation& fused = *fusion.callee();
  const Instruction& parameter = *fused.parameter(operand);
  Instruction& writer = *SourceOfBytes({fused.root(), leaf}).instruction;
  if (!HasStagesInOrder(fusion) || !parameter.shape.is_array() || !CanBeStage(writer)) return false;
  const Shape& result = fusion.shape.leaf(leaf);
  const bool has_same_size = result.element_count() == parameter.shape.element_count() &&
                             result.byte_size() == parameter.shape.byte_size();
  // An output that is the parameter is copied after the last stage.
  if (!has_same_size || HoldsBytesOf(*fused.root(), parameter)) return false;

  // Only the tiles of a product depend on the back end.
  const codegen::ProductTiling tiling;
  const StagedFusion parts(fusion, tiling);
  if (absl::c_any_of(parts.stages, HasProduct)) return false;
  if (ResultTiles(writer, tiling) % parts.most_tiles != 0) return false;
  for (Instruction* stage : parts.stages) {
    for (int i = 0; i < stage->operand_count(); ++i) {
      if (!HoldsBytesOf(*stage->operand(i), parameter)) continue;
      if (stage->index > writer.index) return false;
      if (stage == &writer && !IsMapOf(writer, i)) return false;
      if (OperandTiles(*stage, tiling)[i] % parts.most_tiles != 0) return false;
    }
  }
  return true;
}

}  // namespace hlov
