// Turns the kernels into SimulatedKernels for the host. Each access is first shown to the
// simulator. A thread that has to wait returns, with its variables in a frame, and is called again
// to go on.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Local.h>

#include "hlov/core/codegen/llvm_tools.h"
#include "hlov/core/gpu/accesses.h"
#include "hlov/core/gpu/backend.h"
#include "hlov/core/runtime/cuda_sim/simulator.h"

namespace hlov::gpu {
namespace {

using llvm::Value;

// The parameters of a SimulatedKernel.
enum Parameter : uint8_t {
  kSimulator,
  kArena,
  kFirstNumber,
  kSecondNumber,
  kSharedMemory,
  kFrame,
  kBlock,
  kThread,
  kResume
};

template <typename T>
std::vector<T*> InstructionsOf(llvm::Function& function) {
  std::vector<T*> found;
  for (llvm::Instruction& op : llvm::instructions(function)) {
    if (auto* typed = llvm::dyn_cast<T>(&op)) found.push_back(typed);
  }
  return found;
}

void Replace(llvm::Instruction* op, Value* value) {
  op->replaceAllUsesWith(value);
  op->eraseFromParent();
}

Value* CallSimulator(llvm::IRBuilder<>& b, const char* name, llvm::Type* result,
                     llvm::SmallVector<Value*> arguments) {
  llvm::Function* caller = b.GetInsertBlock()->getParent();
  arguments.insert(arguments.begin(), caller->getArg(kSimulator));
  llvm::SmallVector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  return b.CreateCall(caller->getParent()->getOrInsertFunction(
                          name, llvm::FunctionType::get(result, types, /*isVarArg=*/false)),
                      arguments);
}

void ChangeSignature(llvm::Module& code, const std::string& name) {
  llvm::IRBuilder<> b(code.getContext());
  llvm::Function* original = code.getFunction(name);
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(
          b.getInt32Ty(),
          {b.getPtrTy(), b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty(), b.getPtrTy(), b.getPtrTy(),
           b.getInt32Ty(), b.getInt32Ty(), b.getInt32Ty()},
          /*isVarArg=*/false),
      llvm::Function::ExternalLinkage, "", code);
  function->setDoesNotThrow();
  function->takeName(original);
  function->splice(function->begin(), original);
  for (llvm::Argument& argument : original->args())
    argument.replaceAllUsesWith(function->getArg(kArena + argument.getArgNo()));
  original->eraseFromParent();
  for (llvm::ReturnInst* end : InstructionsOf<llvm::ReturnInst>(*function)) {
    llvm::IRBuilder<>(end).CreateRet(b.getInt32(0));
    end->eraseFromParent();
  }
}

void Watch(const MemoryAccess& access, const llvm::DataLayout& layout) {
  llvm::IRBuilder<> b(access.instruction);
  const Region region = RegionOfBuffer(*access.buffer);
  const bool shared = region.offset < 0;
  const int flags = (access.writes ? kWrites : 0) | (access.atomic ? kAtomic : 0) |
                    (shared ? kShared : 0) | (shared || access.contended ? kContended : 0);
  access.instruction->setOperand(
      access.address_operand,
      CallSimulator(b, "hlov_sim_access", b.getPtrTy(),
                    {access.instruction->getOperand(access.address_operand), access.buffer,
                     b.getInt64(region.size), b.getInt32(layout.getTypeStoreSize(access.type)),
                     b.getInt32(access.alignment), b.getInt32(flags)}));
}

// A point at which a thread waits: the start of this block.
struct Wait {
  llvm::BasicBlock* after;
  int32_t place;
};

std::vector<Wait> ReplaceIntrinsics(llvm::Function& function, const Kernel& kernel) {
  for (llvm::AddrSpaceCastInst* shared : InstructionsOf<llvm::AddrSpaceCastInst>(function)) {
    if (shared->getSrcAddressSpace() != kSharedAddressSpace) continue;
    llvm::IRBuilder<> b(shared);
    Replace(shared, b.CreateConstGEP1_64(b.getInt8Ty(), function.getArg(kSharedMemory),
                                         kernel.shared_bytes + RegionOfBuffer(*shared).offset));
  }
  std::vector<Wait> waits;
  for (llvm::IntrinsicInst* call : InstructionsOf<llvm::IntrinsicInst>(function)) {
    llvm::IRBuilder<> b(call);
    const auto shuffle_place = static_cast<int32_t>(2 * waits.size() + 2);
    switch (call->getIntrinsicID()) {
      case llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x:
        Replace(call, function.getArg(kThread));
        break;
      case llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
        Replace(call, function.getArg(kBlock));
        break;
      case llvm::Intrinsic::nvvm_barrier0:
        waits.push_back({call->getParent()->splitBasicBlock(call), shuffle_place - 1});
        call->eraseFromParent();
        break;
      case llvm::Intrinsic::nvvm_shfl_sync_down_i32:
        CallSimulator(b, "hlov_sim_offer", b.getVoidTy(), {call->getArgOperand(1)});
        waits.push_back({call->getParent()->splitBasicBlock(call), shuffle_place});
        b.SetInsertPoint(call);
        Replace(call, CallSimulator(b, "hlov_sim_take", b.getInt32Ty(), {call->getArgOperand(2)}));
        break;
      default: break;
    }
  }
  const llvm::Function* grid_barrier = function.getParent()->getFunction(kGridBarrier);
  for (llvm::CallInst* call : InstructionsOf<llvm::CallInst>(function)) {
    if (call->getCalledOperand() != grid_barrier) continue;
    waits.push_back(
        {call->getParent()->splitBasicBlock(call), -static_cast<int32_t>(waits.size() + 1)});
    call->eraseFromParent();
  }
  return waits;
}

// Gives the size of the frame.
int64_t MakeResumable(llvm::Function& function, const std::vector<Wait>& waits) {
  // Values that cross from one block to another may cross a wait, so they go through memory.
  for (llvm::Instruction* op : InstructionsOf<llvm::Instruction>(function)) {
    if (!llvm::isa<llvm::AllocaInst>(op) &&
        absl::c_any_of(op->users(), [&](const llvm::User* user) {
          return llvm::isa<llvm::PHINode>(user) ||
                 llvm::cast<llvm::Instruction>(user)->getParent() != op->getParent();
        }))
      llvm::DemoteRegToStack(*op);
  }
  for (llvm::PHINode* phi : InstructionsOf<llvm::PHINode>(function)) llvm::DemotePHIToStack(phi);

  llvm::BasicBlock* start = &function.getEntryBlock();
  llvm::IRBuilder<> b(llvm::BasicBlock::Create(function.getContext(), "", &function, start));
  uint64_t size = 0;
  for (llvm::AllocaInst* variable : InstructionsOf<llvm::AllocaInst>(function)) {
    const uint64_t offset = llvm::alignTo(size, variable->getAlign());
    size = offset + function.getDataLayout().getTypeAllocSize(variable->getAllocatedType());
    Replace(variable, b.CreateConstGEP1_64(b.getInt8Ty(), function.getArg(kFrame), offset));
  }
  llvm::SwitchInst* dispatch = b.CreateSwitch(function.getArg(kResume), start);
  for (const auto& [after, place] : waits) {
    llvm::Instruction* jump = after->getSinglePredecessor()->getTerminator();
    llvm::IRBuilder<>(jump).CreateRet(b.getInt32(place));
    jump->eraseFromParent();
    dispatch->addCase(b.getInt32(place), after);
  }
  return static_cast<int64_t>(size);
}

}  // namespace

