#include "hlov/core/cpu/program.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/dataflow.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/cpu/kernel.h"
#include "hlov/core/cpu/library_calls.h"
#include "hlov/core/ir/verifier.h"

namespace hlov::cpu {
namespace {

using llvm::BasicBlock;
using llvm::Value;

// LLVM's time grows faster than the size of a function, so long runs of kernels go into parts.
constexpr int kMaxInstructionsPerFunction = 2000;

class ProgramEmitter {
 public:
  ProgramEmitter(const Module& module, const BufferPlan& plan, const Options& options,
                 int vector_lanes, llvm::Module& code)
      : module_(module),
        dataflow_(module),
        options_(options),
        emit_options_{options.strict_float, vector_lanes},
        code_(code),
        b_(code.getContext()) {
    layout_.allocations = plan.allocations;
    for (const BufferPlan::Slice& slice : plan.slices)
      slices_[{slice.instruction, slice.leaf}] = &slice;
  }

  absl::StatusOr<ExecutableLayout> Run() && {
    for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
      const Position position = dataflow_.definition(value);
      if (!slices_.contains({position.instruction->name, position.leaf}))
        return Invalid("the plan has no place for ", position.ToString());
      if (!position.instruction->Is(Opcode::kConstant)) continue;
      std::vector<std::byte> bytes(position.shape().byte_size());
      position.instruction->literals[position.leaf].ToMemory(position.shape(), bytes.data());
      layout_.constants.push_back({SliceOf(position)->allocation, std::move(bytes)});
    }
    for (Instruction* parameter : module_.entry()->parameters())
      AddPorts(parameter, layout_.arguments);
    AddPorts(module_.entry()->root(), layout_.results);

    llvm::Function* entry = EmitSequence([&] { EmitAll(module_.entry()->instructions()); });
    entry->setName(kEntrySymbol);
    entry->setLinkage(llvm::Function::ExternalLinkage);
    HLOV_RETURN_IF_ERROR(status_);
    return std::move(layout_);
  }

 private:
  // The function that is being written.
  struct Frame {
    llvm::Function* function = nullptr;
    Value* allocations = nullptr;
    absl::flat_hash_map<int, Value*> bases;
  };

  const BufferPlan::Slice* SliceOf(Position position) const {
    if (dataflow_[position] == kNoValue) return nullptr;
    const Position definition = dataflow_.definition(dataflow_[position]);
    return slices_.at({definition.instruction->name, definition.leaf});
  }

  void AddPorts(Instruction* holder, std::vector<ExecutableLayout::Port>& ports) const {
    for (int leaf = 0; leaf < holder->shape.leaf_count(); ++leaf) {
      const BufferPlan::Slice* slice = SliceOf({holder, leaf});
      ports.push_back({holder->shape.leaf(leaf), slice ? slice->allocation : -1});
    }
  }

  Value* AddressOf(Position position) {
    const BufferPlan::Slice* slice = SliceOf(position);
    if (!slice) return llvm::ConstantPointerNull::get(b_.getPtrTy());
    Value*& base = frame_.bases[slice->allocation];
    if (!base) {
      llvm::IRBuilder<> at_entry(frame_.function->getEntryBlock().getTerminator());
      base = at_entry.CreateLoad(
          b_.getPtrTy(),
          at_entry.CreateConstGEP1_64(b_.getPtrTy(), frame_.allocations, slice->allocation));
    }
    return b_.CreateConstGEP1_64(b_.getInt8Ty(), base, slice->offset);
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
          codegen::Elements arguments;
          for (int i = 0; i < sort.operand_count(); ++i) {
            const int64_t count = sort.operand_shape(i).element_count();
            const codegen::ArrayRef array{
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
    InstructionList holders = op.operands;
    holders.push_back(&op);
    for (Instruction* holder : holders) {
      for (int leaf = 0; leaf < holder->shape.leaf_count(); ++leaf)
        addresses.push_back(AddressOf({holder, leaf}));
    }
    if (op.Is(Opcode::kSort)) {
      status_.Update(CheckApplied(*op.callee()));
      if (status_.ok()) addresses.push_back(EmitComparator(op));
    }
    Value* table =
        codegen::LoopNest(b_).NewVariable(llvm::ArrayType::get(b_.getPtrTy(), addresses.size()));
    for (size_t i = 0; i < addresses.size(); ++i)
      b_.CreateStore(addresses[i], b_.CreateConstGEP1_64(b_.getPtrTy(), table, i));
    const auto call = code_.getOrInsertFunction("hlov_call_routine", b_.getInt32Ty(), b_.getPtrTy(),
                                                b_.getInt64Ty(), b_.getPtrTy());
    ReturnUnless(b_.CreateCall(call, {state(), b_.getInt64(layout_.routines.size()), table}));
    layout_.routines.push_back(std::move(spec));
  }

  absl::Status EmitComputeOp(Instruction& op) {
    HLOV_ASSIGN_OR_RETURN(std::optional<RoutineSpec> routine, RoutineFor(op, options_));
    if (routine) {
      EmitRoutineCall(op, *std::move(routine));
      return absl::OkStatus();
    }
    HLOV_ASSIGN_OR_RETURN(const Kernel kernel, Kernel::For(op, emit_options_));
    const auto address_of = [&](Position position) { return AddressOf(position); };
    if (kernel.pieces() == 1 || kernel.work() < static_cast<double>(options_.min_parallel_work)) {
      kernel.Emit(b_, address_of, b_.getInt64(0), b_.getInt64(kernel.pieces()));
      emitted_here_ += op.Is(Opcode::kFusion) ? op.callee()->size() : 1;
      return absl::OkStatus();
    }
    llvm::Function* pieces =
        EmitFunction(b_.getVoidTy(), {b_.getPtrTy(), b_.getInt64Ty(), b_.getInt64Ty()}, 0,
                     [&](llvm::Function& function) {
                       function.setName("kernel." + op.name);
                       kernel.Emit(b_, address_of, function.getArg(1), function.getArg(2));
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
    if (op.Is(Opcode::kSend) || op.Is(Opcode::kRecv)) {
      // As in the interpreter, what has yet to arrive and the context word read as zero.
      for (int leaf = static_cast<int>(Forwarded(op).size()); leaf < op.shape.leaf_count();
           ++leaf) {
        b_.CreateMemSet(AddressOf({&op, leaf}), b_.getInt8(0), op.shape.leaf(leaf).byte_size(),
                        llvm::Align(1));
      }
    }
    const bool effect = Family(op.opcode) == OpFamily::kEffect;
    const bool nothing_to_do = effect ? op.Is(Opcode::kRecv) || op.Is(Opcode::kSendDone)
                                      : OnlyForwards(op) || op.Is(Opcode::kParameter) ||
                                            op.Is(Opcode::kConstant) || op.shape.byte_size() == 0;
    if (!nothing_to_do) status_.Update(EmitComputeOp(op));
  }

  const Module& module_;
  Dataflow dataflow_;
  const Options& options_;
  codegen::EmitOptions emit_options_;
  absl::flat_hash_map<std::pair<absl::string_view, int>, const BufferPlan::Slice*> slices_;
  llvm::Module& code_;
  llvm::IRBuilder<> b_;
  Frame frame_;
  int emitted_here_ = 0;
  ExecutableLayout layout_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<ExecutableLayout> EmitProgram(const Module& module, const BufferPlan& plan,
                                             const Options& options, int vector_lanes,
                                             llvm::Module& code) {
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  return ProgramEmitter(module, plan, options, vector_lanes, code).Run();
}

}  // namespace hlov::cpu
