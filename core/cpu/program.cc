#include "hlov/core/cpu/program.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/kernel_checks.h"
#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/codegen/op_buffers.h"
#include "hlov/core/cpu/kernel_emitter.h"
#include "hlov/core/cpu/kernel_functions.h"
#include "hlov/core/cpu/library_calls.h"
#include "hlov/core/cpu/local_temporaries.h"
#include "hlov/core/cpu/micro_kernels.h"
#include "hlov/core/cpu/sort_functions.h"
#include "hlov/core/runtime/cpu/callbacks.h"

namespace hlov::cpu {
namespace {

using llvm::BasicBlock;
using llvm::Value;

// LLVM's time grows faster than the size of a function, so a sequence takes kernels only up to this
// weight. Each HLO instruction weighs one.
constexpr int kMaxWeightPerFunction = 2000;
// LLVM's scheduler compares every two accesses to memory, so storing an array weighs more.
constexpr int kWeightOfStore = 16;
// Beside more work than this, the cost of a call does not show.
constexpr double kMaxInlineWork = 8192;

int WeightOf(const Instruction& op) {
  const int instructions = op.Is(Opcode::kFusion) ? op.callee()->size() : 1;
  const bool stores_array = op.shape.byte_size() > kMaxBytesInRegisters;
  return instructions + (stores_array ? kWeightOfStore : 0);
}

class ProgramEmitter {
 public:
  ProgramEmitter(const codegen::SliceMap& slices, const CodeOptions& options, const Tuning& tuning,
                 llvm::Module& code)
      : slices_(slices),
        options_(options),
        tuning_(tuning),
        code_(code),
        b_(code.getContext()),
        functions_(code, tuning.emit) {}

  absl::StatusOr<std::vector<RoutineSpec>> Run(const Computation& entry) && {
    llvm::Function* function = NewSequenceFunction();
    function->setName(kCpuEntry);
    function->setLinkage(llvm::Function::ExternalLinkage);
    HLOV_RETURN_IF_ERROR(DefineSequence(function, [&] { return EmitComputation(entry); }));
    locals_.MoveInto(*function);
    return std::move(routines_);
  }

 private:
  // The function that is being written.
  struct Frame {
    llvm::Function* function = nullptr;
    // Its arguments.
    Value* state = nullptr;
    Value* allocations = nullptr;
    // The addresses of the allocations that it has loaded so far.
    absl::flat_hash_map<int, Value*> bases;
    // Of the kernels that are inline in it.
    int weight = 0;
  };

  // Makes a function the one that is being written, for as long as it lives.
  class FrameScope {
   public:
    FrameScope(ProgramEmitter& emitter, Frame frame)
        : emitter_(emitter), restore_builder_(emitter.b_), outer_(std::move(emitter.frame_)) {
      emitter.frame_ = std::move(frame);
      // The entry block is kept for variables and the addresses of allocations.
      emitter.b_.SetInsertPoint(emitter.NewBlock());
      BasicBlock* first = emitter.NewBlock();
      emitter.b_.CreateBr(first);
      emitter.b_.SetInsertPoint(first);
    }
    ~FrameScope() { emitter_.frame_ = std::move(outer_); }

   private:
    ProgramEmitter& emitter_;
    const llvm::IRBuilderBase::InsertPointGuard restore_builder_;
    Frame outer_;
  };

  // ---- Functions.

  BasicBlock* NewBlock() { return BasicBlock::Create(b_.getContext(), "", frame_.function); }

  llvm::Function* NewSequenceFunction() {
    return NewFunction(code_, b_.getInt32Ty(), {b_.getPtrTy(), b_.getPtrTy()});
  }

  absl::Status DefineSequence(llvm::Function* function, absl::FunctionRef<absl::Status()> emit) {
    const FrameScope scope(
        *this,
        {.function = function, .state = function->getArg(0), .allocations = function->getArg(1)});
    HLOV_RETURN_IF_ERROR(emit());
    b_.CreateRet(b_.getInt32(1));
    return absl::OkStatus();
  }

  void ReturnIfFailed(Value* result) {
    BasicBlock* failed = NewBlock();
    BasicBlock* next = NewBlock();
    b_.CreateCondBr(b_.CreateIsNotNull(result), next, failed);
    llvm::IRBuilder<>(failed).CreateRet(b_.getInt32(0));
    b_.SetInsertPoint(next);
  }

  void ReturnIfInterrupted() {
    llvm::IRBuilder<> at_entry(frame_.function->getEntryBlock().getTerminator());
    Value* flag = at_entry.CreateLoad(b_.getPtrTy(), frame_.state);
    llvm::LoadInst* is_set = b_.CreateLoad(b_.getInt8Ty(), flag);
    is_set->setAtomic(llvm::AtomicOrdering::Monotonic);
    ReturnIfFailed(b_.CreateIsNull(is_set));
  }

