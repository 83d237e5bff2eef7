#include "hlov/core/cpu/product_plan.h"

#include <absl/strings/str_format.h>

#include <cmath>
#include <numeric>

#include "hlov/core/base/random.h"
#include "hlov/core/codegen/op_buffers.h"
#include "hlov/core/ir/divisors.h"

namespace hlov::cpu {
namespace {

using codegen::Axis;

// More rows than this would fall in one set of the first-level cache, if A's stride is a page.
constexpr int64_t kTileRowChoices[] = {8, 6, 4, 3, 2, 1};
constexpr int64_t kMaxTileVectors = 8;
// Each block is summed from zero, so this also bounds the growth of rounding errors.
constexpr int64_t kMaxBlockDepth = 512;
// Up to here, B is read so few times that a packed copy costs more than it saves.
constexpr int64_t kMaxRowsForBInPlace = 32;
// More blocks than this are added in two levels.
constexpr int64_t kMaxBlocksInOneSum = 32;
// Memory streams well only if few of B's long rows are read at a time.
constexpr int64_t kBytesOfLongRow = 2048;
constexpr int64_t kDepthOfStreamedB = 16;

int64_t RoundUp(int64_t value, int64_t multiple) { return CeilDiv(value, multiple) * multiple; }

// The size of `count` equal blocks, in whole units unless one block is all.
int64_t BlockSize(int64_t extent, int64_t count, int64_t unit) {
  return std::min(extent, RoundUp(CeilDiv(extent, count), unit));
}

ElementType WordFor(ElementType result) {
  if (IsInexact(result)) return ComponentType(AccumulatorType(result));
  return BitWidth(result) == 64 ? ElementType::kS64 : ElementType::kS32;
}

bool FitsInPairs(const codegen::ProductForm& form) {
  const auto fits_s16 = [](const Instruction* operand) {
    const ElementType type = operand->shape.type();
    return type == ElementType::kS16 || (IsInteger(type) && BitWidth(type) <= 8);
  };
  const ElementType result = form.op->shape.type();
  if (!IsInteger(result) || BitWidth(result) > 32 || form.depth.dimensions.empty()) return false;
  return absl::c_all_of(form.op->operands, fits_s16) && form.depth.dimensions.back().size % 2 == 0;
}

class ProductPlanner {
 public:
  ProductPlanner(Instruction& kernel, const Instruction& product, const Tuning& tuning)
      : kernel_(kernel), machine_(tuning.machine), plan_{.form = {product, kernel.shape.leaf(0)}} {
    if (tuning.schedule_seed != 0)
      random_.emplace(tuning.schedule_seed + product.shape.byte_size());
  }

  ProductPlan Run(int64_t stage_tiles) && {
    ChooseWords();
    ChoosePacking();
    ChooseTile();
    ChooseDepth();
    ChooseBlocks(stage_tiles);
    CheckSizes();
    LayOutScratch();
    if (stage_tiles == 1) ChoosePrefetches();
    return std::move(plan_);
  }

 private:
  int64_t rows() const { return plan_.form.rows.extent(); }
  int64_t columns() const { return plan_.form.columns.extent(); }
  int64_t depth() const { return plan_.form.depth.extent(); }
  int64_t planes() const { return plan_.is_complex ? 2 : 1; }
  int64_t element_bytes() const { return planes() * ByteWidth(plan_.word); }

  void ChooseWords() {
    const ElementType type = plan_.form.op->shape.type();
    plan_.word = WordFor(type);
    plan_.is_complex = IsComplex(type);
    plan_.has_pairs = machine_.has_pair_products && FitsInPairs(plan_.form);
    int vector_bytes = machine_.vector_bytes;
    // Narrow vectors give small arrays several of each kind of block.
    if (random_ && !random_->OneIn(4)) vector_bytes = Machine().vector_bytes;
    plan_.lanes = vector_bytes / ByteWidth(plan_.word);
  }

  OperandPlan ChooseDirection(const Axis& own, int operand, Packing otherwise) const {
    // A convolution's longer runs would need a mask for the padding in each vector.
    const int64_t enough = plan_.form.op->Is(Opcode::kDot) || operand == 1
                               ? std::numeric_limits<int64_t>::max()
                               : plan_.lanes;
    const int64_t along = plan_.form.depth.ContiguousRun(operand, enough);
    const int64_t across = own.ContiguousRun(operand, enough);
    if (along > across) return {.packing = Packing::kAlongDepth, .run = along};
    if (across > along) return {.packing = Packing::kAcrossDepth, .run = across};
    return {.packing = otherwise};
  }

