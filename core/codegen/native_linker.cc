// Links with the linker of LLVM's ORC JIT, but into plain bytes, so that the code that runs at once
// and the code that is saved are the same.

#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "hlov/core/codegen/llvm_tools.h"

namespace hlov::codegen {
namespace {

namespace link = llvm::jitlink;
using llvm::orc::ExecutorAddr;

// Stand-ins for real addresses. They are far from each other and from zero, so that the linker
// cannot shorten a reference to anything outside the image: each stays a whole pointer.
constexpr uint64_t kImageAddress = uint64_t{1} << 40;
constexpr uint64_t kOutsideAddress = uint64_t{1} << 44;

// The name of what a stub or table entry stands for.
llvm::StringRef TargetName(const link::Block& block) {
  if (block.edges_empty()) return "";
  const link::Symbol& target = block.edges().begin()->getTarget();
  return target.hasName() || !target.isDefined() ? target.getName() : TargetName(target.getBlock());
}

// The linker makes its stubs and table entries in an order that changes from run to run.
void OrderTables(link::LinkGraph& graph) {
  for (link::Section& section : graph.sections()) {
    if (!section.getName().starts_with("$__")) continue;
    std::vector<link::Block*> blocks(section.blocks().begin(), section.blocks().end());
    std::ranges::sort(blocks, {}, [](const link::Block* block) { return TargetName(*block); });
    for (size_t i = 0; i < blocks.size(); ++i)
      blocks[i]->setAddress(ExecutorAddr(i * blocks[i]->getSize()));
  }
}

class ImageMemory final : public link::JITLinkMemoryManager {
 public:
  explicit ImageMemory(Bytes& image) : image_(image) {}

  void allocate(const link::JITLinkDylib*, link::LinkGraph& graph,
                OnAllocatedFunction done) override {
    OrderTables(graph);
    link::BasicLayout layout(graph);
    uint64_t size = 0;
    for (auto& [group, segment] : layout.segments()) {
      size = llvm::alignTo(size, segment.Alignment);
      segment.Addr = ExecutorAddr(kImageAddress + size);
      size += segment.ContentSize + segment.ZeroFillSize;
    }
    image_.resize(size);
    for (auto& [group, segment] : layout.segments())
      segment.WorkingMem =
          reinterpret_cast<char*>(image_.data()) + (segment.Addr.getValue() - kImageAddress);
    if (llvm::Error error = layout.apply()) return done(std::move(error));
    done(std::make_unique<Allocation>());
  }

  void deallocate(std::vector<FinalizedAlloc>, OnDeallocatedFunction done) override {
    done(llvm::Error::success());
  }

 private:
  struct Allocation final : InFlightAlloc {
    void abandon(OnAbandonedFunction done) override { done(llvm::Error::success()); }
    void finalize(OnFinalizedFunction done) override { done(FinalizedAlloc()); }
  };

  Bytes& image_;
};

class Linking final : public link::JITLinkContext {
 public:
  Linking(NativeCode& code, absl::Status& status)
      : JITLinkContext(nullptr), memory_(code.image), code_(code), status_(status) {}

  link::JITLinkMemoryManager& getMemoryManager() override { return memory_; }
  void notifyFailed(llvm::Error error) override {
    status_ = absl::InternalError("LLVM: " + llvm::toString(std::move(error)));
  }
  void notifyFinalized(link::JITLinkMemoryManager::FinalizedAlloc) override {}

  void lookup(const LookupMap& symbols,
              std::unique_ptr<link::JITLinkAsyncLookupContinuation> next) override {
    link::AsyncLookupResult found;
    for (const auto& [name, flags] : symbols)
      found[name] = {ExecutorAddr(kOutsideAddress), llvm::JITSymbolFlags::Exported};
    next->run(std::move(found));
  }

  llvm::Error notifyResolved(link::LinkGraph& graph) override {
    const auto offset = [](ExecutorAddr address) {
      return static_cast<int64_t>(address.getValue() - kImageAddress);
    };
    for (const link::Symbol* symbol : graph.defined_symbols()) {
      if (symbol->isCallable() && symbol->getScope() == link::Scope::Default)
        code_.functions[symbol->getName().str()] = offset(symbol->getAddress());
    }
    for (const link::Block* block : graph.blocks()) {
      for (const link::Edge& edge : block->edges()) {
        if (llvm::StringRef(graph.getEdgeKindName(edge.getKind())) != "Pointer64") continue;
        const link::Symbol& target = edge.getTarget();
        code_.pointers.push_back(
            {offset(block->getFixupAddress(edge)),
             target.isExternal() ? target.getName().str() : "",
             edge.getAddend() + (target.isExternal() ? 0 : offset(target.getAddress()))});
      }
    }
    // The graph lists its blocks by their addresses in this process.
    std::ranges::sort(code_.pointers, {}, &NativeCode::Pointer::offset);
    return llvm::Error::success();
  }

 private:
  ImageMemory memory_;
  NativeCode& code_;
  absl::Status& status_;
};

}  // namespace

absl::StatusOr<NativeCode> CompileAndLink(llvm::Module& code, llvm::TargetMachine& machine) {
  NativeCode native{.architecture = std::string(HostArchitecture())};
  for (const auto& [feature, present] : HostFeatures()) {
    if (machine.getMCSubtargetInfo()->checkFeatures("+" + feature))
      native.features.push_back(feature);
  }
  auto object = llvm::orc::SimpleCompiler(machine)(code);
  if (!object) return absl::InternalError("LLVM: " + llvm::toString(object.takeError()));
  auto graph = link::createLinkGraphFromObject(**object);
  if (!graph) return absl::InternalError("LLVM: " + llvm::toString(graph.takeError()));
  absl::Status status;
  link::link(std::move(*graph), std::make_unique<Linking>(native, status));
  HLOV_RETURN_IF_ERROR(status);
  return native;
}

}  // namespace hlov::codegen
