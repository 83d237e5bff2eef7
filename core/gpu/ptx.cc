#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <filesystem>
#include <set>

#include "hlov/core/codegen/llvm_tools.h"
#include "hlov/core/gpu/accesses.h"
#include "hlov/core/gpu/backend.h"

namespace hlov::gpu {
namespace {

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> Machine(const std::string& processor) {
  constexpr const char* kTriple = "nvptx64-nvidia-cuda";
  static const llvm::Target* target = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(kTriple, error);
  }();
  if (processor != "sm_80" && processor != "sm_90")
    return Invalid(
        "the GPU's processor must be sm_80, which later GPUs run too, or sm_90, and not ",
        processor);
  llvm::TargetOptions options;
  // Only instructions that are marked for it may become FMA.
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(kTriple, processor, "+ptx78", options, std::nullopt));
}

// One thread of each block adds to the counter, and waits for its top bit to flip. Each adds one,
// except that the first block adds the rest of 2^31. So the last to arrive flips the bit, and
// leaves the lower bits zero for the next barrier. The fences make each block's writes visible to
// all.
constexpr const char* kGridBarrierPtx = R"({
	.reg .pred p;
	.reg .b32 number, amount, before, now;
	bar.sync 0;
	mov.u32 number, %tid.x;
	setp.ne.u32 p, number, 0;
	@p bra PASSED;
	mov.u32 number, %ctaid.x;
	setp.eq.u32 p, number, 0;
	sub.u32 amount, 0x80000001, $1;
	selp.b32 amount, amount, 1, p;
	fence.sc.gpu;
	atom.relaxed.gpu.add.u32 before, [$0], amount;
WAITING:
	ld.relaxed.gpu.u32 now, [$0];
	xor.b32 now, now, before;
	setp.ge.s32 p, now, 0;
	@p bra WAITING;
	fence.sc.gpu;
PASSED:
	bar.sync 0;
})";

void LowerGridBarriers(llvm::Module& code) {
  llvm::Function* barrier = code.getFunction(kGridBarrier);
  if (!barrier) return;
  for (llvm::User* user : llvm::make_early_inc_range(barrier->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    llvm::IRBuilder<> b(call);
    auto* type =
        llvm::FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getInt32Ty()}, /*isVarArg=*/false);
    auto* ptx =
        llvm::InlineAsm::get(type, kGridBarrierPtx, "l,r,~{memory}", /*hasSideEffects=*/true);
    llvm::Value* blocks = b.CreateTrunc(call->getArgOperand(1), b.getInt32Ty());
    b.CreateCall(ptx, {call->getArgOperand(0), blocks})->setConvergent();
    call->eraseFromParent();
  }
  barrier->eraseFromParent();
}

// What the kernels call of the C library comes from NVIDIA's libdevice, under names of its own.
absl::Status LinkMathFunctions(llvm::Module& code) {
  std::string needed;
  for (llvm::Function& function : code) {
    if (!function.isDeclaration() || function.isIntrinsic()) continue;
    needed = function.getName().str();
    function.setName("__nv_" + needed);
  }
  if (needed.empty()) return absl::OkStatus();
  const char* home = std::getenv("CUDA_HOME");
  const std::filesystem::path file =
      std::filesystem::path(home && *home ? home : "/usr/local/cuda") /
      "nvvm/libdevice/libdevice.10.bc";
  llvm::SMDiagnostic error;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(file.string(), error, code.getContext());
  if (!library)
    return absl::FailedPreconditionError(
        absl::StrCat("PTX for ", needed, " needs NVIDIA's libdevice, and ", file.string(),
                     " cannot be read. Set CUDA_HOME to the folder of a CUDA toolkit."));
  library->setTargetTriple(code.getTargetTriple());
  library->setDataLayout(code.getDataLayout());
  if (llvm::Linker::linkModules(code, std::move(library), llvm::Linker::LinkOnlyNeeded))
    return absl::InternalError("libdevice does not link");
  return absl::OkStatus();
}

void Annotate(llvm::Function& kernel, const char* key, int value) {
  llvm::IRBuilder<> b(kernel.getContext());
  kernel.getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(llvm::MDNode::get(
          b.getContext(),
          {llvm::ValueAsMetadata::get(&kernel), llvm::MDString::get(b.getContext(), key),
           llvm::ConstantAsMetadata::get(b.getInt32(value))}));
}