  bool IsPlainMatrix(const Axis& own, int operand) const {
    const Instruction& product = *plan_.form.op;
    return product.Is(Opcode::kDot) && product.operand_shape(operand).type() == plan_.word &&
           product.shape.type() == plan_.word && ArrayBehind(kernel_, product, operand) &&
           own.UniformStride(operand) && plan_.form.depth.UniformStride(operand);
  }

  void ChoosePacking() {
    codegen::ProductForm& form = plan_.form;
    const int a = form.row_operand;
    const int b = form.column_operand();
    plan_.a = ChooseDirection(form.rows, a, Packing::kAlongDepth);
    plan_.b = ChooseDirection(form.columns, b, Packing::kAcrossDepth);
    const bool a_pays = random_ ? random_->OneIn(2) : form.depth.UniformStride(a) == 1;
    if (a_pays && IsPlainMatrix(form.rows, a)) plan_.a.packing = Packing::kInPlace;
    const bool b_pays = random_ ? random_->OneIn(2) : rows() <= kMaxRowsForBInPlace;
    if (b_pays && form.columns.UniformStride(b) == 1 && IsPlainMatrix(form.columns, b))
      plan_.b.packing = Packing::kInPlace;

    if (!plan_.has_pairs) return;
    form.depth.dimensions.back().size /= 2;
    form.depth.dimensions.back().step *= 2;
    for (OperandPlan* operand : {&plan_.a, &plan_.b}) {
      if (operand->packing == Packing::kAlongDepth) operand->run = CeilDiv(operand->run, 2);
    }
  }

  // For one step of the depth, in half cycles, on a core with two multipliers and two load ports.
  double CostOfTile(int64_t tile_rows, int64_t vectors) const {
    constexpr int64_t kLatency = 8;
    // Between tiles that keep the multipliers busy, fewer loads are still better.
    constexpr double kWeightOfLoads = 0.2;
    if (tile_rows == 0 || vectors == 0) return 0;
    const int64_t loads = (tile_rows + vectors) * planes();
    const int64_t products = tile_rows * vectors * planes() * planes();
    return static_cast<double>(std::max({products, loads, kLatency})) +
           kWeightOfLoads * static_cast<double>(loads);
  }

  double CostOfAllTiles(int64_t tile_rows, int64_t vectors) const {
    const int64_t all_vectors = CeilDiv(columns(), plan_.lanes);
    const auto cost_of_rows = [&](int64_t count) {
      const int64_t full_tiles = all_vectors / vectors;
      return static_cast<double>(full_tiles) * CostOfTile(count, vectors) +
             CostOfTile(count, all_vectors % vectors);
    };
    const int64_t full_tiles = rows() / tile_rows;
    return static_cast<double>(full_tiles) * cost_of_rows(tile_rows) +
           cost_of_rows(rows() % tile_rows);
  }

  void ChooseTile() {
    double best = std::numeric_limits<double>::infinity();
    const int64_t most_vectors = std::min(kMaxTileVectors, CeilDiv(columns(), plan_.lanes));
    for (int64_t vectors = 1; vectors <= most_vectors; ++vectors) {
      for (const int64_t tile_rows : kTileRowChoices) {
        // The sums, a row of B, and an element of A.
        const int64_t registers = (tile_rows * vectors + vectors + 1) * planes();
        if (tile_rows > rows() || registers > machine_.vector_registers) continue;
        double cost = random_ ? random_->Fraction() : CostOfAllTiles(tile_rows, vectors);
        // A tile of another width is a second function to compile, and splits rows of B's memory.
        constexpr double kPenaltyForATail = 1.08;
        if (CeilDiv(columns(), plan_.lanes) % vectors != 0) cost *= kPenaltyForATail;
        if (cost >= best) continue;
        best = cost;
        plan_.tile_rows = tile_rows;
        plan_.tile_vectors = vectors;
      }
    }
  }

  void ChooseDepth() {
    int64_t most = kMaxBlockDepth;
    const bool b_overflows_caches =
        depth() * columns() * element_bytes() > 2 * machine_.cache_bytes * machine_.cores;
    const bool has_long_rows = columns() * element_bytes() >= kBytesOfLongRow;
    if (plan_.b.packing == Packing::kInPlace && b_overflows_caches && has_long_rows)
      most = kDepthOfStreamedB;
    if (random_) most = plan_.lanes * random_->Between(1, 3);
    int64_t unit = plan_.lanes;
    for (const OperandPlan& operand : {plan_.a, plan_.b}) {
      const int64_t with_run = std::lcm(unit, operand.run);
      if (operand.packing == Packing::kAlongDepth && with_run <= most) unit = with_run;
    }
    plan_.block_depth = BlockSize(depth(), CeilDiv(depth(), most), unit);
    const int64_t blocks = plan_.depth_blocks();
    if (IsFloat(plan_.word) && blocks > (random_ ? 2 : kMaxBlocksInOneSum))
      plan_.blocks_in_group = std::llround(std::sqrt(blocks));
  }