  Value* CallRuntime(const char* name, llvm::Type* result, llvm::ArrayRef<Value*> arguments) {
    llvm::SmallVector<llvm::Type*> types;
    for (const Value* argument : arguments) types.push_back(argument->getType());
    llvm::FunctionType* type = llvm::FunctionType::get(result, types, /*isVarArg=*/false);
    return b_.CreateCall(code_.getOrInsertFunction(name, type), arguments);
  }

  // ---- Memory.

  Value* BaseOf(int allocation) {
    Value*& base = frame_.bases[allocation];
    if (!base) {
      llvm::IRBuilder<> at_entry(frame_.function->getEntryBlock().getTerminator());
      Value* slot = at_entry.CreateConstGEP1_64(b_.getPtrTy(), frame_.allocations, allocation);
      base = at_entry.CreateLoad(b_.getPtrTy(), slot);
    }
    return base;
  }

  Value* AddressOf(Position position) {
    const BufferPlan::Slice* slice = slices_.SliceOf(position);
    if (!slice) return llvm::ConstantPointerNull::get(b_.getPtrTy());
    Value* address =
        b_.CreateConstGEP1_64(b_.getInt8Ty(), BaseOf(slice->allocation), slice->offset);
    if (slices_.IsTemporary(*slice)) {
      locals_.RecordAddress(*slice, position.shape().byte_size(),
                            llvm::cast<llvm::Instruction>(address));
    }
    return address;
  }

  codegen::IrArray ArrayOf(Position position) {
    return {.address = AddressOf(position), .shape = position.shape()};
  }

  Value* LoadScalar(Instruction* holder) {
    codegen::LoopNest nest(b_);
    return Load(nest, ArrayOf({holder, 0}), codegen::kScalarIndex).value;
  }

  // ---- Control flow.

  // Takes instructions off the front of `ops`, until none is left or the function is full.
  absl::Status EmitWhileThereIsRoom(absl::Span<Instruction* const>& ops) {
    while (!ops.empty() && frame_.weight < kMaxWeightPerFunction) {
      HLOV_RETURN_IF_ERROR(EmitInstruction(*ops.front()));
      ops.remove_prefix(1);
    }
    return absl::OkStatus();
  }

  // The plan gives a computation's parameters and root the buffers of its caller's operands and
  // result, so a call moves no data.
  absl::Status EmitComputation(const Computation& computation) {
    absl::Span<Instruction* const> remaining = computation.instructions();
    HLOV_RETURN_IF_ERROR(EmitWhileThereIsRoom(remaining));
    while (!remaining.empty()) {
      llvm::Function* part = NewSequenceFunction();
      HLOV_RETURN_IF_ERROR(DefineSequence(part, [&] { return EmitWhileThereIsRoom(remaining); }));
      ReturnIfFailed(b_.CreateCall(part, {frame_.state, frame_.allocations}));
    }
    return absl::OkStatus();
  }

  absl::Status EmitWhile(const Instruction& loop) {
    BasicBlock* header = NewBlock();
    BasicBlock* body = NewBlock();
    BasicBlock* exit = NewBlock();
    b_.CreateBr(header);

    b_.SetInsertPoint(header);
    HLOV_RETURN_IF_ERROR(EmitComputation(*loop.condition()));
    b_.CreateCondBr(LoadScalar(loop.condition()->root()), body, exit);

    b_.SetInsertPoint(body);
    if (options_.interruptible) ReturnIfInterrupted();
    HLOV_RETURN_IF_ERROR(EmitComputation(*loop.body()));
    b_.CreateBr(header);

    b_.SetInsertPoint(exit);
    return absl::OkStatus();
  }

  absl::Status EmitConditional(const Instruction& op) {
    Value* selector = LoadScalar(op.operand(0));
    // The branch for true comes first.
    if (IsPred(op.operand_shape(0).type())) {
      selector = b_.CreateZExt(b_.CreateNot(selector), b_.getInt32Ty());
    }
    BasicBlock* join = NewBlock();
    llvm::SwitchInst* dispatch = b_.CreateSwitch(selector, join);
    for (size_t i = 0; i < op.callees.size(); ++i) {
      BasicBlock* branch = NewBlock();
      // A selector that is out of range takes the last branch.
      if (i + 1 == op.callees.size()) {
        dispatch->setDefaultDest(branch);
      } else {
        dispatch->addCase(b_.getInt32(i), branch);
      }
      b_.SetInsertPoint(branch);
      HLOV_RETURN_IF_ERROR(EmitComputation(*op.callees[i]));
      b_.CreateBr(join);
    }
    b_.SetInsertPoint(join);
    return absl::OkStatus();
  }

  // ---- Routines.

