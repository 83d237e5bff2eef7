// A cumulative sum, or another scan whose reducer may be regrouped, as a tree of chunks.
//
// One kernel folds each chunk of a line, those totals are scanned in the same way, and a last
// kernel scans each chunk from the total of all before it. With chunks of two:
//
//   1 2 | 3 4 | 5     has the totals   3 7 5,   whose scan is   3 10 15,   and so gives
//   1 3 | 3+3 3+7 | 10+5
//
// The initial value is applied as each result is stored, so it need not be an identity.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/gpu/kernels/kernels.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/reducers.h"

namespace hlov::gpu {
namespace {

// A thread's chunk of f32 is two whole sectors of memory.
constexpr int64_t kChunk = 16;
// With this many lines, a thread for each keeps the GPU busy.
constexpr int64_t kLinesThatFill = 1 << 15;

// The lines that one level of the tree scans.
struct Level {
  int64_t length = 0;
  std::function<IrElements(KernelWriter&, const Affine& line, const Affine& i)> load;
  std::function<void(KernelWriter&, const Affine& line, const Affine& i, const IrElements&)> store;
};

class ScanWriter {
 public:
  ScanWriter(ProgramWriter& program, Instruction& op, codegen::IterationSpace space, int64_t chunk)
      : program_(program),
        op_(op),
        root_(codegen::RootOf(op)),
        space_(std::move(space)),
        dimension_(*space_.scan_dimension),
        lines_(space_.shape.element_count()),
        chunk_(chunk),
        is_along_rows_(codegen::MinorDimension(op.shape.leaf(0)) == dimension_) {
    for (const Shape& leaf : op.shape.leaves()) {
      types_.push_back(leaf.type());
      wide_types_.push_back(IsSum(root_) ? AccumulatorType(leaf.type()) : leaf.type());
    }
  }

  Steps Write() && {
    const auto load = [&](KernelWriter& kernel, const Affine& line, const Affine& i) {
      return Operands(kernel, /*first=*/0, {.coordinates = PlaceOf(kernel, line, i)});
    };
    const auto store = [&](KernelWriter& kernel, const Affine& line, const Affine& i,
                           const IrElements& folded) {
      const IrElements initial = Operands(kernel, VariadicCount(root_), codegen::kScalarIndex);
      const IrElements results =
          ConvertEach(kernel.builder(), Combine(kernel, initial, folded), wide_types_, types_);
      for (int leaf = 0; leaf < std::ssize(results); ++leaf)
        kernel.Store(kernel.GlobalArray({&op_, leaf}), PlaceOf(kernel, line, i), results[leaf]);
    };
    Scan({.length = root_.operand_shape(0).dimension(dimension_), .load = load, .store = store});
    return std::move(steps_);
  }

 private:
  using ChunkBody = absl::FunctionRef<void(KernelWriter&, const Affine& line, const Affine& chunk)>;

  Coordinates PlaceOf(KernelWriter& kernel, const Affine& line, const Affine& i) const {
    Coordinates at = kernel.indices().Delinearize(line, space_.shape.dimensions(),
                                                  space_.shape.minor_to_major());
    const WindowDimension& window = root_[attr::kWindow][dimension_];
    const bool is_backwards = window.pad_high != 0;
    at[dimension_] = is_backwards ? window.size - 1 - i : i;
    return at;
  }

  IrElements Operands(KernelWriter& kernel, int first, const GuardedIndex& index) const {
    codegen::KernelBody body = kernel.NewBody(op_);
    IrElements elements;
    for (int i = 0; i < VariadicCount(root_); ++i)
      elements.push_back(body.emitter().EmitOperand(root_, first + i, index));
    return ConvertEach(kernel.builder(), elements, types_, wide_types_);
  }

  IrElements Combine(KernelWriter& kernel, const IrElements& left, const IrElements& right) const {
    codegen::KernelBody body = kernel.NewBody(op_);
    if (IsSum(root_)) return body.emitter().ops().AddEach(wide_types_, left, right);
    return body.emitter().EmitCall(*root_.callee(), codegen::Concatenated(left, right));
  }

  // Neighbouring threads take whatever is nearest in memory.
  void AddThreadPerChunk(int64_t chunks, ChunkBody emit) {
    const auto emit_thread = [&](KernelWriter& kernel, const Affine& thread) {
      const auto [major, minor] =
          kernel.indices().DivideWithRemainder(thread, is_along_rows_ ? chunks : lines_);
      emit(kernel, is_along_rows_ ? major : minor, is_along_rows_ ? minor : major);
    };
    steps_.push_back(program_.AddThreads(op_, lines_ * chunks, emit_thread));
  }

