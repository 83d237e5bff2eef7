// A plugin for Clang that puts a switch at every condition and comparison of the source.
//
// It runs before any optimization, when the IR still follows the source. In
//
//   if (i < n && IsReady(i)) ...
//
// each of the two conditions gets a mutant that makes it true and one that makes it false, and the
// comparison also gets `i <= n`. A mutant is a call of hlov_mutate, which is in ../main.cc. What
// Clang adds on its own, such as the test of a range-based loop, is left alone.
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/PassPlugin.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/SourceMgr.h>

namespace {

using llvm::Instruction;
using llvm::StringRef;
using llvm::Value;

// Headers are reached through the links in include/hlov.
constexpr const char* kMutatedFiles =
    "/((passes|core/analysis|core/memory|core/codegen)/[a-z0-9_/]+\\.(cc|h))$";
// What Clang calls the blocks that the branches of statements and operators lead to.
constexpr const char* kSourceBlocks =
    "^(if\\.|land\\.|lor\\.|cond\\.|while\\.|for\\.body|do\\.body)";

// Where an instruction comes from.
struct Place {
  std::string file;
  unsigned line = 0;
  unsigned column = 0;
  // The line, in two parts.
  StringRef before;
  StringRef after;
};

class Instrumenter {
 public:
  explicit Instrumenter(llvm::Module& code) : code_(code) {}

  void Instrument(llvm::Function& function) {
    llvm::SetVector<Instruction*> conditions;
    for (Instruction& op : llvm::instructions(function)) {
      if (auto* condition = llvm::dyn_cast_or_null<Instruction>(ConditionOf(op)))
        conditions.insert(condition);
    }
    for (Instruction* condition : conditions) {
      const std::optional<Place> place = PlaceOf(*condition);
      if (!place || llvm::isa<llvm::PHINode>(condition) || condition->isTerminator()) continue;
      const bool is_hidden = place->after.starts_with("HLOV_") || place->after.starts_with(":");
      if (!is_hidden) AddMutants(*condition, *place);
    }
  }

