#include "hlov/core/runtime/device_buffer.h"

#include "hlov/core/runtime/cuda_sim/simulated_device.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using Pair = std::array<int32_t, 2>;

Pair Read(const DeviceBuffer& buffer) {
  Pair values{};
  EXPECT_THAT(buffer.Download(values.data()), IsOk());
  return values;
}

TEST(DeviceBufferTest, AResultIsTheNextArgument) {
  const Module module = Parse(R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
    main { x = s32[2] parameter(0) ROOT r = add(x, x) })");
  for (const Backend backend : {Backend::kCpu, Backend::kGpuSim}) {
    const Executable executable = OrDie(Compile(module.Clone(), {.code = {.backend = backend}}));
    const DeviceBuffer kept = OrDie(DeviceBuffer::Allocate(backend, sizeof(Pair)));
    ASSERT_THAT(kept.Upload(Pair{1, 2}.data()), IsOk());
    std::vector<DeviceBuffer> state = OrDie(executable.RunOnDevice({kept}));
    const void* address = state[0].address();
    gpu::CallsToSimulatedDriver() = {};
    state = OrDie(executable.RunOnDevice(std::move(state)));
    EXPECT_EQ(gpu::CallsToSimulatedDriver().copies, 0);
    EXPECT_EQ(Read(state[0]), (Pair{4, 8}));
    EXPECT_EQ(state[0].address(), address);
    EXPECT_EQ(Read(kept), (Pair{1, 2}));
  }
}

TEST(DeviceBufferTest, AGraphFollowsBuffersThatMove) {
  const Executable executable =
      OrDie(Compile(Parse(R"(main { x = f32[2,2] parameter(0)
    square = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT r = slice(square), slice={[0:1], [0:1]} })"),
                    {.code = {.min_library_work = 1, .backend = Backend::kGpuSim}}));
  using Matrix = std::array<float, 4>;
  std::vector<DeviceBuffer> arguments;
  gpu::CallsToSimulatedDriver() = {};
  for (const float scale : {1.0F, 2.0F, 3.0F}) {
    arguments.push_back(OrDie(DeviceBuffer::Allocate(Backend::kGpuSim, sizeof(Matrix))));
    ASSERT_THAT(arguments.back().Upload(Matrix{scale, 0, 0, 1}.data()), IsOk());
    for (int run = 0; run < 3; ++run) {
      float result = 0;
      ASSERT_THAT(OrDie(executable.RunOnDevice({arguments.back()}))[0].Download(&result), IsOk());
      EXPECT_EQ(result, scale * scale);
    }
  }
  EXPECT_GT(gpu::CallsToSimulatedDriver().graph_launches, 0);
}

TEST(DeviceBufferTest, MustFitItsArgument) {
  const Executable executable =
      OrDie(Compile(Parse("main { ROOT r = negate(s32[2] parameter(0)) }")));
  EXPECT_THAT(executable.RunOnDevice({}), FailsWith("1 arguments"));
  EXPECT_THAT(executable.RunOnDevice({OrDie(DeviceBuffer::Allocate(Backend::kCpu, 4))}),
              FailsWith("4 bytes"));
  EXPECT_THAT(executable.RunOnDevice({OrDie(DeviceBuffer::Allocate(Backend::kGpuSim, 8))}),
              FailsWith("gpu-sim"));
}

TEST(DeviceBufferTest, AnInterruptEndsALoop) {
  const Module module = Parse(R"(
    test { ROOT r = compare(s32[] parameter(0), s32[] constant(0)), direction=GT }
    body { ROOT r = abs(s32[] parameter(0)) }
    ENTRY main { ROOT r = while(s32[] parameter(0)), condition=test, body=body })");
  for (const Backend backend : {Backend::kCpu, Backend::kGpuSim}) {
    const Executable executable =
        OrDie(Compile(module.Clone(), {.code = {.backend = backend, .interruptible = true}}));
    const std::atomic<bool> interrupt = true;
    EXPECT_THAT(executable.Run(Values({"s32[] 1"}), {.interrupt = &interrupt}),
                FailsWith("interrupted"));
    EXPECT_THAT(executable.Run(Values({"s32[] 0"})), IsOk());
  }
}

}  // namespace
}  // namespace hlov
