#include "hlov/core/cpu/micro_kernels.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/ir_element.h"
#include "hlov/core/codegen/loop_nest.h"

namespace hlov::cpu {
namespace {

using codegen::IrElement;
using llvm::Value;

class TileEmitter {
 public:
  TileEmitter(llvm::Function& function, const TileProduct& tile)
      : function_(function),
        tile_(tile),
        b_(llvm::BasicBlock::Create(function.getContext(), "", &function)),
        word_(codegen::RegisterType(b_, tile.word)),
        vector_(llvm::FixedVectorType::get(word_, tile.lanes)),
        align_(ByteWidth(tile.word)) {}

  void Run() {
    const int planes = tile_.is_complex ? 2 : 1;
    for (int64_t i = 0; i < tile_.rows * tile_.vectors * planes; ++i) {
      sums_.emplace_back(b_, tile_.word, tile_.lanes);
      sums_.back().Set({.value = llvm::Constant::getNullValue(vector_)});
    }
    codegen::LoopNest nest(b_);
    nest.ForRange(b_.getInt64(0), /*end=*/function_.getArg(4), std::numeric_limits<int32_t>::max(),
                  [&](const codegen::Affine& k) { EmitStep(nest.indices().ValueOf(k)); });
    nest.If(/*condition=*/function_.getArg(5), [&] {
      ForEachSum([&](const codegen::ElementVariable& sum, Value* address) {
        sum.Set({.value = Add(sum.Get().value, b_.CreateAlignedLoad(vector_, address, align_))});
      });
    });
    ForEachSum([&](const codegen::ElementVariable& sum, Value* address) {
      b_.CreateAlignedStore(sum.Get().value, address, align_);
    });
    b_.CreateRetVoid();
  }

 private:
  const codegen::ElementVariable& Sum(int plane, int64_t row, int64_t vector) const {
    return sums_[(plane * tile_.rows + row) * tile_.vectors + vector];
  }

  Value* Offset(Value* address, int64_t words) {
    return b_.CreateConstGEP1_64(word_, address, words);
  }
  Value* Offset(Value* address, Value* index, int64_t stride) {
    return b_.CreateGEP(word_, address, b_.CreateMul(index, b_.getInt64(stride)));
  }

  void ForEachSum(absl::FunctionRef<void(const codegen::ElementVariable&, Value*)> visit) {
    for (int64_t row = 0; row < tile_.rows; ++row) {
      Value* first = Offset(function_.getArg(2), /*index=*/function_.getArg(3), row);
      for (int64_t v = 0; v < tile_.vectors; ++v) {
        visit(Sum(0, row, v), Offset(first, v * tile_.lanes));
        if (tile_.is_complex)
          visit(Sum(1, row, v), Offset(first, tile_.sums_plane + v * tile_.lanes));
      }
    }
  }

  IrElement Load(llvm::Type* type, Value* address, int64_t plane) {
    const auto load_part = [&](Value* at) {
      Value* part = b_.CreateAlignedLoad(type, at, align_);
      return type == vector_ ? part : b_.CreateVectorSplat(tile_.lanes, part);
    };
    IrElement element{.value = load_part(address)};
    if (tile_.is_complex) element.imaginary = load_part(Offset(address, plane));
    return element;
  }

  void EmitStep(Value* k) {
    Value* a = Offset(function_.getArg(0), k, tile_.a_depth_stride);
    Value* b = Offset(function_.getArg(1), k, tile_.b_depth_stride);
    std::vector<IrElement> columns;
    columns.reserve(tile_.vectors);
    for (int64_t v = 0; v < tile_.vectors; ++v) {
      Value* address = Offset(b, v * tile_.lanes);
      if (v + 1 < tile_.vectors || tile_.last_lanes == 0) {
        columns.push_back(Load(vector_, address, tile_.b_plane));
        continue;
      }
      Value* mask = codegen::FirstLanesMask(b_, b_.getInt64(tile_.last_lanes), tile_.lanes);
      columns.push_back({.value = b_.CreateMaskedLoad(vector_, address, align_, mask,
                                                      llvm::Constant::getNullValue(vector_))});
    }
    for (int64_t row = 0; row < tile_.rows; ++row) {
      const IrElement x = Load(word_, Offset(a, row * tile_.a_row_stride), tile_.a_plane);
      for (int64_t v = 0; v < tile_.vectors; ++v) {
        const IrElement& y = columns[v];
        AddProduct(Sum(0, row, v), x.value, y.value);
        if (!tile_.is_complex) continue;
        AddProduct(Sum(0, row, v), b_.CreateFNeg(x.imaginary), y.imaginary);
        AddProduct(Sum(1, row, v), x.value, y.imaginary);
        AddProduct(Sum(1, row, v), x.imaginary, y.value);
      }
    }
  }

  Value* Add(Value* x, Value* y) {
    return IsFloat(tile_.word) ? b_.CreateFAdd(x, y) : b_.CreateAdd(x, y);
  }

