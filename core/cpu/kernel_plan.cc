#include "hlov/core/cpu/kernel_plan.h"

#include "hlov/core/analysis/stages.h"
#include "hlov/core/base/random.h"
#include "hlov/core/codegen/kernel_checks.h"
#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/divisors.h"

namespace hlov::cpu {
namespace {

absl::StatusOr<KernelPlan> PlanOneStage(Instruction& op, const Tuning& tuning, int64_t tiles) {
  HLOV_RETURN_IF_ERROR(codegen::CheckKernel(op));
  codegen::EmitOptions options = tuning.emit;
  // The runtime's complex functions take one number at a time.
  const bool needs_scalars = !options.inline_complex && codegen::InvolvesComplex(op);
  const Instruction* product = tuning.tiling.ProductIn(op);
  if (product != nullptr && !needs_scalars) {
    const ProductPlan plan = PlanProduct(op, *product, tuning, tiles);
    return KernelPlan{
        .op = &op, .form = plan, .pieces = plan.pieces(), .scratch_bytes = plan.scratch_bytes};
  }
  const std::optional<TransposePlan> transpose =
      tiles == 1 && !needs_scalars ? PlanTranspose(op, tuning) : std::nullopt;
  if (transpose) {
    return KernelPlan{.op = &op,
                      .form = *transpose,
                      .pieces = transpose->pieces(),
                      .scratch_bytes = transpose->scratch_bytes()};
  }
  if (needs_scalars) options.vector_lanes = 1;
  const LoopPlan plan = PlanLoops(op, options, tiles);
  return KernelPlan{.op = &op, .form = plan, .pieces = plan.pieces};
}

class StagePlanner {
 public:
  StagePlanner(Instruction& fusion, const Tuning& tuning)
      : fusion_(fusion), tuning_(tuning), parts_(fusion, tuning.tiling) {}

  absl::StatusOr<KernelPlan> Run() const {
    StagedPlan staged{.tiles = ChooseTiles()};
    for (const Position array : parts_.inner_arrays) {
      staged.offsets[array] = staged.offset_of_stages;
      const int64_t bytes = array.shape().byte_size() / staged.tiles;
      staged.offset_of_stages += CeilDiv(bytes, kBufferAlignment) * kBufferAlignment;
    }
    int64_t bytes_of_stages = 0;
    for (Instruction* stage : parts_.stages) {
      HLOV_ASSIGN_OR_RETURN(KernelPlan plan, PlanOneStage(*stage, tuning_, staged.tiles));
      HLOV_CHECK(plan.pieces % staged.tiles == 0);
      bytes_of_stages = std::max(bytes_of_stages, plan.scratch_bytes);
      staged.stages.push_back(std::move(plan));
    }
    return KernelPlan{.op = &fusion_,
                      .form = staged,
                      .pieces = staged.tiles,
                      .scratch_bytes = staged.offset_of_stages + bytes_of_stages};
  }

 private:
  int64_t ChooseTiles() const {
    IntList counts = AscendingDivisors(parts_.most_tiles);
    int64_t largest_array = 0;
    bool has_product = false;
    for (Instruction* stage : parts_.stages) {
      largest_array = std::max(largest_array, LargestArray(*stage));
      const Instruction* product = tuning_.tiling.ProductIn(*stage);
      if (product == nullptr) continue;
      has_product = true;
      // A tile is whole batches, or a part of one.
      const int64_t batch = codegen::ProductForm(*product, stage->shape.leaf(0)).batch.extent();
      const int64_t most = MostTilesThatPay(*stage, tuning_.tiling);
      const auto is_unfit = [&](int64_t count) {
        return count > most || (batch % count != 0 && count % batch != 0);
      };
      counts.erase(std::remove_if(counts.begin(), counts.end(), is_unfit), counts.end());
    }
    if (tuning_.schedule_seed != 0) return Random(tuning_.schedule_seed).Choose(counts);

    // A product packs its B again for each tile, so it wants large ones. The others want to stay
    // in the first-level cache.
    constexpr int64_t kBytesOfSmallTile = 16 << 10;
    const int64_t tile_bytes = has_product ? tuning_.machine.cache_bytes / 4 : kBytesOfSmallTile;
    const int64_t wanted = std::max(CeilDiv(largest_array, tile_bytes), tuning_.machine.cores);
    const auto enough = absl::c_lower_bound(counts, wanted);
    return enough == counts.end() ? counts.back() : *enough;
  }

  Instruction& fusion_;
  const Tuning& tuning_;
  const StagedFusion parts_;
};

double WorkOf(const KernelPlan& plan) {
  const auto* staged = std::get_if<StagedPlan>(&plan.form);
  if (staged == nullptr) return codegen::EstimateWork(*plan.op);
  double work = 0;
  for (const KernelPlan& stage : staged->stages) work += WorkOf(stage);
  return work;
}

}  // namespace

std::string KernelPlan::ToString() const {
  std::string text = absl::StrCat(op->name, " ", op->shape.ToString(), ": ", pieces,
                                  is_parallel ? " parallel pieces, " : " pieces, ");
  if (const auto* loops = std::get_if<LoopPlan>(&form)) return text + loops->ToString();
  if (const auto* product = std::get_if<ProductPlan>(&form)) return text + product->ToString();
  if (const auto* turn = std::get_if<TransposePlan>(&form)) return text + turn->ToString();
  absl::StrAppend(&text, "stages in ", scratch_bytes, " bytes of scratch memory");
  for (const KernelPlan& stage : std::get<StagedPlan>(form).stages)
    absl::StrAppend(&text, "\n  ", stage.ToString());
  return text;
}

absl::StatusOr<KernelPlan> PlanKernel(Instruction& op, const Tuning& tuning) {
  HLOV_ASSIGN_OR_RETURN(KernelPlan plan, IsStaged(op) ? StagePlanner(op, tuning).Run()
                                                      : PlanOneStage(op, tuning, /*tiles=*/1));
  plan.is_parallel =
      plan.pieces > 1 && WorkOf(plan) >= static_cast<double>(tuning.min_parallel_work);
  return plan;
}

}  // namespace hlov::cpu
