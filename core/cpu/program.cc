#include "hlov/core/cpu/program.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/cpu/library_calls.h"
#include "hlov/core/cpu/local_temporaries.h"
#include "hlov/core/cpu/loop_kernel.h"

namespace hlov::cpu {
namespace {

using llvm::BasicBlock;
using llvm::Value;

// LLVM's time grows faster than the size of a function, so long runs of kernels go into parts.
constexpr int kMaxInstructionsPerFunction = 2000;
// Its scheduler compares every two accesses to memory, so a kernel that stores an array counts
// more.
constexpr int64_t kMaxBytesOfScalars = 32;
constexpr int kWeightOfStore = 16;

class ProgramEmitter {
 public:
  ProgramEmitter(const codegen::SliceMap& slice_map, const CodeOptions& options,
                 const codegen::EmitOptions& emit_options, llvm::Module& code)
      : slice_map_(slice_map),
        options_(options),
        emit_options_(emit_options),
        code_(code),
        b_(code.getContext()) {}

  absl::StatusOr<std::vector<RoutineSpec>> Run(const Computation& entry) && {
    llvm::Function* function = EmitSequence([&] { EmitAll(entry.instructions()); });
    function->setName(kCpuEntry);
    function->setLinkage(llvm::Function::ExternalLinkage);
    HLOV_RETURN_IF_ERROR(status_);
    locals_.MoveInto(*function);
    return std::move(routines_);
  }

 private:
  // The function that is being written.
  struct Frame {
    llvm::Function* function = nullptr;
    Value* allocations = nullptr;
    absl::flat_hash_map<int, Value*> bases;
  };

  Value* AddressOf(Position position) {
    const BufferPlan::Slice* slice = slice_map_.SliceOf(position);
    if (!slice) return llvm::ConstantPointerNull::get(b_.getPtrTy());
    Value*& base = frame_.bases[slice->allocation];
    if (!base) {
      llvm::IRBuilder<> at_entry(frame_.function->getEntryBlock().getTerminator());
      base = at_entry.CreateLoad(
          b_.getPtrTy(),
          at_entry.CreateConstGEP1_64(b_.getPtrTy(), frame_.allocations, slice->allocation));
    }
    Value* address = b_.CreateConstGEP1_64(b_.getInt8Ty(), base, slice->offset);
    if (slice_map_.IsTemporary(*slice))
      locals_.Note(*slice, position.shape().byte_size(), llvm::cast<llvm::Instruction>(address));
    return address;
  }

  BasicBlock* NewBlock() { return BasicBlock::Create(b_.getContext(), "", frame_.function); }

  // `emit` must end the function's last block.
  llvm::Function* EmitFunction(llvm::Type* result, llvm::ArrayRef<llvm::Type*> parameters,
                               unsigned allocations_parameter,
                               absl::FunctionRef<void(llvm::Function&)> emit) {
    const llvm::IRBuilderBase::InsertPointGuard restore(b_);
    llvm::Function* function =
        llvm::Function::Create(llvm::FunctionType::get(result, parameters, /*isVarArg=*/false),
                               llvm::Function::InternalLinkage, "", code_);
    function->setDoesNotThrow();
    function->addFnAttr("min-legal-vector-width", "512");
    function->addFnAttr("prefer-vector-width", "512");
    Frame outer = std::exchange(frame_, {function, function->getArg(allocations_parameter), {}});
    b_.SetInsertPoint(NewBlock());
    BasicBlock* first = NewBlock();
    b_.CreateBr(first);
    b_.SetInsertPoint(first);
    emit(*function);
    frame_ = std::move(outer);
    return function;
  }

  // A function of the run's state and allocations that returns zero if the run has failed.
  llvm::Function* EmitSequence(absl::FunctionRef<void()> emit) {
    return EmitFunction(b_.getInt32Ty(), {b_.getPtrTy(), b_.getPtrTy()}, 1, [&](llvm::Function&) {
      emit();
      b_.CreateRet(b_.getInt32(1));
    });
  }

  Value* state() const { return frame_.function->getArg(0); }