  // Folds in all but the first element of the chunk, and shows each result to `visit`.
  void FoldRest(KernelWriter& kernel, const Level& level, const Affine& line, const Affine& chunk,
                const codegen::Accumulators& so_far, codegen::LoopNest::Body visit) const {
    kernel.nest().For(chunk_ - 1, [&](const Affine& step) {
      kernel.IfBelow(chunk * chunk_ + step + 1, level.length, [&](const Affine& i) {
        so_far.Set(Combine(kernel, so_far.Get(), level.load(kernel, line, i)));
        visit(i);
      });
    });
  }

  Level NewScratch(int64_t length) const {
    std::vector<std::pair<Region, Shape>> arrays;
    for (const ElementType type : wide_types_) {
      const Shape shape = Shape::Array(type, {lines_, length})
                              .WithLayout(is_along_rows_ ? IntList{1, 0} : IntList{0, 1});
      arrays.emplace_back(program_.AllocateScratch(shape.byte_size()), shape);
    }
    const auto load = [arrays](KernelWriter& kernel, const Affine& line, const Affine& i) {
      IrElements elements;
      for (const auto& [region, shape] : arrays)
        elements.push_back(kernel.Load(kernel.GlobalArray(region, shape), {line, i}));
      return elements;
    };
    const auto store = [arrays](KernelWriter& kernel, const Affine& line, const Affine& i,
                                const IrElements& elements) {
      for (size_t k = 0; k < arrays.size(); ++k)
        kernel.Store(kernel.GlobalArray(arrays[k].first, arrays[k].second), {line, i}, elements[k]);
    };
    return {.length = length, .load = load, .store = store};
  }

  // Gives the scanned totals of the level's chunks.
  Level ScanTotals(const Level& level, int64_t chunks) {
    Level totals = NewScratch(chunks);
    AddThreadPerChunk(chunks, [&](KernelWriter& kernel, const Affine& line, const Affine& chunk) {
      const codegen::Accumulators total(kernel.builder(), wide_types_);
      total.Set(level.load(kernel, line, chunk * chunk_));
      FoldRest(kernel, level, line, chunk, total, [](const Affine&) {});
      totals.store(kernel, line, chunk, total.Get());
    });
    Scan(totals);
    return totals;
  }

  void Scan(const Level& level) {
    const int64_t chunks = CeilDiv(level.length, chunk_);
    const Level totals = chunks > 1 ? ScanTotals(level, chunks) : Level();
    AddThreadPerChunk(chunks, [&](KernelWriter& kernel, const Affine& line, const Affine& chunk) {
      const codegen::Accumulators so_far(kernel.builder(), wide_types_);
      so_far.Set(level.load(kernel, line, chunk * chunk_));
      if (chunks > 1) {
        llvm::Value* is_later = kernel.builder().CreateIsNotNull(kernel.indices().ValueOf(chunk));
        kernel.nest().If(is_later, [&] {
          const Affine before = (chunk - 1).Within(0, chunks - 1);
          so_far.Set(Combine(kernel, totals.load(kernel, line, before), so_far.Get()));
        });
      }
      const auto store = [&](const Affine& i) { level.store(kernel, line, i, so_far.Get()); };
      store(chunk * chunk_);
      FoldRest(kernel, level, line, chunk, so_far, store);
    });
  }

  ProgramWriter& program_;
  Instruction& op_;
  const Instruction& root_;
  const codegen::IterationSpace space_;
  const int64_t dimension_;
  const int64_t lines_;
  const int64_t chunk_;
  const bool is_along_rows_;
  std::vector<ElementType> types_;
  std::vector<ElementType> wide_types_;
  Steps steps_;
};

}  // namespace

std::optional<Steps> EmitScan(ProgramWriter& program, Instruction& op) {
  const Instruction& root = codegen::RootOf(op);
  if (!root.Is(Opcode::kReduceWindow) || !codegen::MayReorder(root, program.emit_options()))
    return std::nullopt;
  codegen::IterationSpace space = codegen::IterationSpaceOf(op, program.emit_options());
  const int64_t lines = space.shape.element_count();
  if (!space.scan_dimension || lines == 0 || lines >= kLinesThatFill) return std::nullopt;
  // A low `min_parallel_work` gives even short lines a tree.
  const int64_t chunk = std::clamp<int64_t>(program.options().min_parallel_work, 2, kChunk);
  if (root.operand_shape(0).dimension(*space.scan_dimension) <= chunk * chunk) return std::nullopt;
  return ScanWriter(program, op, std::move(space), chunk).Write();
}

}  // namespace hlov::gpu