  // A strip is a multiple of this, or else it is a whole block.
  int64_t StripUnit() const {
    constexpr int64_t kLongestRun = 128;
    if (plan_.a.packing != Packing::kAcrossDepth) return plan_.tile_rows;
    const int64_t unit = std::lcm<int64_t>(plan_.tile_rows, plan_.lanes);
    const int64_t with_run = std::lcm(unit, plan_.a.run);
    return with_run <= kLongestRun ? with_run : unit;
  }

  // For each vector, in half cycles.
  static double CostOfPacking(Packing packing, bool is_b) {
    if (packing == Packing::kInPlace) return 2;
    return is_b && packing == Packing::kAlongDepth ? 14 : 7;
  }

  // Of the slowest core, for one step of the depth.
  double CostOfBlocks(int64_t block_rows, int64_t block_columns) const {
    const int64_t pieces =
        plan_.form.batch.extent() * CeilDiv(rows(), block_rows) * CeilDiv(columns(), block_columns);
    const auto height = static_cast<double>(block_rows);
    const auto width = static_cast<double>(block_columns);
    const double piece = height * width + height * CostOfPacking(plan_.a.packing, /*is_b=*/false) +
                         width * CostOfPacking(plan_.b.packing, /*is_b=*/true);
    return piece * static_cast<double>(CeilDiv(pieces, machine_.cores));
  }

  void ChooseBlocks(int64_t stage_tiles) {
    // Enough to spread the cost of a strip's loops, and no more, so that it stays in the cache.
    constexpr int64_t kRowsInAStrip = 24;
    const int64_t unit = StripUnit();
    plan_.strip_rows = random_ ? unit * random_->Between(1, 2) : RoundUp(kRowsInAStrip, unit);
    const int64_t half_cache = machine_.cache_bytes / 2 / element_bytes();
    const int64_t fewest_column_blocks = plan_.b.packing == Packing::kInPlace
                                             ? 1
                                             : CeilDiv(columns(), half_cache / plan_.block_depth);

    double best = std::numeric_limits<double>::infinity();
    const int64_t extra_blocks = random_ ? 3 : machine_.cores;
    for (int64_t more_columns = 0; more_columns <= extra_blocks; ++more_columns) {
      const int64_t width =
          BlockSize(columns(), fewest_column_blocks + more_columns, plan_.tile_columns());
      // The sums of a whole block are kept from one block of the depth to the next.
      const int64_t fewest_row_blocks =
          plan_.depth_blocks() == 1 ? 1 : CeilDiv(rows() * width, half_cache);
      for (int64_t more_rows = 0; more_rows <= extra_blocks; ++more_rows) {
        const int64_t height = BlockSize(rows(), fewest_row_blocks + more_rows, plan_.strip_rows);
        const double cost = random_ ? random_->Fraction() : CostOfBlocks(height, width);
        if (cost >= best) continue;
        best = cost;
        plan_.block_rows = height;
        plan_.block_columns = width;
      }
    }

    const int64_t batch = plan_.form.batch.extent();
    if (batch % stage_tiles != 0) {
      // Each tile of the stages is some rows of one batch, and they must be one block.
      plan_.block_rows = rows() / (stage_tiles / batch);
      plan_.block_columns = BlockSize(columns(), fewest_column_blocks, plan_.tile_columns());
      if (plan_.block_rows % plan_.strip_rows != 0)
        plan_.strip_rows = LargestDivisor(plan_.block_rows, 3 * plan_.strip_rows);
    }
    plan_.strip_rows = std::min(plan_.strip_rows, plan_.block_rows);
  }

  // The emitter counts on each axis having at most one length of short tile.
  void CheckSizes() const {
    const auto nests = [](int64_t extent, int64_t outer, int64_t inner) {
      return extent % outer == 0 || outer % inner == 0;
    };
    HLOV_CHECK(nests(rows(), plan_.block_rows, plan_.strip_rows));
    HLOV_CHECK(nests(rows(), plan_.strip_rows, plan_.tile_rows));
    HLOV_CHECK(nests(columns(), plan_.block_columns, plan_.tile_columns()));
    HLOV_CHECK(nests(depth(), plan_.block_depth, plan_.lanes));
  }

