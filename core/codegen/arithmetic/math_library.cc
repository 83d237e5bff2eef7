#include "hlov/core/codegen/arithmetic/math_library.h"

#include <absl/strings/str_cat.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/lanes.h"

namespace hlov::codegen {
namespace {

using llvm::Value;

constexpr int kSseBytes = 16;
constexpr int kAvx2Bytes = 32;
constexpr int kAvx512Bytes = 64;

std::string ScalarName(const char* function, const llvm::Type* type) {
  return absl::StrCat(function, type->getScalarType()->isFloatTy() ? "f" : "");
}

// By the vector function ABI of x86-64. For example, _ZGVdN8vv_powf is for AVX2 (d), has no mask
// (N), and takes two vectors (vv) of eight lanes.
std::string VectorName(const std::string& scalar_name, int register_bytes, int lanes,
                       size_t argument_count) {
  const char* instruction_set = "b";
  if (register_bytes == kAvx2Bytes) instruction_set = "d";
  if (register_bytes == kAvx512Bytes) instruction_set = "e";
  return absl::StrCat("_ZGV", instruction_set, "N", lanes, std::string(argument_count, 'v'), "_",
                      scalar_name);
}

Value* CallPureFunction(llvm::IRBuilderBase& b, const std::string& name,
                        llvm::ArrayRef<Value*> arguments) {
  llvm::Type* type = arguments[0]->getType();
  const llvm::SmallVector<llvm::Type*> parameters(arguments.size(), type);
  const llvm::FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, llvm::FunctionType::get(type, parameters, /*isVarArg=*/false));
  llvm::CallInst* call = b.CreateCall(callee, arguments);
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  // LLVM's rewrites of these functions can change the last bit.
  call->addFnAttr(llvm::Attribute::NoBuiltin);
  return call;
}

}  // namespace

Value* EmitMathCall(llvm::IRBuilderBase& b, const char* function,
                    absl::Span<Value* const> arguments) {
  llvm::Type* type = arguments[0]->getType();
  const std::string name = ScalarName(function, type);
  if (!type->isVectorTy()) return CallPureFunction(b, name, {arguments.data(), arguments.size()});
  Value* results = llvm::PoisonValue::get(type);
  for (int lane = 0; lane < LaneCount(arguments[0]); ++lane) {
    llvm::SmallVector<Value*, 2> scalars;
    for (Value* argument : arguments) scalars.push_back(b.CreateExtractElement(argument, lane));
    results = b.CreateInsertElement(results, CallPureFunction(b, name, scalars), lane);
  }
  return results;
}

Value* EmitVectorMathCall(llvm::IRBuilderBase& b, const char* function,
                          absl::Span<Value* const> arguments, int vector_bytes) {
  if (vector_bytes == 0 || !IsVector(arguments[0])) return EmitMathCall(b, function, arguments);
  llvm::Type* type = arguments[0]->getType();
  const int lanes = LaneCount(arguments[0]);
  const int element_bytes = static_cast<int>(type->getScalarSizeInBits()) / 8;
  const int register_bytes = std::clamp(lanes * element_bytes, kSseBytes, vector_bytes);
  const int register_lanes = register_bytes / element_bytes;
  const std::string name =
      VectorName(ScalarName(function, type), register_bytes, register_lanes, arguments.size());

  llvm::SmallVector<Value*> results;
  for (int first = 0; first < lanes; first += register_lanes) {
    // A vector that is shorter than a register is repeated to fill it.
    llvm::SmallVector<int> picked;
    for (int lane = first; lane < first + register_lanes; ++lane) picked.push_back(lane % lanes);
    llvm::SmallVector<Value*, 2> registers;
    for (Value* argument : arguments) registers.push_back(b.CreateShuffleVector(argument, picked));
    results.push_back(CallPureFunction(b, name, registers));
  }
  Value* joined = results.size() == 1 ? results[0] : llvm::concatenateVectors(b, results);
  return b.CreateShuffleVector(joined,
                               llvm::createSequentialMask(/*Start=*/0, lanes, /*NumUndefs=*/0));
}

}  // namespace hlov::codegen
