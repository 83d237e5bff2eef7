#include "hlov/core/kernel/affine.h"

#include <gtest/gtest.h>

#include "hlov/core/base/random.h"
#include "hlov/core/ir/index.h"

namespace hlov::codegen {
namespace {

class AffineTest : public testing::Test {
 protected:
  const Atom row_atom_{.id = 0, .max = 4, .depth = 1};
  const Atom column_atom_{.id = 1, .max = 7, .depth = 2, .per_lane = true};
  const Affine row_{&row_atom_};
  const Affine column_{&column_atom_};
};

TEST_F(AffineTest, EqualSumsCompareEqualHoweverTheyWereBuilt) {
  EXPECT_EQ(row_ * 8 + column_ + 1, 1 + column_ + row_ * 3 + row_ * 5);
  EXPECT_EQ(row_ + column_ - row_, column_);
  EXPECT_TRUE((row_ * 0).is_constant());
}

TEST_F(AffineTest, TracksBounds) {
  const Affine sum = row_ * 8 - column_ + 2;
  EXPECT_EQ(sum.min, -5);
  EXPECT_EQ(sum.max, 34);
  EXPECT_EQ(sum.Within(0, 99).min, 0);
  EXPECT_EQ(sum.Within(34, 99), Affine(34));
}

TEST_F(AffineTest, TakesDepthAndLanesFromItsAtoms) {
  EXPECT_EQ(Affine(3).depth(), 0);
  EXPECT_EQ((row_ + column_).depth(), 2);
  EXPECT_FALSE(row_.per_lane());
  EXPECT_TRUE((row_ + column_).per_lane());
}

TEST_F(AffineTest, DividesAsFarAsTheBoundsAllow) {
  const Affine offset = row_ * 8 + column_;
  EXPECT_EQ(DivideSymbolically(offset, 8).quotient, row_);
  EXPECT_EQ(DivideSymbolically(offset, 8).rest_of_divisor, 1);
  EXPECT_EQ(DivideSymbolically(offset, 16).quotient, row_);
  EXPECT_EQ(DivideSymbolically(offset, 16).rest_of_divisor, 2);
  EXPECT_EQ(DivideSymbolically(offset, 40).quotient, Affine());
  // The last column now carries into the next row.
  EXPECT_EQ(DivideSymbolically(offset + 1, 8).rest_of_divisor, 8);
}

TEST_F(AffineTest, QuotientsAreRightForEveryValueOfTheAtoms) {
  const auto value_at = [](const Affine& sum, const IntList& atom_values) {
    int64_t value = sum.constant;
    for (const Affine::Term& term : sum.terms) value += term.factor * atom_values[term.atom->id];
    return value;
  };
  Random random(uint64_t{1});
  for (int trial = 0; trial < 2000; ++trial) {
    Affine sum = row_ * random.Between(-24, 24);
    sum = sum + column_ * random.Between(-3, 3);
    sum = sum + (random.Below(20) - sum.min);
    const int64_t divisor = random.Between(1, 48);
    const PartialQuotient partial = DivideSymbolically(sum, divisor);
    ForEachIndex({row_atom_.max + 1, column_atom_.max + 1}, [&](const IntList& atom_values) {
      const int64_t quotient = value_at(partial.quotient, atom_values);
      EXPECT_EQ(quotient / partial.rest_of_divisor, value_at(sum, atom_values) / divisor);
      EXPECT_GE(quotient, partial.quotient.min);
      EXPECT_LE(quotient, partial.quotient.max);
    });
    ASSERT_FALSE(HasFailure()) << "in trial " << trial;
  }
}

}  // namespace
}  // namespace hlov::codegen