  // LLVM joins this and the addition after it, where the processor has VNNI.
  Value* MultiplyPairs(Value* x, Value* y) {
    llvm::Intrinsic::ID multiply = llvm::Intrinsic::x86_sse2_pmadd_wd;
    if (tile_.lanes == 8) multiply = llvm::Intrinsic::x86_avx2_pmadd_wd;
    if (tile_.lanes == 16) multiply = llvm::Intrinsic::x86_avx512_pmaddw_d_512;
    llvm::Type* halves = llvm::FixedVectorType::get(b_.getInt16Ty(), 2 * tile_.lanes);
    return b_.CreateIntrinsic(vector_, multiply,
                              {b_.CreateBitCast(x, halves), b_.CreateBitCast(y, halves)});
  }

  void AddProduct(const codegen::ElementVariable& sum, Value* x, Value* y) {
    Value* before = sum.Get().value;
    if (IsFloat(tile_.word)) {
      sum.Set({.value = b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {vector_}, {x, y, before})});
    } else {
      sum.Set({.value = Add(before, tile_.has_pairs ? MultiplyPairs(x, y) : b_.CreateMul(x, y))});
    }
  }

  llvm::Function& function_;
  const TileProduct& tile_;
  llvm::IRBuilder<> b_;
  llvm::Type* word_;
  llvm::Type* vector_;
  llvm::Align align_;
  std::vector<codegen::ElementVariable> sums_;
};

}  // namespace

llvm::Function* NewFunction(llvm::Module& code, llvm::Type* result,
                            absl::Span<llvm::Type* const> parameters) {
  llvm::FunctionType* type =
      llvm::FunctionType::get(result, {parameters.data(), parameters.size()}, /*isVarArg=*/false);
  llvm::Function* function =
      llvm::Function::Create(type, llvm::Function::InternalLinkage, "", code);
  function->setDoesNotThrow();
  // Without these, LLVM splits the vectors of AVX-512 in two.
  function->addFnAttr("min-legal-vector-width", "512");
  function->addFnAttr("prefer-vector-width", "512");
  return function;
}

llvm::Function* TileProductFunction(llvm::Module& code, const TileProduct& tile) {
  std::string name =
      absl::StrCat("tile.", Name(tile.word), tile.has_pairs ? ".pairs." : ".",
                   absl::StrJoin({int64_t{tile.lanes}, tile.rows, tile.vectors, tile.last_lanes,
                                  tile.a_row_stride, tile.a_depth_stride, tile.b_depth_stride},
                                 "."));
  if (tile.is_complex)
    absl::StrAppend(&name, ".complex.", tile.a_plane, ".", tile.b_plane, ".", tile.sums_plane);
  if (llvm::Function* known = code.getFunction(name)) return known;
  llvm::IRBuilder<> b(code.getContext());
  llvm::Function* function = NewFunction(
      code, b.getVoidTy(),
      {b.getPtrTy(), b.getPtrTy(), b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty(), b.getInt1Ty()});
  function->setName(name);
  TileEmitter(*function, tile).Run();
  return function;
}

// Interleaving the first half of the rows with the second rotates the bits of an element's place
// by one. After log2(lanes) rounds, those of the row and of the column have changed sides.
llvm::Function* TransposeFunction(llvm::Module& code, int word_bytes, int lanes) {
  const std::string name = absl::StrCat("transpose.", word_bytes, ".", lanes);
  if (llvm::Function* known = code.getFunction(name)) return known;
  llvm::IRBuilder<> b(code.getContext());
  llvm::Function* function = NewFunction(
      code, b.getVoidTy(), {b.getPtrTy(), b.getInt64Ty(), b.getPtrTy(), b.getInt64Ty()});
  function->setName(name);
  b.SetInsertPoint(llvm::BasicBlock::Create(code.getContext(), "", function));
  llvm::Type* word = b.getIntNTy(8 * word_bytes);
  const llvm::Align align(word_bytes);
  const auto address = [&](int argument, int row) {
    Value* offset = b.CreateMul(function->getArg(argument + 1), b.getInt64(row));
    return b.CreateGEP(word, function->getArg(argument), offset);
  };

  std::vector<Value*> rows(lanes);
  for (int row = 0; row < lanes; ++row)
    rows[row] =
        b.CreateAlignedLoad(llvm::FixedVectorType::get(word, lanes), address(0, row), align);
  const llvm::SmallVector<int, 16> both = llvm::createInterleaveMask(lanes, /*NumVecs=*/2);
  const llvm::ArrayRef<int> interleaved = both;
  for (int round = 1; round < lanes; round *= 2) {
    std::vector<Value*> next;
    for (int row = 0; row < lanes / 2; ++row) {
      Value* lower = rows[row + lanes / 2];
      next.push_back(b.CreateShuffleVector(rows[row], lower, interleaved.take_front(lanes)));
      next.push_back(b.CreateShuffleVector(rows[row], lower, interleaved.take_back(lanes)));
    }
    rows = std::move(next);
  }
  for (int row = 0; row < lanes; ++row) b.CreateAlignedStore(rows[row], address(2, row), align);
  b.CreateRetVoid();
  return function;
}

}  // namespace hlov::cpu