  absl::Status EmitRoutineCall(Instruction& op, RoutineSpec spec) {
    std::vector<Value*> addresses;
    for (const Position position : codegen::OperandsAndResults(op)) {
      addresses.push_back(AddressOf(position));
    }
    if (op.Is(Opcode::kSort)) {
      HLOV_RETURN_IF_ERROR(codegen::CheckCallable(*op.callee()));
      addresses.push_back(EmitSortFunction(op, tuning_.emit, code_, spec));
    }
    Value* table = codegen::NewStackSlot(b_, llvm::ArrayType::get(b_.getPtrTy(), addresses.size()));
    for (size_t i = 0; i < addresses.size(); ++i) {
      b_.CreateStore(addresses[i], b_.CreateConstGEP1_64(b_.getPtrTy(), table, i));
    }
    Value* number = b_.getInt64(routines_.size());
    routines_.push_back(std::move(spec));
    ReturnIfFailed(
        CallRuntime("hlov_call_routine", b_.getInt32Ty(), {frame_.state, number, table}));
    return absl::OkStatus();
  }

  // ---- Kernels.

  // The allocation and the offset of each, as constant data. That compiles sooner than code which
  // stores their addresses.
  Value* TableOfSlices(const std::vector<Position>& positions) {
    std::vector<int64_t> numbers;
    for (const Position position : positions) {
      const BufferPlan::Slice* slice = slices_.SliceOf(position);
      numbers.push_back(slice ? slice->allocation : kNoAllocation);
      numbers.push_back(slice ? slice->offset : 0);
      if (slice) locals_.KeepInMemory(*slice, position.shape().byte_size());
    }
    llvm::Constant* table = llvm::ConstantDataArray::get(b_.getContext(), numbers);
    return new llvm::GlobalVariable(code_, table->getType(), /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, table);
  }

  absl::Status EmitKernel(Instruction& op) {
    HLOV_ASSIGN_OR_RETURN(const KernelPlan plan, PlanKernel(op, tuning_));
    const bool is_inline = !plan.is_parallel && std::holds_alternative<LoopPlan>(plan.form) &&
                           codegen::EstimateWork(op) <= kMaxInlineWork;
    if (is_inline) {
      const auto array_of = [&](Position position) { return ArrayOf(position); };
      EmitPieces(b_, plan, tuning_.emit, {array_of}, b_.getInt64(0), b_.getInt64(plan.pieces));
      frame_.weight += WeightOf(op);
      return absl::OkStatus();
    }
    const std::vector<Position> positions = codegen::OperandsAndResults(op);
    CallRuntime(plan.is_parallel ? "hlov_run_in_parallel" : "hlov_run", b_.getVoidTy(),
                {frame_.state, functions_.For(plan), frame_.allocations, TableOfSlices(positions),
                 b_.getInt64(positions.size()), b_.getInt64(plan.pieces)});
    ++frame_.weight;
    return absl::OkStatus();
  }

  absl::Status EmitInstruction(Instruction& op) {
    if (op.Is(Opcode::kWhile)) return EmitWhile(op);
    if (op.Is(Opcode::kConditional)) return EmitConditional(op);
    if (op.Is(Opcode::kCall)) return EmitComputation(*op.callee());
    if (op.Is(Opcode::kRngState)) {
      CallRuntime("hlov_advance_rng", b_.getVoidTy(),
                  {frame_.state, b_.getInt64(op[attr::kDelta]), AddressOf({&op, 0})});
      return absl::OkStatus();
    }
    for (const Position leaf : codegen::ZeroedLeaves(op)) {
      b_.CreateMemSet(AddressOf(leaf), b_.getInt8(0), leaf.shape().byte_size(), llvm::Align(1));
    }
    if (!codegen::NeedsCode(op)) return absl::OkStatus();

    HLOV_ASSIGN_OR_RETURN(std::optional<RoutineSpec> routine,
                          codegen::RoutineFor(op, LayoutsOfRoutine));
    return routine ? EmitRoutineCall(op, *std::move(routine)) : EmitKernel(op);
  }

  const codegen::SliceMap& slices_;
  const CodeOptions& options_;
  const Tuning& tuning_;
  llvm::Module& code_;
  llvm::IRBuilder<> b_;
  KernelFunctions functions_;
  Frame frame_;
  LocalTemporaries locals_;
  std::vector<RoutineSpec> routines_;
};

}  // namespace

absl::StatusOr<std::vector<RoutineSpec>> EmitProgram(const Module& module,
                                                     const codegen::SliceMap& slices,
                                                     const CodeOptions& options,
                                                     const Tuning& tuning, llvm::Module& code) {
  return ProgramEmitter(slices, options, tuning, code).Run(*module.entry());
}

}  // namespace hlov::cpu
