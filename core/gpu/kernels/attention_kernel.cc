// A fusion of the form of core/kernel/attention_form.h as one kernel, which never stores the
// scores.
//
// A block has 64 rows of one batch, and passes over the keys 64 at a time: once for each reduction,
// and once for the result. Each time it multiplies out that tile of scores, and applies the
// fusion's own ops to them in shared memory. For a softmax, the first pass finds the rows' maxima,
// the second sums the exponentials, and the third multiplies the weights with the values.
//
// In a product the block's threads stand in a square of 16 by 16. The thread at (y, x) has the sums
// of rows y, y + 16, ... and columns x, x + 16, ... in its registers.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/codegen/products.h"
#include "hlov/core/gpu/kernels/kernels.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/attention_form.h"
#include "hlov/core/kernel/product_form.h"

namespace hlov::gpu {
namespace {

using codegen::AttentionForm;
using llvm::Value;

constexpr ElementType kSumType = ElementType::kF32;
constexpr int64_t kSide = 16;
static_assert(kSide * kSide == kBlockThreads);
constexpr int64_t kTile = 64;
// So many terms of a product are in shared memory at a time.
constexpr int64_t kTerms = 16;

// With one more column, so that the elements of a column lie in different banks.
Shape Padded(int64_t rows, int64_t columns) { return Shape::Array(kSumType, {rows, columns + 1}); }

// The product of a kTile by `depth` and a `depth` by `columns` matrix, by the whole block.
class TileProduct {
 public:
  // It is called where the element is wanted, and calls `give` unless that is zero.
  using Give = absl::FunctionRef<void(const IrElement&)>;
  using Factor = absl::FunctionRef<void(const Affine& line, const Affine& term, Give give)>;

  // `left` and `right` are shared memory for kTerms terms of each row and column.
  TileProduct(KernelWriter& kernel, const codegen::EmitOptions& options, IrArray left,
              IrArray right, int64_t columns)
      : kernel_(kernel),
        ops_(kernel.nest(), options),
        left_(std::move(left)),
        right_(std::move(right)),
        own_columns_(CeilDiv(columns, kSide)),
        place_(kernel.indices().DivideWithRemainder(kernel.thread(), kSide)),
        sums_(kernel.builder(), std::vector<ElementType>(kOwnRows * own_columns_, kSumType)) {
    sums_.Set(IrElements(sums_.size(), Zero()));
  }

  // Adds to the sums. A barrier ends it.
  void Multiply(int64_t depth, Factor left, Factor right) {
    kernel_.nest().For(CeilDiv(depth, kTerms), [&](const Affine& chunk) {
      Fetch(left_, kTile, chunk, depth, left);
      Fetch(right_, own_columns_ * kSide, chunk, depth, right);
      kernel_.Barrier();
      kernel_.nest().For(kTerms, [&](const Affine& term) { AddTerm(term); });
      kernel_.Barrier();
    });
  }

  void ForOwnSums(absl::FunctionRef<void(const Affine& row, const Affine& column, const IrElement&)>
                      emit) const {
    ForEachIndex({kOwnRows, own_columns_}, [&](IntSpan at) {
      emit(Row(at[0]), Column(at[1]), sums_[at[0] * own_columns_ + at[1]].Get());
    });
  }

 private:
  static constexpr int64_t kOwnRows = kTile / kSide;

  IrElement Zero() const {
    return {.value = llvm::ConstantFP::getZero(kernel_.builder().getFloatTy())};
  }
  Affine Row(int64_t i) const { return place_.quotient + i * kSide; }
  Affine Column(int64_t i) const { return place_.remainder + i * kSide; }

  void Fetch(const IrArray& to, int64_t lines, const Affine& chunk, int64_t depth, Factor factor) {
    kernel_.ForShare(lines * kTerms, [&](const Affine& number) {
      const QuotientAndRemainder split = kernel_.indices().DivideWithRemainder(number, kTerms);
      const Coordinates at = {split.quotient, split.remainder};
      kernel_.Store(to, at, Zero());
      kernel_.IfBelow(chunk * kTerms + at[1], depth, [&](const Affine& term) {
        factor(at[0], term, [&](const IrElement& element) { kernel_.Store(to, at, element); });
      });
    });
  }

