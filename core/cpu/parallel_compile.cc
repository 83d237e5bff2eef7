#include "hlov/core/cpu/parallel_compile.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/llvm_tools.h"
#include "hlov/core/ir/index.h"
#include "hlov/core/runtime/thread_pool.h"

namespace hlov::cpu {
namespace {

// Costs are in LLVM's instructions. A block stands for the analyses of its loop.
constexpr int64_t kCostOfBlock = 30;
// Less than this compiles before another thread has set LLVM up.
constexpr int64_t kMinCostOfGroup = 200;
// No section needs more.
constexpr int64_t kImageAlignment = 4096;

using Group = absl::flat_hash_set<std::string>;

// The largest function first, each into the group that has the least.
std::vector<Group> GroupFunctions(llvm::Module& code) {
  std::vector<std::pair<int64_t, llvm::Function*>> by_size;
  int64_t total = 0;
  for (llvm::Function& function : code) {
    if (function.isDeclaration()) continue;
    if (!function.hasName()) function.setName("part");
    const int64_t cost = function.getInstructionCount() + kCostOfBlock * std::ssize(function);
    by_size.emplace_back(cost, &function);
    total += cost;
  }
  absl::c_stable_sort(by_size, [](const auto& a, const auto& b) { return a.first > b.first; });
  const int64_t count = std::min({int64_t{AvailableCores()}, int64_t{std::ssize(by_size)},
                                  1 + (total - by_size[0].first) / kMinCostOfGroup});
  std::vector<Group> groups(count);
  IntList sizes(count);
  for (const auto& [size, function] : by_size) {
    const int64_t smallest = absl::c_min_element(sizes) - sizes.begin();
    groups[smallest].insert(function->getName().str());
    sizes[smallest] += size;
  }
  return groups;
}

absl::StatusOr<NativeCode> Compile(llvm::Module& code, const std::string& processor,
                                   const char* passes) {
  HLOV_ASSIGN_OR_RETURN(llvm::TargetMachine * machine,
                        codegen::HostMachine(processor, codegen::Effort::kFastCode));
  HLOV_RETURN_IF_ERROR(codegen::RunPasses(code, machine, passes));
  return codegen::CompileAndLink(code, *machine);
}

// Bitcode is how a module gets into another context, which each thread must have.
absl::StatusOr<NativeCode> CompileGroup(llvm::StringRef bitcode, const Group& group,
                                        const std::string& processor, const char* passes) {
  llvm::LLVMContext context;
  auto code = llvm::getLazyBitcodeModule(llvm::MemoryBufferRef(bitcode, "hlov"), context);
  if (!code) return absl::InternalError("LLVM: " + llvm::toString(code.takeError()));
  for (llvm::Function& function : **code) {
    if (!group.contains(function.getName().str())) function.deleteBody();
  }
  if (llvm::Error error = (*code)->materializeAll())
    return absl::InternalError("LLVM: " + llvm::toString(std::move(error)));
  return Compile(**code, processor, absl::StrCat(passes, ",globaldce").c_str());
}

NativeCode Join(const std::vector<absl::StatusOr<NativeCode>>& parts) {
  NativeCode whole{.architecture = parts[0]->architecture, .features = parts[0]->features};
  for (const absl::StatusOr<NativeCode>& part : parts) {
    const int64_t start = CeilDiv(std::ssize(whole.image), kImageAlignment) * kImageAlignment;
    whole.image.resize(start);
    absl::c_copy(part->image, std::back_inserter(whole.image));
    for (const auto& [name, offset] : part->functions) whole.functions[name] = start + offset;
    for (NativeCode::Pointer pointer : part->pointers) {
      pointer.offset += start;
      if (pointer.symbol.empty()) pointer.addend += start;
      whole.pointers.push_back(std::move(pointer));
    }
  }
  for (NativeCode::Pointer& pointer : whole.pointers) {
    const auto function = whole.functions.find(pointer.symbol);
    if (function == whole.functions.end()) continue;
    pointer.addend += function->second;
    pointer.symbol.clear();
  }
  return whole;
}

}  // namespace

absl::StatusOr<NativeCode> CompileInParallel(llvm::Module& code, const std::string& processor,
                                             const char* passes) {
  const std::vector<Group> groups = GroupFunctions(code);
  if (groups.size() == 1) return Compile(code, processor, passes);

  for (llvm::Function& function : code) {
    if (function.isDeclaration()) continue;
    function.setLinkage(llvm::Function::ExternalLinkage);
    function.setDSOLocal(false);
  }
  std::string bitcode;
  llvm::raw_string_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(code, stream);

  std::vector<absl::StatusOr<NativeCode>> parts(groups.size());
  ThreadPool::Default().ParallelFor(std::ssize(groups), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      parts[i] = CompileGroup(bitcode, groups[i], processor, passes);
  });
  for (const absl::StatusOr<NativeCode>& part : parts) HLOV_RETURN_IF_ERROR(part.status());
  return Join(parts);
}

}  // namespace hlov::cpu
