// gtest matchers for a pass of one's own.
#pragma once

#include <gmock/gmock.h>

#include "hlov/compiler/compile.h"

namespace hlov {

inline void PrintTo(const Pass& pass, std::ostream* out) { *out << "the pass " << pass.name; }

// EXPECT_THAT(pass, IsProvedOn(text)): the pass changes this module, and the change is proved
// right.
testing::Matcher<Pass> IsProvedOn(std::string module_text);

// EXPECT_THAT(pass, SurvivesRandomModules(count)): a seeded rapidcheck property. A failure is shown
// as a reduced finding.
testing::Matcher<Pass> SurvivesRandomModules(int count);

}  // namespace hlov
