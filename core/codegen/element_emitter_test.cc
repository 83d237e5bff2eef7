#include "hlov/core/codegen/element_emitter.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "hlov/core/codegen/llvm_tools.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov::codegen {
namespace {

using testing::ElementsAre;

// Emits one function of a result and up to two operands, all pointers.
class EmitterTest : public testing::Test {
 protected:
  EmitterTest() {
    SetTarget(code_, *machine_);
    const std::vector<llvm::Type*> pointers(3, builder_.getPtrTy());
    auto* type = llvm::FunctionType::get(builder_.getVoidTy(), pointers, /*isVarArg=*/false);
    function_ = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "kernel", code_);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(context_, "entry", function_));
  }

  // A loop nest that stores each element of the entry's root.
  void EmitKernel(absl::string_view text, const LoopOrder& order,
                  TailStrategy tails = TailStrategy::kMaskEveryVector) {
    const Module module = Parse(text);
    Instruction* root = module.entry()->root();
    LoopNest nest(builder_, tails);
    ElementEmitter emitter(nest, EmitOptions());
    for (Instruction* parameter : module.entry()->parameters()) {
      llvm::Value* address = function_->getArg(1 + parameter->parameter_number);
      emitter.Bind({parameter, 0}, {.address = address, .shape = parameter->shape});
    }
    const IrArray result = {.address = function_->getArg(0), .shape = root->shape};
    nest.ForEach(root->shape.dimensions(), order, [&](const Coordinates& coordinates) {
      const GuardedIndex index = {.coordinates = coordinates};
      Store(nest, result, index, emitter.Emit({root, 0}, index));
    });
    builder_.CreateRetVoid();
  }

  std::vector<const llvm::Instruction*> Emitted(unsigned opcode) const {
    std::vector<const llvm::Instruction*> found;
    for (const llvm::Instruction& each : llvm::instructions(*function_)) {
      if (each.getOpcode() == opcode) found.push_back(&each);
    }
    return found;
  }

  // The result has one element more than the kernel should write, which starts as 99.
  std::vector<int32_t> Run(size_t result_size, std::vector<int32_t> x,
                           std::vector<int32_t> y = {}) {
    const NativeCode native = OrDie(CompileAndLink(code_, *machine_));
    const std::shared_ptr<std::byte> image = OrDie(LoadNativeCode(native, {}));
    using Kernel = void (*)(int32_t*, int32_t*, int32_t*);
    const auto kernel = reinterpret_cast<Kernel>(image.get() + native.functions.at("kernel"));
    std::vector<int32_t> result(result_size + 1, 99);
    kernel(result.data(), x.data(), y.data());
    return result;
  }

  llvm::IRBuilderBase& builder() { return builder_; }

 private:
  llvm::TargetMachine* machine_ = OrDie(HostMachine("", Effort::kFastCompiling));
  llvm::LLVMContext context_;
  llvm::Module code_{"test", context_};
  llvm::IRBuilder<> builder_{context_};
  llvm::Function* function_ = nullptr;
};

TEST_F(EmitterTest, ComputesAnElementOnceForEachIndex) {
  EmitKernel(R"(main {
    x = s32[4] parameter(0)
    bits = xor(x, s32[4] parameter(1))
    back = reverse(bits), dimensions={0}
    ROOT r = add(add(bits, bits), back)
  })",
             {.dimensions = {0}});
  EXPECT_EQ(Emitted(llvm::Instruction::Xor).size(), 2);
  EXPECT_THAT(Run(4, {1, 2, 3, 4}, {0, 0, 0, 1}), ElementsAre(7, 7, 8, 11, 99));
}

TEST_F(EmitterTest, HoistsWhatNoCoordinateChanges) {
  EmitKernel(R"(main {
    x = s32[3] parameter(0)
    wide = s32[3] broadcast(not(s32[] parameter(1))), dimensions={}
    ROOT r = and(x, wide)
  })",
             {.dimensions = {0}});
  ASSERT_EQ(Emitted(llvm::Instruction::Xor).size(), 1);
  EXPECT_TRUE(Emitted(llvm::Instruction::Xor)[0]->getParent()->isEntryBlock());
  EXPECT_FALSE(Emitted(llvm::Instruction::And)[0]->getParent()->isEntryBlock());
  EXPECT_THAT(Run(3, {1, 2, 3}, {1}), ElementsAre(0, 2, 2, 99));
}

constexpr absl::string_view kPadded = R"(main {
  ROOT r = pad(s32[3] parameter(0), s32[] parameter(1)), padding=1_1_1
})";

TEST_F(EmitterTest, MasksTheLanesPastTheEnd) {
  EmitKernel(kPadded, {.dimensions = {0}, .lanes = 4});
  EXPECT_THAT(Run(7, {1, 2, 3}, {8}), ElementsAre(8, 1, 8, 2, 8, 3, 8, 99));
}

TEST_F(EmitterTest, GivesTheSameWithASeparateTail) {
  EmitKernel(kPadded, {.dimensions = {0}, .lanes = 4}, TailStrategy::kSeparateTail);
  EXPECT_THAT(Run(7, {1, 2, 3}, {8}), ElementsAre(8, 1, 8, 2, 8, 3, 8, 99));
}

TEST_F(EmitterTest, FoldsARowInALoopOfItsOwn) {
  EmitKernel(Combiner("sum", "s32", "add") + R"(ENTRY main {
    ROOT r = reduce(s32[2,3] parameter(0), s32[] parameter(1)), dimensions={1}, to_apply=sum
  })",
             {.dimensions = {0}});
  EXPECT_THAT(Run(2, {1, 2, 3, 4, 5, 6}, {0}), ElementsAre(6, 15, 99));
}

TEST_F(EmitterTest, DividesByZeroWithoutATrap) {
  EmitKernel("main { ROOT r = divide(s32[3] parameter(0), s32[3] parameter(1)) }",
             {.dimensions = {0}});
  EXPECT_THAT(Run(3, {7, 7, INT32_MIN}, {2, 0, -1}), ElementsAre(3, -1, INT32_MIN, 99));
}

TEST_F(EmitterTest, DelinearizesWithADivisionOnlyWhereDimensionsDoNotLineUp) {
  LoopNest nest(builder());
  nest.ForEach({3, 20}, {.dimensions = {0, 1}}, [&](const Coordinates& index) {
    const Affine offset = Linearize(index, {3, 20}, {1, 0});
    EXPECT_EQ(nest.indices().Delinearize(offset, {3, 20}, {1, 0}), index);
    EXPECT_THAT(Emitted(llvm::Instruction::UDiv), testing::IsEmpty());

    const Coordinates regrouped = nest.indices().Delinearize(offset, {10, 6}, {1, 0});
    EXPECT_EQ(nest.indices().Delinearize(offset, {10, 6}, {1, 0}), regrouped);
    EXPECT_EQ(Linearize(regrouped, {10, 6}, {1, 0}), offset);
    EXPECT_EQ(Emitted(llvm::Instruction::UDiv).size(), 1);
  });
}

}  // namespace
}  // namespace hlov::codegen