 private:
  // Null for an instruction that tests nothing.
  Value* ConditionOf(Instruction& op) {
    if (auto* branch = llvm::dyn_cast<llvm::BranchInst>(&op)) {
      const bool is_in_source =
          branch->isConditional() && source_blocks_.match(branch->getSuccessor(0)->getName());
      return is_in_source ? branch->getCondition() : nullptr;
    }
    if (auto* select = llvm::dyn_cast<llvm::SelectInst>(&op))
      return select->getName().starts_with("cond") ? select->getCondition() : nullptr;
    // The last operand of && or || has no branch.
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&op)) {
      const bool is_logical =
          phi->getType()->isIntegerTy(1) && source_blocks_.match(phi->getParent()->getName());
      return is_logical ? phi->getIncomingValue(phi->getNumIncomingValues() - 1) : nullptr;
    }
    if (!op.getType()->isIntegerTy(1)) return nullptr;
    const std::optional<Place> place = PlaceOf(op);
    if (!place) return nullptr;
    const auto stands_here = [&](StringRef symbol) { return place->after.starts_with(symbol); };
    const bool compares =
        llvm::isa<llvm::CmpInst, llvm::CallInst>(op) &&
        llvm::any_of(std::array{"== ", "!= ", "< ", "<= ", "> ", ">= "}, stands_here);
    return compares ? &op : nullptr;
  }

  std::optional<Place> PlaceOf(const Instruction& op) {
    const llvm::DILocation* location = op.getDebugLoc().get();
    if (location == nullptr || location->getLine() == 0 || location->getColumn() == 0)
      return std::nullopt;
    llvm::SmallString<0> path = location->getFilename();
    llvm::sys::fs::make_absolute(location->getDirectory(), path);
    llvm::SmallVector<StringRef> parts;
    if (!mutated_files_.match(path, &parts)) return std::nullopt;
    unsigned& buffer = buffers_[path];
    std::string found;
    if (buffer == 0) buffer = sources_.AddIncludeFile(std::string(path), {}, found);
    const char* start =
        sources_.FindLocForLineAndColumn(buffer, location->getLine(), /*ColNo=*/1).getPointer();
    const StringRef line = StringRef(start).split('\n').first;
    return Place{.file = parts[1].str(),
                 .line = location->getLine(),
                 .column = location->getColumn(),
                 .before = line.take_front(location->getColumn() - 1).ltrim(),
                 .after = line.drop_front(location->getColumn() - 1)};
  }

  void AddMutants(Instruction& condition, const Place& place) {
    llvm::SmallVector<llvm::Use*> uses;
    for (llvm::Use& use : condition.uses()) uses.push_back(&use);
    llvm::IRBuilder<> b(condition.getNextNode());
    b.SetCurrentDebugLocation(condition.getDebugLoc());
    Value* value = &condition;
    auto* comparison = llvm::dyn_cast<llvm::CmpInst>(&condition);
    if (comparison != nullptr &&
        (comparison->isStrictPredicate() || comparison->isNonStrictPredicate())) {
      Value* flipped = b.CreateCmp(comparison->getFlippedStrictnessPredicate(),
                                   comparison->getOperand(0), comparison->getOperand(1));
      value = Switch(b, place, "boundary", value, flipped);
    }
    value = Switch(b, place, "true", value, b.getTrue());
    value = Switch(b, place, "false", value, b.getFalse());
    for (llvm::Use* use : uses) use->set(value);
  }

  Value* Switch(llvm::IRBuilder<>& b, const Place& place, StringRef kind, Value* original,
                Value* mutated) {
    const llvm::FunctionCallee mutate = code_.getOrInsertFunction(
        "hlov_mutate", b.getInt32Ty(), b.getPtrTy(), b.getInt32Ty(), b.getInt32Ty());
    Value* site = SiteFor(b, place, kind);
    Value* wide_original = b.CreateZExt(original, b.getInt32Ty());
    Value* wide_mutated = b.CreateZExt(mutated, b.getInt32Ty());
    llvm::CallInst* chosen = b.CreateCall(mutate, {site, wide_original, wide_mutated});
    chosen->setDoesNotThrow();
    return b.CreateIsNotNull(chosen);
  }

  // A pointer to the mutant's description, in a section that lists them all. Instances of one
  // template or inline function share it.
  Value* SiteFor(llvm::IRBuilder<>& b, const Place& place, StringRef kind) {
    const std::string name =
        (place.file + ":" + llvm::Twine(place.line) + ":" + llvm::Twine(place.column) + ":" + kind)
            .str();
    if (llvm::GlobalVariable* known = code_.getNamedGlobal(name)) return known;
    llvm::Constant* text =
        b.CreateGlobalString((name + "\t" + place.before + "@" + place.after).str());
    auto* site = new llvm::GlobalVariable(code_, b.getPtrTy(), /*isConstant=*/false,
                                          llvm::GlobalValue::WeakODRLinkage, text, name);
    site->setComdat(code_.getOrInsertComdat(name));
    site->setVisibility(llvm::GlobalValue::HiddenVisibility);
    site->setSection("hlov_mutants");
    return site;
  }

  llvm::Module& code_;
  llvm::Regex mutated_files_{kMutatedFiles};
  llvm::Regex source_blocks_{kSourceBlocks};
  llvm::SourceMgr sources_;
  llvm::StringMap<unsigned> buffers_;
};

struct AddSwitches : llvm::PassInfoMixin<AddSwitches> {
  static llvm::PreservedAnalyses run(llvm::Module& code,
                                     llvm::ModuleAnalysisManager& /*analyses*/) {
    Instrumenter instrumenter(code);
    for (llvm::Function& function : code) instrumenter.Instrument(function);
    return llvm::PreservedAnalyses::none();
  }
};

void Register(llvm::PassBuilder& builder) {
  builder.registerPipelineStartEPCallback(
      [](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(AddSwitches());
      });
}

}  // namespace

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "hlov-mutants", "1", Register};
}
