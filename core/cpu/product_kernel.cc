#include "hlov/core/cpu/product_kernel.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/codegen/products.h"
#include "hlov/core/cpu/axis_loops.h"
#include "hlov/core/cpu/micro_kernels.h"

namespace hlov::cpu {
namespace {

using codegen::Affine;
using codegen::Coordinates;
using codegen::IrElement;
using llvm::Value;

class ProductEmitter {
 public:
  ProductEmitter(codegen::KernelBody& body, Instruction& kernel, const ProductPlan& plan,
                 const KernelMemory& memory)
      : body_(body),
        kernel_(kernel),
        array_of_(memory.array_of),
        plan_(plan),
        form_(plan.form),
        nest_(body.emitter().nest()),
        b_(nest_.builder()),
        loops_(nest_, plan.lanes),
        scratch_{.address = memory.scratch,
                 .shape = Shape::Array(plan.word, {plan.scratch_bytes / ByteWidth(plan.word)})},
        first_term_(codegen::ProductTermSizes(*form_.op).size()) {}

  void EmitPiece(const Affine& piece) {
    const Coordinates place = nest_.indices().Delinearize(
        piece, {form_.batch.extent(), plan_.row_blocks(), plan_.column_blocks()}, {2, 1, 0});
    batch_ = loops_.Advance(Coordinates(form_.op->shape.rank()), form_.batch, place[0]);
    const AxisPart rows = loops_.Part(form_.rows, place[1] * plan_.block_rows, plan_.block_rows);
    const AxisPart columns =
        loops_.Part(form_.columns, place[2] * plan_.block_columns, plan_.block_columns);
    nest_.For(plan_.depth_blocks(), [&](const Affine& block) {
      const AxisPart depth = loops_.Part(form_.depth, block * plan_.block_depth, plan_.block_depth);
      PackB(columns, depth);
      Value* is_last = b_.CreateICmpEQ(ValueOf(block), b_.getInt64(plan_.depth_blocks() - 1));
      loops_.ForSteps(rows, plan_.strip_rows, [&](const Affine& start) {
        const AxisPart strip = loops_.Part(form_.rows, rows.first + start, plan_.strip_rows);
        const Affine first_sum = plan_.depth_blocks() == 1 ? 0 : start * plan_.sums.stride;
        PackA(strip, depth);
        const int64_t group_size = plan_.blocks_in_group.value_or(plan_.depth_blocks());
        const auto [group, in_group] = nest_.indices().DivideWithRemainder(block, group_size);
        Multiply(strip, columns, depth, first_sum, b_.CreateIsNotNull(ValueOf(in_group)), is_last);
        if (plan_.blocks_in_group) {
          Value* ends_group = b_.CreateICmpEQ(ValueOf(in_group), b_.getInt64(group_size - 1));
          Value* is_first_group = b_.CreateIsNull(ValueOf(group));
          nest_.If(b_.CreateOr(ends_group, is_last),
                   [&] { AddToTotals(strip, columns, first_sum, is_first_group); });
        }
        nest_.If(is_last, [&] { Finish(strip, columns, first_sum); });
      });
    });
  }

 private:
  // Where an element goes in a matrix, from its indices in the parts of its own axis and the depth.
  using Place = absl::FunctionRef<Affine(const Affine& own, const Affine& depth)>;

  Value* ValueOf(const Affine& sum) { return nest_.indices().ValueOf(sum); }
  llvm::Module& code() const { return *b_.GetInsertBlock()->getModule(); }

  // ---- Scratch memory.

  Value* Advance(Value* address, const Affine& words) {
    return b_.CreateGEP(codegen::RegisterType(b_, plan_.word), address, ValueOf(words));
  }
  Value* AddressIn(const ScratchMatrix& matrix, const Affine& offset) {
    return Advance(scratch_.address, offset + matrix.offset);
  }

  void StoreIn(const ScratchMatrix& matrix, const Affine& offset, const IrElement& element) {
    const Affine real = offset + matrix.offset;
    Store(nest_, scratch_, {.coordinates = {real}}, {.value = element.value});
    if (plan_.is_complex)
      Store(nest_, scratch_, {.coordinates = {real + matrix.plane}}, {.value = element.imaginary});
  }