  void AddTerm(const Affine& term) {
    IrElements columns;
    for (int64_t j = 0; j < own_columns_; ++j)
      columns.push_back(kernel_.Load(right_, {Column(j), term}));
    for (int64_t i = 0; i < kOwnRows; ++i) {
      const IrElement row = kernel_.Load(left_, {Row(i), term});
      for (int64_t j = 0; j < own_columns_; ++j) {
        const codegen::ElementVariable& sum = sums_[i * own_columns_ + j];
        const IrElement product = ops_.Arithmetic(Opcode::kMultiply, kSumType, row, columns[j]);
        sum.Set(ops_.Arithmetic(Opcode::kAdd, kSumType, sum.Get(), product));
      }
    }
  }

  KernelWriter& kernel_;
  codegen::ElementOps ops_;
  const IrArray left_;
  const IrArray right_;
  const int64_t own_columns_;
  const QuotientAndRemainder place_;
  const codegen::Accumulators sums_;
};

int64_t SizeOfWeights(const AttentionForm& form, IntSpan dimensions) {
  return Product(Pick(form.weights()->shape.dimensions(), dimensions));
}

class AttentionWriter {
 public:
  AttentionWriter(ProgramWriter& program, KernelWriter& kernel, Instruction& fusion,
                  const AttentionForm& form)
      : program_(program),
        kernel_(kernel),
        fusion_(fusion),
        form_(form),
        rows_(SizeOfWeights(form, form.rows)),
        keys_(SizeOfWeights(form, {form.key})),
        place_(kernel.indices().DivideWithRemainder(kernel.block(), CeilDiv(rows_, kTile))),
        tile_(kernel.NewSharedArray(Padded(kTile, kTile))),
        left_(kernel.NewSharedArray(Padded(kTile, kTerms))),
        right_(kernel.NewSharedArray(Padded(AttentionForm::kMaxValueColumns, kTerms))) {}

  void Write() {
    for (Instruction* reduction : form_.reductions) EmitReduction(*reduction);
    EmitResult();
  }

 private:
  using Give = TileProduct::Give;

  // Each coordinate is an atom of its own, so that views find it again.
  Coordinates Unflatten(const Affine& number, const IntList& sizes) {
    IntList minor_to_major = Sequence(std::ssize(sizes));
    absl::c_reverse(minor_to_major);
    Coordinates at = kernel_.indices().Delinearize(number, sizes, minor_to_major);
    for (size_t d = 0; d < at.size(); ++d) {
      if (sizes[d] > 1)
        at[d] = kernel_.indices().FromValue(kernel_.indices().ValueOf(at[d]), sizes[d] - 1);
    }
    return at;
  }

  Coordinates InWeights(const Affine& row, const Affine& key) {
    const IntList& sizes = form_.weights()->shape.dimensions();
    Coordinates at(sizes.size());
    codegen::SetCoordinates(at, form_.batch, Unflatten(place_.quotient, Pick(sizes, form_.batch)));
    codegen::SetCoordinates(at, form_.rows, Unflatten(row, Pick(sizes, form_.rows)));
    at[form_.key] = Unflatten(key, {keys_})[0];
    return at;
  }

  Coordinates In(const Instruction& op, const Coordinates& in_weights) const {
    Coordinates at;
    for (const int64_t label : form_.labels.at(&op))
      at.push_back(label == AttentionForm::kNoLabel ? Affine() : in_weights[label]);
    return at;
  }

  IntList ValueSizes() const {
    const DotDimensions dot(*form_.result);
    const IntList& free = form_.weights_operand == 0 ? dot.rhs.free : dot.lhs.free;
    return Pick(form_.result->operand_shape(1 - form_.weights_operand).dimensions(), free);
  }

  Coordinates InResult(const Affine& row, const Affine& column) {
    const Coordinates in_weights = InWeights(row, /*key=*/0);
    Coordinates at;
    for (const int64_t d : Concat(form_.batch, form_.rows)) at.push_back(in_weights[d]);
    const Coordinates columns = Unflatten(column, ValueSizes());
    at.insert(form_.weights_operand == 0 ? at.end() : at.begin() + std::ssize(form_.batch),
              columns.begin(), columns.end());
    return at;
  }