  void ReturnUnless(Value* succeeded) {
    BasicBlock* failed = NewBlock();
    BasicBlock* next = NewBlock();
    b_.CreateCondBr(b_.CreateIsNotNull(succeeded), next, failed);
    llvm::IRBuilder<>(failed).CreateRet(b_.getInt32(0));
    b_.SetInsertPoint(next);
  }

  void EmitAll(absl::Span<Instruction* const> ops) {
    const auto fill = [&] {
      for (; !ops.empty() && emitted_here_ < kMaxInstructionsPerFunction; ops.remove_prefix(1))
        EmitInstruction(*ops[0]);
    };
    fill();
    while (!ops.empty()) {
      const int here = std::exchange(emitted_here_, 0);
      llvm::Function* part = EmitSequence(fill);
      emitted_here_ = here;
      ReturnUnless(b_.CreateCall(part, {state(), frame_.allocations}));
    }
  }

  Value* LoadScalar(Instruction* holder) {
    codegen::LoopNest nest(b_);
    return Load(nest, {AddressOf({holder, 0}), holder->shape}, {}).value;
  }

  void EmitWhile(const Instruction& loop) {
    BasicBlock* test = NewBlock();
    BasicBlock* body = NewBlock();
    BasicBlock* done = NewBlock();
    b_.CreateBr(test);
    b_.SetInsertPoint(test);
    EmitAll(loop.condition()->instructions());
    b_.CreateCondBr(LoadScalar(loop.condition()->root()), body, done);
    b_.SetInsertPoint(body);
    EmitAll(loop.body()->instructions());
    b_.CreateBr(test);
    b_.SetInsertPoint(done);
  }

  void EmitConditional(const Instruction& op) {
    Value* selector = LoadScalar(op.operand(0));
    if (IsPred(op.operand_shape(0).type()))
      selector = b_.CreateZExt(b_.CreateNot(selector), b_.getInt32Ty());
    BasicBlock* done = NewBlock();
    llvm::SwitchInst* choice = b_.CreateSwitch(selector, done);
    for (size_t i = 0; i < op.callees.size(); ++i) {
      BasicBlock* branch = NewBlock();
      i + 1 == op.callees.size() ? choice->setDefaultDest(branch)
                                 : choice->addCase(b_.getInt32(i), branch);
      b_.SetInsertPoint(branch);
      EmitAll(op.callees[i]->instructions());
      b_.CreateBr(done);
    }
    b_.SetInsertPoint(done);
  }

  // A SortComparator.
  llvm::Function* EmitComparator(const Instruction& sort) {
    return EmitFunction(
        b_.getInt8Ty(), {b_.getPtrTy(), b_.getInt64Ty(), b_.getInt64Ty()}, 0,
        [&](llvm::Function& function) {
          codegen::LoopNest nest(b_);
          codegen::IrElements arguments;
          for (int i = 0; i < sort.operand_count(); ++i) {
            const int64_t count = sort.operand_shape(i).element_count();
            const codegen::IrArray array{
                b_.CreateLoad(b_.getPtrTy(),
                              b_.CreateConstGEP1_64(b_.getPtrTy(), function.getArg(0), i)),
                Shape::Array(sort.operand_shape(i).type(), {count})};
            for (const unsigned side : {1, 2})
              arguments.push_back(
                  Load(nest, array, {{nest.Opaque(function.getArg(side), count - 1, 0)}}));
          }
          Value* less = codegen::ElementEmitter(nest, emit_options_)
                            .Apply(*sort.callee(), arguments)[0]
                            .value;
          b_.CreateRet(b_.CreateZExt(less, b_.getInt8Ty()));
        });
  }

  void EmitRoutineCall(Instruction& op, RoutineSpec spec) {
    std::vector<Value*> addresses;
    for (const Position position : codegen::OperandsAndResults(op))
      addresses.push_back(AddressOf(position));
    if (op.Is(Opcode::kSort)) {
      status_.Update(codegen::CheckApplied(*op.callee()));
      if (status_.ok()) addresses.push_back(EmitComparator(op));
    }
    Value* table =
        codegen::LoopNest(b_).NewVariable(llvm::ArrayType::get(b_.getPtrTy(), addresses.size()));
    for (size_t i = 0; i < addresses.size(); ++i)
      b_.CreateStore(addresses[i], b_.CreateConstGEP1_64(b_.getPtrTy(), table, i));
    const auto call = code_.getOrInsertFunction("hlov_call_routine", b_.getInt32Ty(), b_.getPtrTy(),
                                                b_.getInt64Ty(), b_.getPtrTy());
    ReturnUnless(b_.CreateCall(call, {state(), b_.getInt64(routines_.size()), table}));
    routines_.push_back(std::move(spec));
  }