  IrElement LoadFrom(const ScratchMatrix& matrix, const Affine& offset) {
    const Affine real = offset + matrix.offset;
    IrElement element = Load(nest_, scratch_, {.coordinates = {real}});
    if (plan_.is_complex)
      element.imaginary = Load(nest_, scratch_, {.coordinates = {real + matrix.plane}}).value;
    return element;
  }

  // ---- Packing.

  IrElement EmitWord(int operand, const Coordinates& result, Coordinates term) {
    const auto factor = [&] {
      const IrElement element = EmitTileFactor(body_.emitter(), *form_.op, operand, result, term);
      const ElementType type = form_.op->shape.type();
      return IsInexact(type) ? element : Convert(b_, element, type, plan_.word);
    };
    const IrElement first = factor();
    if (!plan_.has_pairs) return first;
    const codegen::AxisDimension& paired = form_.depth.dimensions.back();
    term[paired.dimension] = term[paired.dimension] + paired.step / 2;
    Value* second = factor().value;
    Value* low = b_.CreateAnd(codegen::SplatLike(b_, first.value, second), 0xffff);
    return {.value = b_.CreateOr(low, b_.CreateShl(codegen::SplatLike(b_, second, low), 16))};
  }

  void Pack(int operand, const OperandPlan& how, const AxisPart& own, const AxisPart& depth,
            const ScratchMatrix& matrix, Place place) {
    if (how.packing == Packing::kAlongDepth) {
      loops_.ForIndices(own, batch_, [&](const Affine& i, const Coordinates& result) {
        loops_.ForVectors(depth, how.run, first_term_,
                          [&](const Affine& k, const Coordinates& term) {
                            StoreIn(matrix, place(i, k), EmitWord(operand, result, term));
                          });
      });
      return;
    }
    loops_.ForIndices(depth, first_term_, [&](const Affine& k, const Coordinates& term) {
      loops_.ForVectors(own, how.run, batch_, [&](const Affine& i, const Coordinates& result) {
        StoreIn(matrix, place(i, k), EmitWord(operand, result, term));
      });
    });
  }

  Affine PlaceInA(const Affine& row, const Affine& k) const {
    const int64_t stride = plan_.packed_a.stride;
    return plan_.a.packing == Packing::kAlongDepth ? row * stride + k : k * stride + row;
  }

  Affine PlaceInB(const Affine& column, const Affine& k) {
    const auto [panel, in_panel] =
        nest_.indices().DivideWithRemainder(column, plan_.tile_columns());
    return panel * plan_.packed_b.stride + k * plan_.tile_columns() + in_panel;
  }

  void PackA(const AxisPart& strip, const AxisPart& depth) {
    if (plan_.a.packing == Packing::kInPlace) return;
    Pack(form_.row_operand, plan_.a, strip, depth, plan_.packed_a,
         [&](const Affine& row, const Affine& k) { return PlaceInA(row, k); });
  }

  void PackB(const AxisPart& columns, const AxisPart& depth) {
    if (plan_.b.packing == Packing::kInPlace) return;
    if (plan_.b.packing == Packing::kAcrossDepth) {
      Pack(form_.column_operand(), plan_.b, columns, depth, plan_.packed_b,
           [&](const Affine& column, const Affine& k) { return PlaceInB(column, k); });
      return;
    }
    const ScratchMatrix& staged = plan_.staged_b;
    llvm::Function* transpose = TransposeFunction(code(), ByteWidth(plan_.word), plan_.lanes);
    loops_.ForSteps(columns, plan_.lanes, [&](const Affine& start) {
      const AxisPart group = loops_.Part(form_.columns, columns.first + start, plan_.lanes);
      Pack(form_.column_operand(), plan_.b, group, depth, staged,
           [&](const Affine& column, const Affine& k) { return column * staged.stride + k; });
      loops_.ForSteps(depth, plan_.lanes, [&](const Affine& k) {
        for (int plane = 0; plane < (plan_.is_complex ? 2 : 1); ++plane) {
          Value* from = AddressIn(staged, k + plane * staged.plane);
          Value* to = AddressIn(plan_.packed_b, PlaceInB(start, k) + plane * plan_.packed_b.plane);
          b_.CreateCall(transpose,
                        {from, b_.getInt64(staged.stride), to, b_.getInt64(plan_.tile_columns())});
        }
      });
    });
  }