  void ChoosePrefetches() {
    const codegen::ProductForm& form = plan_.form;
    const bool is_matrix = form.op->Is(Opcode::kDot) &&
                           form.rows.UniformStride(codegen::kProductResult) &&
                           form.columns.UniformStride(codegen::kProductResult) == 1;
    if (!is_matrix || (kernel_.shape.byte_size() < machine_.cache_bytes / 2 && !random_)) return;
    for (const Position array : codegen::OperandsAndResults(kernel_)) {
      if (array.shape().is_array() && SameElementOrder(array.shape(), form.op->shape) &&
          (array.instruction == &kernel_ || form.op != &kernel_))
        plan_.prefetched.push_back(array);
    }
  }

  void LayOutScratch() {
    int64_t words = 0;
    const auto add_matrix = [&](int64_t height, int64_t width, bool pads) {
      int64_t stride = RoundUp(width, plan_.lanes);
      // An odd number of vectors spreads the rows over all sets of the cache.
      if (pads && stride / plan_.lanes % 2 == 0) stride += plan_.lanes;
      const ScratchMatrix matrix{.offset = words, .stride = stride, .plane = height * stride};
      words += planes() * matrix.plane;
      return matrix;
    };
    const int64_t panels = CeilDiv(plan_.block_columns, plan_.tile_columns());
    const int64_t panel_depth = RoundUp(plan_.block_depth, plan_.lanes);
    if (plan_.a.packing == Packing::kAlongDepth)
      plan_.packed_a = add_matrix(plan_.strip_rows, plan_.block_depth, /*pads=*/true);
    if (plan_.a.packing == Packing::kAcrossDepth)
      plan_.packed_a = add_matrix(plan_.block_depth, plan_.strip_rows, /*pads=*/false);
    if (plan_.b.packing != Packing::kInPlace)
      plan_.packed_b = add_matrix(panels, panel_depth * plan_.tile_columns(), /*pads=*/true);
    if (plan_.b.packing == Packing::kAlongDepth)
      plan_.staged_b = add_matrix(plan_.lanes, plan_.block_depth, /*pads=*/true);
    const int64_t kept_rows = plan_.depth_blocks() == 1 ? plan_.strip_rows : plan_.block_rows;
    plan_.sums = add_matrix(kept_rows, plan_.block_columns, /*pads=*/true);
    if (plan_.blocks_in_group)
      plan_.totals = add_matrix(kept_rows, plan_.block_columns, /*pads=*/true);
    plan_.scratch_bytes = words * ByteWidth(plan_.word);
  }

  Instruction& kernel_;
  const Machine& machine_;
  ProductPlan plan_;
  // If set, it makes the choices that only matter for speed.
  std::optional<Random> random_;
};

const char* NameOf(Packing packing) {
  switch (packing) {
    case Packing::kInPlace: return "in place";
    case Packing::kAlongDepth: return "packed along the depth";
    case Packing::kAcrossDepth: return "packed across the depth";
  }
  HLOV_UNREACHABLE();
}

}  // namespace

std::string ProductPlan::ToString() const {
  return absl::StrFormat(
      "product of %d x (%d x %d x %d) in %s; blocks %d x %d x %d, strips of %d, tiles %d x %d; "
      "A %s, B %s",
      form.batch.extent(), form.rows.extent(), form.columns.extent(), form.depth.extent(),
      has_pairs ? "pairs of s16" : Name(word), block_rows, block_columns, block_depth, strip_rows,
      tile_rows, tile_columns(), NameOf(a.packing), NameOf(b.packing));
}

ProductPlan PlanProduct(Instruction& kernel, const Instruction& product, const Tuning& tuning,
                        int64_t stage_tiles) {
  return ProductPlanner(kernel, product, tuning).Run(stage_tiles);
}

std::optional<Position> ArrayBehind(const Instruction& kernel, const Instruction& product,
                                    int operand) {
  Instruction* source = product.operand(operand);
  if (&kernel == &product) return Position{source, 0};
  while (source->Is(Opcode::kBitcast)) source = source->operand(0);
  if (!source->Is(Opcode::kParameter)) return std::nullopt;
  // An operand need not have the layout that the fused computation gives its parameter.
  if (!SameElementOrder(source->shape, kernel.operand_shape(source->parameter_number)))
    return std::nullopt;
  return Position{source, 0};
}

}  // namespace hlov::cpu