absl::Status AddSimulation(llvm::Module& code, Program& program) {
  if (program.kernels.empty()) return absl::OkStatus();
  // So that a saved executable runs on other machines.
  HLOV_ASSIGN_OR_RETURN(llvm::TargetMachine * machine,
                        codegen::HostMachine(HostArchitecture() == "x86_64" ? "x86-64" : "",
                                             codegen::Effort::kFastCompiling));
  codegen::SetTarget(code, *machine);
  for (const Kernel& kernel : program.kernels) ChangeSignature(code, kernel.name);
  HLOV_ASSIGN_OR_RETURN(const std::vector<MemoryAccess> accesses, ListAccesses(code));
  for (const MemoryAccess& access : accesses) Watch(access, code.getDataLayout());
  for (Kernel& kernel : program.kernels) {
    llvm::Function& function = *code.getFunction(kernel.name);
    if (const std::vector<Wait> waits = ReplaceIntrinsics(function, kernel); !waits.empty())
      kernel.frame_bytes = MakeResumable(function, waits);
  }
  HLOV_RETURN_IF_ERROR(codegen::RunPasses(code, machine, "globaldce"));
  HLOV_ASSIGN_OR_RETURN(program.simulation, codegen::CompileAndLink(code, *machine));
  return absl::OkStatus();
}

}  // namespace hlov::gpu