  // ---- Tiles.

  // Of an operand that is read in place.
  Value* AddressInOperand(int operand, const codegen::Axis& own, const Affine& index,
                          const Affine& k) {
    Affine offset = index * *own.UniformStride(operand) + k * *form_.depth.UniformStride(operand);
    for (const codegen::AxisDimension& d : form_.batch.dimensions)
      offset = offset + batch_[d.dimension] * d.strides[operand];
    const Position array = *ArrayBehind(kernel_, *form_.op, operand);
    return Advance(body_.emitter().BoundArray(array).address, offset);
  }

  llvm::Function* TileFunction(int64_t rows, int64_t width) const {
    TileProduct tile{.word = plan_.word,
                     .is_complex = plan_.is_complex,
                     .has_pairs = plan_.has_pairs,
                     .lanes = plan_.lanes,
                     .rows = rows,
                     .vectors = CeilDiv(width, plan_.lanes),
                     .a_row_stride = PlaceInA(1, 0).constant,
                     .a_depth_stride = PlaceInA(0, 1).constant,
                     .b_depth_stride = plan_.tile_columns(),
                     .a_plane = plan_.packed_a.plane,
                     .b_plane = plan_.packed_b.plane,
                     .sums_plane = plan_.sums.plane};
    if (plan_.a.packing == Packing::kInPlace) {
      tile.a_row_stride = *form_.rows.UniformStride(form_.row_operand);
      tile.a_depth_stride = *form_.depth.UniformStride(form_.row_operand);
    }
    if (plan_.b.packing == Packing::kInPlace) {
      tile.b_depth_stride = *form_.depth.UniformStride(form_.column_operand());
      tile.last_lanes = width % plan_.lanes;
    }
    return TileProductFunction(code(), tile);
  }

  // Picks between what `make` gives for a whole tile at `start`, and for the short one that there
  // may be. The plan's sizes leave only one length for that.
  Value* ByLength(const AxisPart& part, const Affine& start, int64_t tile,
                  absl::FunctionRef<Value*(int64_t)> make) {
    const int64_t extent = part.axis->extent();
    const int64_t tail = (extent % part.size == 0 ? part.size : extent) % tile;
    if (tail == 0) return make(tile);
    if (part.size < tile) return make(tail);
    Value* whole = make(tile);
    Value* cut_short = make(tail);
    return b_.CreateSelect(b_.CreateICmpULE(ValueOf(start + tile), part.count), whole, cut_short);
  }

  // Asks for the lines that finishing this tile will touch, which then arrive while it multiplies.
  void Prefetch(const Affine& row, const Affine& column) {
    Affine corner = row * *form_.rows.UniformStride(codegen::kProductResult) + column;
    for (const codegen::AxisDimension& d : form_.batch.dimensions)
      corner = corner + batch_[d.dimension] * d.strides[codegen::kProductResult];
    nest_.For(plan_.tile_rows, [&](const Affine& i) {
      const Affine offset = corner + i * *form_.rows.UniformStride(codegen::kProductResult);
      for (const Position array : plan_.prefetched) {
        const int64_t width = ByteWidth(array.shape().type());
        Value* first =
            b_.CreateGEP(b_.getInt8Ty(), array_of_(array).address, ValueOf(offset * width));
        codegen::Prefetch(b_, first, plan_.tile_columns() * width, codegen::CacheLevel::kSecond);
      }
    });
  }

