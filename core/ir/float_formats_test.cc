#include "hlov/core/ir/float_formats.h"

#include <gtest/gtest.h>

#include <cmath>

namespace hlov {
namespace {

TEST(FloatFormatsTest, EveryNumberOfEveryNarrowTypeEncodesAsItsOwnBits) {
  for (const TypeInfo& format : kTypes) {
    if (!IsNarrowFloat(format.type)) continue;
    for (uint64_t bits = 0; bits < uint64_t{1} << format.bits; ++bits) {
      const double value = DecodeFloat(format, bits);
      if (std::isnan(value)) continue;
      ASSERT_EQ(EncodeFloat(format, value), bits) << format.name << " " << value;
    }
  }
}

double Rounded(ElementType type, double value) {
  return DecodeFloat(Info(type), EncodeFloat(Info(type), value));
}

TEST(FloatFormatsTest, RoundsToNearestEvenAndCarriesIntoTheExponent) {
  EXPECT_EQ(Rounded(ElementType::kF8E5M2, 4.5), 4);
  EXPECT_EQ(Rounded(ElementType::kF8E5M2, 5.5), 6);
  EXPECT_EQ(EncodeFloat(Info(ElementType::kF8E5M2), 7.6), 0b10010'00U);
}

TEST(FloatFormatsTest, EachFormatHasItsOwnAnswerToOverflow) {
  EXPECT_EQ(Rounded(ElementType::kF8E5M2, -1e9), -INFINITY);
  EXPECT_EQ(Rounded(ElementType::kF4E2M1FN, -1e9), -6);
  EXPECT_TRUE(std::isnan(Rounded(ElementType::kF8E4M3FN, 1e9)));
  EXPECT_TRUE(std::isnan(Rounded(ElementType::kF8E4M3FNUZ, 1e9)));
  EXPECT_TRUE(std::isnan(Rounded(ElementType::kF8E8M0FNU, 1e99)));
}

}  // namespace
}  // namespace hlov