  // These pass on the number among all rows or keys, unless that is past the last.
  void IfRow(const Affine& in_tile, absl::FunctionRef<void(const Affine&)> emit) {
    kernel_.IfBelow(place_.remainder * kTile + in_tile, rows_, emit);
  }
  void IfKey(const Affine& step, const Affine& in_tile,
             absl::FunctionRef<void(const Affine&)> emit) {
    kernel_.IfBelow(step * kTile + in_tile, keys_, emit);
  }

  IrElement FactorOf(const Instruction& dot, int operand, const Coordinates& at,
                     const Coordinates& term) {
    codegen::KernelBody body = kernel_.NewBody(fusion_);
    return codegen::EmitTileFactor(body.emitter(), dot, operand, at, term);
  }

  void EmitScores(const Affine& step) {
    const Instruction& dot = *form_.scores;
    const IntList sizes = codegen::ProductTermSizes(dot);
    const auto factor = [&](int operand, const Coordinates& in_weights, const Affine& term) {
      return FactorOf(dot, operand, In(dot, in_weights), Unflatten(term, sizes));
    };
    const auto query = [&](const Affine& line, const Affine& term, Give give) {
      IfRow(line, [&](const Affine& row) {
        give(factor(form_.queries_operand, InWeights(row, /*key=*/0), term));
      });
    };
    const auto key = [&](const Affine& line, const Affine& term, Give give) {
      IfKey(step, line, [&](const Affine& number) {
        give(factor(1 - form_.queries_operand, InWeights(/*row=*/0, number), term));
      });
    };
    TileProduct product(kernel_, program_.emit_options(), left_, right_, kTile);
    product.Multiply(Product(sizes), query, key);
    product.ForOwnSums([&](const Affine& row, const Affine& column, const IrElement& sum) {
      kernel_.Store(tile_, {row, column}, sum);
    });
    kernel_.Barrier();
  }

  // Leaves the elements of `op` for this step's keys in the tile.
  void EmitTileOf(Instruction& op, const Affine& step) {
    EmitScores(step);
    llvm::IRBuilderBase& b = kernel_.builder();
    const auto replace = [&](const Coordinates& in_tile, const Coordinates& at) {
      codegen::KernelBody body = kernel_.NewBody(fusion_);
      for (const auto& [reduction, region] : finished_)
        body.emitter().Bind({reduction, 0}, kernel_.GlobalArray(region, reduction->shape));
      const Instruction& scores = *form_.scores;
      const IrElement score =
          codegen::Convert(b, kernel_.Load(tile_, in_tile), kSumType, scores.shape.type());
      body.emitter().Provide(scores, {.coordinates = In(scores, at)}, score);
      const IrElement element = body.emitter().Emit({&op, 0}, {.coordinates = In(op, at)});
      kernel_.Store(tile_, in_tile, codegen::Convert(b, element, op.shape.type(), kSumType));
    };
    kernel_.ForShare(kTile * kTile, [&](const Affine& number) {
      const QuotientAndRemainder split = kernel_.indices().DivideWithRemainder(number, kTile);
      IfRow(split.quotient, [&](const Affine& row) {
        IfKey(step, split.remainder, [&](const Affine& key) {
          replace({split.quotient, split.remainder}, InWeights(row, key));
        });
      });
    });
    kernel_.Barrier();
  }