  void Multiply(const AxisPart& strip, const AxisPart& columns, const AxisPart& depth,
                const Affine& first_sum, Value* adds, Value* is_last) {
    loops_.ForSteps(strip, plan_.tile_rows, [&](const Affine& row) {
      Value* a =
          plan_.a.packing == Packing::kInPlace
              ? AddressInOperand(form_.row_operand, form_.rows, strip.first + row, depth.first)
              : AddressIn(plan_.packed_a, PlaceInA(row, 0));
      loops_.ForSteps(columns, plan_.tile_columns(), [&](const Affine& column) {
        Value* b = plan_.b.packing == Packing::kInPlace
                       ? AddressInOperand(form_.column_operand(), form_.columns,
                                          columns.first + column, depth.first)
                       : AddressIn(plan_.packed_b, PlaceInB(column, 0));
        Value* sums = AddressIn(plan_.sums, first_sum + row * plan_.sums.stride + column);
        if (!plan_.prefetched.empty())
          nest_.If(is_last, [&] { Prefetch(strip.first + row, columns.first + column); });
        llvm::FunctionType* type = nullptr;
        Value* function = ByLength(strip, row, plan_.tile_rows, [&](int64_t rows) {
          return ByLength(columns, column, plan_.tile_columns(), [&](int64_t width) {
            llvm::Function* tile = TileFunction(rows, width);
            type = tile->getFunctionType();
            return tile;
          });
        });
        b_.CreateCall(type, function,
                      {a, b, sums, b_.getInt64(plan_.sums.stride), depth.count, adds});
      });
    });
  }

  void AddToTotals(const AxisPart& strip, const AxisPart& columns, const Affine& first_sum,
                   Value* is_first_group) {
    loops_.ForSteps(strip, /*step=*/1, [&](const Affine& row) {
      loops_.ForVectors(columns, /*run=*/1, batch_, [&](const Affine& column, const Coordinates&) {
        const Affine offset = first_sum + row * plan_.sums.stride + column;
        const IrElement sum = LoadFrom(plan_.sums, offset);
        IrElement total = LoadFrom(plan_.totals, offset);
        total.value = b_.CreateFAdd(total.value, sum.value);
        if (plan_.is_complex) total.imaginary = b_.CreateFAdd(total.imaginary, sum.imaginary);
        StoreIn(plan_.totals, offset, Select(b_, is_first_group, sum, total));
      });
    });
  }

  // The last row of a phase may lie past the result. Gives the condition that this one does not.
  Value* KeepInResult(Coordinates& at) {
    Value* exists = nullptr;
    for (size_t d = 0; d < at.size(); ++d) {
      const int64_t size = form_.op->shape.dimension(d);
      if (at[d].max < size) continue;
      exists = codegen::And(b_, exists, nest_.indices().IsInRange(at[d], size));
      at[d] = at[d].Within(0, size - 1);
    }
    return exists;
  }

  void Finish(const AxisPart& strip, const AxisPart& columns, const Affine& first_sum) {
    const ElementType type = form_.op->shape.type();
    const ScratchMatrix& sums = plan_.blocks_in_group ? plan_.totals : plan_.sums;
    const int64_t run =
        form_.columns.ContiguousRun(codegen::kProductResult, form_.columns.extent());
    loops_.ForIndices(strip, batch_, [&](const Affine& row, Coordinates in_row) {
      nest_.If(KeepInResult(in_row), [&] {
        // Nothing that reads a sum, or needs the row to exist, may be hoisted out of this scope.
        codegen::KernelBody epilogue(nest_, kernel_, body_.emitter().options(), array_of_);
        loops_.ForVectors(columns, run, in_row, [&](const Affine& column, const Coordinates& at) {
          const IrElement sum = LoadFrom(sums, first_sum + row * sums.stride + column);
          const IrElement result = Convert(b_, sum, plan_.is_complex ? type : plan_.word, type);
          epilogue.emitter().Provide(*form_.op, {.coordinates = at}, result);
          epilogue.EmitElement(at);
        });
      });
    });
  }

  codegen::KernelBody& body_;
  Instruction& kernel_;
  const codegen::ArrayLookup array_of_;
  const ProductPlan& plan_;
  const codegen::ProductForm& form_;
  codegen::LoopNest& nest_;
  llvm::IRBuilderBase& b_;
  const AxisLoops loops_;
  const codegen::IrArray scratch_;
  const Coordinates first_term_;
  // Of the result, at the piece's batch.
  Coordinates batch_;
};

}  // namespace

void EmitProductPiece(codegen::KernelBody& body, Instruction& kernel, const ProductPlan& plan,
                      const KernelMemory& memory, const Affine& piece) {
  ProductEmitter(body, kernel, plan, memory).EmitPiece(piece);
}

}  // namespace hlov::cpu
