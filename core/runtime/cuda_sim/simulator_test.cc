#include "hlov/core/runtime/cuda_sim/simulator.h"

#include "hlov/core/runtime/cuda_sim/race_detector.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using Access = gpu::RaceDetector::Access;

Access Read(int32_t block, int32_t thread, int32_t phase = 0) {
  return {.block = block, .thread = thread, .phase = phase};
}
Access Write(int32_t block, int32_t thread, int32_t phase = 0) {
  return {.block = block, .thread = thread, .phase = phase, .writes = true};
}
Access Atomic(int32_t block, int32_t thread) {
  return {.block = block, .thread = thread, .writes = true, .atomic = true};
}

// Whether the last of these accesses to one word is a race.
bool EndsInARace(const std::vector<Access>& accesses) {
  alignas(4) static constexpr std::byte kWord[4] = {};
  gpu::RaceDetector detector;
  for (size_t i = 0; i + 1 < accesses.size(); ++i)
    EXPECT_FALSE(detector.Record(kWord, 4, accesses[i]));
  return detector.Record(kWord, 4, accesses.back()).has_value();
}

TEST(RaceDetectorTest, ABarrierOrdersOnlyTheThreadsOfItsBlock) {
  EXPECT_TRUE(EndsInARace({Write(0, 0), Read(0, 1)}));
  EXPECT_FALSE(EndsInARace({Write(0, 0), Read(0, 0), Read(0, 1, /*phase=*/1)}));
  EXPECT_TRUE(EndsInARace({Write(0, 0), Read(1, 0, /*phase=*/1)}));
}

TEST(RaceDetectorTest, RemembersAReaderThatLaterOnesHide) {
  EXPECT_TRUE(EndsInARace({Read(0, 0), Read(0, 1), Read(0, 1), Write(0, 1)}));
  EXPECT_TRUE(EndsInARace({Read(0, 0), Read(1, 0), Read(1, 1), Write(1, 1, /*phase=*/1)}));
}

TEST(RaceDetectorTest, AtomicsRaceOnlyWithPlainAccesses) {
  EXPECT_FALSE(EndsInARace({Atomic(0, 0), Atomic(1, 0)}));
  EXPECT_TRUE(EndsInARace({Atomic(0, 0), Read(1, 0)}));
}

TEST(RaceDetectorTest, TellsTheBytesOfAWordApart) {
  alignas(4) const std::byte word[4] = {};
  gpu::RaceDetector detector;
  EXPECT_FALSE(detector.Record(word, 2, Write(0, 0)));
  EXPECT_FALSE(detector.Record(word + 2, 1, Write(0, 1)));
  EXPECT_TRUE(detector.Record(word, 4, Read(0, 0)));
}

TEST(SimulatorTest, CatchesABarrierThatOnlySomeThreadsReach) {
  // Threads below the first number wait once.
  const gpu::SimulatedKernel kernel =
      [](gpu::Simulator*, std::byte*, int64_t waiting, int64_t, std::byte*, std::byte*, int32_t,
         int32_t thread, int32_t resume) { return resume == 0 && thread < waiting ? 1 : 0; };
  Random random(1);
  EXPECT_THAT(
      gpu::Simulate({.name = "k", .threads = 8}, /*blocks=*/2, kernel, nullptr, {8}, random),
      IsOk());
  EXPECT_THAT(
      gpu::Simulate({.name = "k", .threads = 8}, /*blocks=*/2, kernel, nullptr, {7}, random),
      FailsWith("waits at a barrier that other threads do not reach"));
}

TEST(SimulatorTest, AllBlocksMustReachABarrierOfTheGrid) {
  const gpu::SimulatedKernel code = [](gpu::Simulator*, std::byte*, int64_t waiting, int64_t,
                                       std::byte*, std::byte*, int32_t block, int32_t,
                                       int32_t resume) {
    return resume == 0 && block < waiting ? -1 : 0;
  };
  const gpu::Kernel kernel{.name = "k", .threads = 2, .is_cooperative = true};
  Random random(1);
  EXPECT_THAT(gpu::Simulate(kernel, /*blocks=*/3, code, nullptr, {3}, random), IsOk());
  EXPECT_THAT(gpu::Simulate(kernel, /*blocks=*/3, code, nullptr, {2}, random),
              FailsWith("same barrier as the other blocks"));
}

TEST(SimulatorTest, TheSeedDecidesTheOrder) {
  const auto order = [](uint64_t seed) {
    std::string log;
    Random random(seed);
    const gpu::SimulatedKernel kernel = [](gpu::Simulator*, std::byte* text, int64_t, int64_t,
                                           std::byte*, std::byte*, int32_t block, int32_t thread,
                                           int32_t) {
      absl::StrAppend(reinterpret_cast<std::string*>(text), block, thread, " ");
      return 0;
    };
    EXPECT_THAT(gpu::Simulate({.name = "k", .threads = 4}, /*blocks=*/4, kernel,
                              reinterpret_cast<std::byte*>(&log), {}, random),
                IsOk());
    return log;
  };
  EXPECT_EQ(order(1), order(1));
  EXPECT_NE(order(1), order(2));
}

}  // namespace
}  // namespace hlov