  // A thread for each row folds each tile, and then adds that to its total. So a long sum is
  // blocked.
  void EmitReduction(Instruction& reduce) {
    llvm::IRBuilderBase& b = kernel_.builder();
    const ElementType type = reduce.shape.type();
    const codegen::ElementVariable total(b, type);
    const codegen::ElementVariable part(b, type);
    const auto fold = [&](const codegen::ElementVariable& into, const IrElement& next) {
      codegen::ElementEmitter emitter(kernel_.nest(), program_.emit_options());
      into.Set(emitter.EmitCall(*reduce.callee(), {into.Get(), next})[0]);
    };
    total.Set(kernel_.NewBody(fusion_).emitter().EmitOperand(reduce, 1, codegen::kScalarIndex));
    const auto for_own_row =
        [&](absl::FunctionRef<void(const Affine& in_tile, const Affine& row)> emit) {
          kernel_.IfBelow(kernel_.thread(), kTile, [&](const Affine& in_tile) {
            IfRow(in_tile, [&](const Affine& row) { emit(in_tile, row); });
          });
        };
    kernel_.nest().For(CeilDiv(keys_, kTile), [&](const Affine& step) {
      EmitTileOf(*reduce.operand(0), step);
      for_own_row([&](const Affine& in_tile, const Affine&) {
        const auto load = [&](const Affine& key) {
          return codegen::Convert(b, kernel_.Load(tile_, {in_tile, key}), kSumType, type);
        };
        part.Set(load(0));
        kernel_.nest().For(kTile - 1, [&](const Affine& i) {
          IfKey(step, i + 1, [&](const Affine&) { fold(part, load(i + 1)); });
        });
        fold(total, part.Get());
      });
    });
    // The barriers of the next product come before the tile is written again, or this is read.
    const Region region = program_.AllocateScratch(reduce.shape.byte_size());
    for_own_row([&](const Affine&, const Affine& row) {
      kernel_.Store(kernel_.GlobalArray(region, reduce.shape),
                    In(reduce, InWeights(row, /*key=*/0)), total.Get());
    });
    finished_.emplace_back(&reduce, region);
  }

  void EmitResult() {
    const int64_t columns = Product(ValueSizes());
    TileProduct product(kernel_, program_.emit_options(), left_, right_, columns);
    kernel_.nest().For(CeilDiv(keys_, kTile), [&](const Affine& step) {
      EmitTileOf(*form_.weights(), step);
      const auto weight = [&](const Affine& line, const Affine& term, Give give) {
        IfKey(step, term, [&](const Affine&) { give(kernel_.Load(tile_, {line, term})); });
      };
      const auto value = [&](const Affine& line, const Affine& term, Give give) {
        kernel_.IfBelow(line, columns, [&](const Affine& column) {
          IfKey(step, term, [&](const Affine& key) {
            give(FactorOf(*form_.result, 1 - form_.weights_operand, InResult(/*row=*/0, column),
                          {key}));
          });
        });
      };
      product.Multiply(kTile, weight, value);
    });
    product.ForOwnSums([&](const Affine& line, const Affine& any_column, const IrElement& sum) {
      IfRow(line, [&](const Affine& row) {
        kernel_.IfBelow(any_column, columns, [&](const Affine& column) {
          const IrElement element =
              codegen::Convert(kernel_.builder(), sum, kSumType, fusion_.shape.type());
          kernel_.Store(kernel_.GlobalArray({&fusion_, 0}), InResult(row, column), element);
        });
      });
    });
  }

  ProgramWriter& program_;
  KernelWriter& kernel_;
  Instruction& fusion_;
  const AttentionForm& form_;
  const int64_t rows_;
  const int64_t keys_;
  // The batch, and the tile of rows.
  const QuotientAndRemainder place_;
  const IrArray tile_;
  const IrArray left_;
  const IrArray right_;
  // The reductions so far, and where their results are.
  std::vector<std::pair<Instruction*, Region>> finished_;
};

}  // namespace

std::optional<Steps> EmitAttention(ProgramWriter& program, Instruction& op) {
  if (!op.Is(Opcode::kFusion) || program.options().strict_float) return std::nullopt;
  const std::optional<AttentionForm> form =
      AttentionForm::Of(*op.callee()->root(), Users(*op.callee()));
  if (!form) return std::nullopt;
  const int64_t blocks =
      SizeOfWeights(*form, form->batch) * CeilDiv(SizeOfWeights(*form, form->rows), kTile);
  return Steps{program.AddKernel(op.name, blocks, kBlockThreads, [&](KernelWriter& kernel) {
    AttentionWriter(program, kernel, op, *form).Write();
  })};
}

}  // namespace hlov::gpu