  absl::Status EmitComputeOp(Instruction& op) {
    HLOV_ASSIGN_OR_RETURN(std::optional<RoutineSpec> routine,
                          codegen::RoutineFor(op, [&](const Instruction& each) {
                            return LayoutsRequiredBy(each, options_);
                          }));
    if (routine) {
      EmitRoutineCall(op, *std::move(routine));
      return absl::OkStatus();
    }
    HLOV_ASSIGN_OR_RETURN(const LoopKernel kernel, LoopKernel::For(op, emit_options_));
    const auto array_of = [&](Position position) {
      return codegen::IrArray{AddressOf(position), position.shape()};
    };
    if (kernel.pieces() == 1 ||
        codegen::WorkOf(op) < static_cast<double>(options_.min_parallel_work)) {
      kernel.Emit(b_, array_of, b_.getInt64(0), b_.getInt64(kernel.pieces()));
      emitted_here_ += op.Is(Opcode::kFusion) ? op.callee()->size() : 1;
      if (op.shape.byte_size() > kMaxBytesOfScalars) emitted_here_ += kWeightOfStore;
      return absl::OkStatus();
    }
    llvm::Function* pieces =
        EmitFunction(b_.getVoidTy(), {b_.getPtrTy(), b_.getInt64Ty(), b_.getInt64Ty()}, 0,
                     [&](llvm::Function& function) {
                       function.setName("kernel." + op.name);
                       kernel.Emit(b_, array_of, function.getArg(1), function.getArg(2));
                       b_.CreateRetVoid();
                     });
    const auto call = code_.getOrInsertFunction("hlov_parallel_for", b_.getVoidTy(), b_.getPtrTy(),
                                                b_.getPtrTy(), b_.getPtrTy(), b_.getInt64Ty());
    b_.CreateCall(call, {state(), pieces, frame_.allocations, b_.getInt64(kernel.pieces())});
    return absl::OkStatus();
  }

  void EmitInstruction(Instruction& op) {
    if (op.Is(Opcode::kWhile)) return EmitWhile(op);
    if (op.Is(Opcode::kConditional)) return EmitConditional(op);
    if (op.Is(Opcode::kCall)) return EmitAll(op.callee()->instructions());
    if (op.Is(Opcode::kRngState)) {
      b_.CreateCall(code_.getOrInsertFunction("hlov_advance_rng", b_.getVoidTy(), b_.getPtrTy(),
                                              b_.getInt64Ty(), b_.getPtrTy()),
                    {state(), b_.getInt64(op[attr::kDelta]), AddressOf({&op, 0})});
      return;
    }
    for (const Position leaf : codegen::ZeroedLeaves(op))
      b_.CreateMemSet(AddressOf(leaf), b_.getInt8(0), leaf.shape().byte_size(), llvm::Align(1));
    if (codegen::TakesWork(op)) status_.Update(EmitComputeOp(op));
  }

  const codegen::SliceMap& slice_map_;
  const CodeOptions& options_;
  codegen::EmitOptions emit_options_;
  llvm::Module& code_;
  llvm::IRBuilder<> b_;
  Frame frame_;
  LocalTemporaries locals_;
  int emitted_here_ = 0;
  std::vector<RoutineSpec> routines_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::vector<RoutineSpec>> EmitProgram(const Module& module,
                                                     const codegen::SliceMap& slice_map,
                                                     const CodeOptions& options,
                                                     const codegen::EmitOptions& emit_options,
                                                     llvm::Module& code) {
  return ProgramEmitter(slice_map, options, emit_options, code).Run(*module.entry());
}

}  // namespace hlov::cpu
