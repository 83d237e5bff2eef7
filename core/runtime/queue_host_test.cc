#include "hlov/core/runtime/queue_host.h"

#include <thread>

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

// The parameter is true for compiled code, and false for the interpreter.
class QueueHostTest : public testing::TestWithParam<bool> {
 protected:
  absl::StatusOr<Leaves> Run(absl::string_view text,
                             const std::vector<std::string>& arguments = {}) {
    if (GetParam()) return OrDie(Compile(Parse(text))).Run(Values(arguments), {.host = &host_});
    HLOV_ASSIGN_OR_RETURN(Interpretation run,
                          Interpret(Parse(text), Values(arguments), {.host = &host_}));
    return run.results;
  }

  QueueHost host_;
};

INSTANTIATE_TEST_SUITE_P(BackEnds, QueueHostTest, testing::Bool());

const std::string kRunningSum =
    Loop({"s32[2,2]", "token[]"}, R"(
  fed = (s32[2,2]{0,1}, token[]) infeed(b)
  data = get-tuple-element(fed), index=0
  after = get-tuple-element(fed), index=1
  sum = add(a, data)
  ROOT r = tuple(next, sum, outfeed(sum, after)))",
         2) +
    "ENTRY main { ROOT r = while(tuple(s32[] constant(0), s32[2,2] constant({{0,0},{0,0}}), "
    "after-all())), condition=test, body=body }";

TEST_P(QueueHostTest, TheCallerFillsAndDrainsQueuesWhileALoopRuns) {
  const std::jthread runner([&] { EXPECT_THAT(Run(kRunningSum), IsOk()); });
  host_.PushInfeed(Values({"s32[2,2] {{1, 2}, {3, 4}}"}));
  EXPECT_EQ(host_.PopOutfeed(), Values({"s32[2,2] {{1, 2}, {3, 4}}"}));
  host_.PushInfeed(Values({"s32[2,2] {{10, 20}, {30, 40}}"}));
  EXPECT_EQ(host_.PopOutfeed(), Values({"s32[2,2] {{11, 22}, {33, 44}}"}));
}

TEST_P(QueueHostTest, DataOfTheWrongShapeOrAClosedHostEndsTheRun) {
  host_.PushInfeed(Values({"s32[] 1"}));
  EXPECT_THAT(Run(kRunningSum), FailsWith("is s32[], but the module takes s32[2,2]"));
  host_.Close();
  EXPECT_THAT(Run(kRunningSum), FailsWith("the host is closed"));
  EXPECT_EQ(host_.PopOutfeed(), std::nullopt);
}

TEST_P(QueueHostTest, TwoThreadsTalkOverChannels) {
  const std::jthread server([&] {
    EXPECT_THAT(Run(R"(main {
      started = (s32[2], u32[], token[]) recv(after-all()), channel_id=1
      asked = recv-done(started), channel_id=1
      data = get-tuple-element(asked), index=0
      after = get-tuple-element(asked), index=1
      sent = send(multiply(data, data), after), channel_id=2
      ROOT done = send-done(sent), channel_id=2
    })"),
                IsOk());
  });
  EXPECT_THAT(Texts(OrDie(Run(R"(main {
    started = (s32[2], u32[], token[]) recv(after-all()), channel_id=2
    sent = send(s32[2] parameter(0), after-all()), channel_id=1
    gone = send-done(sent), channel_id=1
    answered = recv-done(started), channel_id=2, control-predecessors={gone}
    ROOT r = get-tuple-element(answered), index=0
  })",
                              {"s32[2] {3, 4}"}))),
              ElementsAre("s32[2] {9, 16}"));
}

TEST_P(QueueHostTest, ACustomCallSeesItsLayoutsAndItsAliasedOutput) {
  host_.Register("bump_second",
                 [](absl::Span<const BufferView> operands, absl::Span<const BufferView> results) {
                   EXPECT_EQ(operands[0].data, results[0].data);
                   reinterpret_cast<int32_t*>(results[0].data)[1] += 100;
                   return absl::OkStatus();
                 });
  EXPECT_THAT(Texts(OrDie(Run(R"(main {
    x = s32[2,2] parameter(0)
    bumped = s32[2,2]{0,1} custom-call(x), custom_call_target="bump_second",
      operand_layout_constraints={s32[2,2]{0,1}}, output_to_operand_aliasing={{}: (0, {})}
    ROOT r = tuple(bumped, negate(x))
  })",
                              {"s32[2,2] {{1, 2}, {3, 4}}"}))),
              ElementsAre("s32[2,2] {{1, 2}, {103, 4}}", "s32[2,2] {{-1, -2}, {-3, -4}}"));
}

TEST_P(QueueHostTest, ACustomCallThatFailsOrIsUnknownIsAnError) {
  const std::string text = R"(main { ROOT called = s32[] custom-call(), custom_call_target="f" })";
  EXPECT_THAT(Run(text), FailsWith("no function is registered for the custom call f"));
  host_.Register("f", [](auto, auto) { return Invalid("out of cheese"); });
  EXPECT_THAT(Run(text), FailsWith("called (custom-call): out of cheese"));
}

}  // namespace
}  // namespace hlov
