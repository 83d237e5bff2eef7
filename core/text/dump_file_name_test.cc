#include "hlov/core/text/dump_file_name.h"

#include <gtest/gtest.h>

namespace hlov {
namespace {

TEST(DumpFileNameTest, ReadsAStageBetweenPassesAfterATimestampAndANameWithDots) {
  const std::optional<DumpFileName> name =
      ParseDumpFileName("dump/1700.module_0002.jit_f.3.0007.cleanup.after_cse.before_dce.txt");
  ASSERT_TRUE(name);
  EXPECT_EQ(name->module, "module_0002.jit_f.3");
  EXPECT_EQ(name->position, 7);
  EXPECT_EQ(name->pipeline, "cleanup");
  EXPECT_EQ(name->after, "cse");
  EXPECT_EQ(name->before, "dce");
}

TEST(DumpFileNameTest, ReadsThePlanOfAGpuWhoseNameHasADot) {
  const std::optional<DumpFileName> name =
      ParseDumpFileName("module_0002.jit_f.sm_9.0_gpu_after_optimizations-buffer-assignment.txt");
  ASSERT_TRUE(name);
  EXPECT_EQ(name->module, "module_0002.jit_f");
  EXPECT_EQ(name->position, DumpFileName::kAfterAllPasses);
  EXPECT_TRUE(name->is_plan);
}

TEST(DumpFileNameTest, IgnoresOtherFiles) {
  for (const char* path : {"notes.txt", "module_0002.txt", "module_0002.jit_f.thunks.txt",
                           "module_0002.jit_f.before_optimizations.pb"}) {
    EXPECT_FALSE(ParseDumpFileName(path)) << path;
  }
}

}  // namespace
}  // namespace hlov
