#include "hlov/core/codegen/library_forms.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov::codegen {
namespace {

Module Product(absl::string_view lhs, absl::string_view dimensions) {
  return Parse(absl::StrCat("main { ROOT r = dot(", lhs, " parameter(0), f32[5,7] parameter(1)), ",
                            dimensions, ", rhs_contracting_dims={0} }"));
}

absl::StatusOr<std::optional<RoutineSpec>> AsGemm(const Module& module) {
  return RoutineFor(*module.entry()->root(), [](const Instruction& dot) {
    return std::optional<RequiredLayouts>(GemmLayouts(dot));
  });
}

TEST(LibraryFormsTest, FlattensTheFreeDimensionsOfAProduct) {
  const auto gemm =
      std::get<GemmSpec>(*OrDie(AsGemm(Product("f32[2,3,5]", "lhs_contracting_dims={2}"))));
  EXPECT_EQ(std::tuple(gemm.batches, gemm.m, gemm.n, gemm.k), std::tuple(1, 6, 7, 5));
  EXPECT_FALSE(gemm.lhs_column_major);
}

TEST(LibraryFormsTest, TakesATransposedOperandAsItIs) {
  const auto gemm =
      std::get<GemmSpec>(*OrDie(AsGemm(Product("f32[5,3]", "lhs_contracting_dims={0}"))));
  EXPECT_TRUE(gemm.lhs_column_major);
}

TEST(LibraryFormsTest, RefusesAnOperandThatIsNoMatrixInMemory) {
  EXPECT_THAT(AsGemm(Product("f32[2,5,3]", "lhs_contracting_dims={1}")).status().message(),
              testing::HasSubstr("lacks the layouts"));
}

TEST(LibraryFormsTest, LeavesSmallProductsAndOtherTypesToGeneratedCode) {
  const Module module = Product("f32[3,5]", "lhs_contracting_dims={1}");
  const Instruction& dot = *module.entry()->root();
  EXPECT_TRUE(IsLargeProduct(dot, {ElementType::kF32}, /*min_work=*/105));
  EXPECT_FALSE(IsLargeProduct(dot, {ElementType::kF32}, /*min_work=*/106));
  EXPECT_FALSE(IsLargeProduct(dot, {ElementType::kF64}, /*min_work=*/1));
}

}  // namespace
}  // namespace hlov::codegen