// The kernels that run only if a library declines.
void ListStandIns(const Steps& steps, bool is_stand_in, std::set<int>& kernels) {
  for (const Step& step : steps) {
    if (is_stand_in && step.kind == Step::Kind::kLaunch) kernels.insert(step.index);
    for (const Steps& sequence : step.sequences)
      ListStandIns(sequence, step.kind == Step::Kind::kLibrary, kernels);
  }
}

void MarkKernels(llvm::Module& code, const Program& program) {
  // Two for each multiprocessor of a large GPU.
  constexpr int64_t kFewBlocks = 264;
  for (llvm::GlobalValue& value : code.global_values()) {
    if (!value.isDeclaration()) value.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  std::set<int> stand_ins;
  ListStandIns(program.steps, /*is_stand_in=*/false, stand_ins);
  for (int number = 0; number < std::ssize(program.kernels); ++number) {
    const Kernel& kernel = program.kernels[number];
    llvm::Function& function = *code.getFunction(kernel.name);
    function.setLinkage(llvm::GlobalValue::ExternalLinkage);
    Annotate(function, "kernel", 1);
    // A kernel that needs many registers must still fit its block.
    Annotate(function, "maxntidx", kernel.threads);
    // ptxas would spill a few registers to fit more blocks, which these have no use for. A
    // stand-in is one long sum, whose loads overlap within each thread.
    if (kernel.is_cooperative || kernel.blocks <= kFewBlocks || stand_ins.contains(number))
      Annotate(function, "minctasm", 1);
  }
}

// LLVM would split a vector's load itself, and lose the mark. It joins the parts again at the end.
void MarkAsReadOnly(llvm::LoadInst& load) {
  llvm::MDNode* mark = llvm::MDNode::get(load.getContext(), {});
  auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(load.getType());
  if (!vector) {
    load.setMetadata(llvm::LLVMContext::MD_invariant_load, mark);
    return;
  }
  llvm::IRBuilder<> b(&load);
  llvm::Type* type = vector->getElementType();
  const uint64_t bytes = load.getDataLayout().getTypeStoreSize(type);
  llvm::Value* whole = llvm::PoisonValue::get(vector);
  for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
    llvm::Value* address = b.CreateConstGEP1_64(type, load.getPointerOperand(), lane);
    llvm::LoadInst* part =
        b.CreateAlignedLoad(type, address, llvm::commonAlignment(load.getAlign(), lane * bytes));
    part->setMetadata(llvm::LLVMContext::MD_invariant_load, mark);
    whole = b.CreateInsertElement(whole, part, lane);
  }
  load.replaceAllUsesWith(whole);
  load.eraseFromParent();
}

// ptxas does neg.s16 and abs.s16 in 32 bits and does not narrow the result, so -32768 becomes
// +32768. LLVM would fold any other spelling back into them, so they are replaced in the text.
std::string WithWrappingNegation(absl::string_view ptx) {
  const llvm::Regex pattern("^\t(neg|abs)\\.s16[ \t]+([^,]+), ([^;]+);$");
  std::vector<std::string> lines = absl::StrSplit(ptx, '\n');
  for (std::string& line : lines) {
    if (!absl::StrContains(line, ".s16")) continue;
    line = pattern.sub(
        "\t{ .reg .b32 wide; cvt.s32.s16 wide, \\3; \\1.s32 wide, wide; cvt.u16.u32 \\2, wide; }",
        line);
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace

absl::Status AddPtx(llvm::Module& code, const std::string& processor, Program& program) {
  HLOV_ASSIGN_OR_RETURN(const auto machine, Machine(processor.empty() ? "sm_80" : processor));
  codegen::SetTarget(code, *machine);
  // LLVM cannot see which buffers the kernel only reads.
  HLOV_ASSIGN_OR_RETURN(const std::vector<MemoryAccess> accesses, ListAccesses(code));
  for (const MemoryAccess& access : accesses) {
    if (!access.contended) MarkAsReadOnly(*llvm::cast<llvm::LoadInst>(access.instruction));
  }
  LowerGridBarriers(code);
  HLOV_RETURN_IF_ERROR(LinkMathFunctions(code));
  MarkKernels(code, program);
  HLOV_RETURN_IF_ERROR(codegen::RunPasses(code, machine.get(), "function(scalarizer),default<O2>"));
  HLOV_ASSIGN_OR_RETURN(const std::string ptx, codegen::AssemblyText(code, *machine));
  program.ptx = WithWrappingNegation(ptx);
  return absl::OkStatus();
}

}  // namespace hlov::gpu
