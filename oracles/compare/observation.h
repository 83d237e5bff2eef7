// Everything that can be seen of a run from outside, and the comparison of two runs.
#pragma once

#include <optional>
#include <string>

#include "hlov/core/base/random.h"
#include "hlov/core/ir/host.h"
#include "hlov/core/ir/module.h"

namespace hlov {

struct Event {
  // Such as `outfeed` or `send on channel 2`.
  std::string what;
  Leaves data;
};

// A custom call on integer arrays, for generated modules. Its result depends on where each byte
// lies, and may take the buffer of the first operand, whose size it has.
inline constexpr absl::string_view kScrambleTarget = "hlov.scramble";

// A host that answers with seeded values and records what it is asked. It knows only that custom
// call.
class RecordingHost final : public Host {
 public:
  explicit RecordingHost(uint64_t seed = 0) : random_(seed) {}

  const std::vector<Event>& events() const { return events_; }

  absl::StatusOr<Leaves> Infeed(const Shape& shape) override;
  absl::Status Outfeed(Leaves data) override;
  absl::Status Send(int64_t channel, Leaves data) override;
  absl::StatusOr<Leaves> Receive(int64_t channel, const Shape& shape) override;
  absl::Status CustomCall(absl::string_view target, absl::Span<const BufferView> operands,
                          absl::Span<const BufferView> results) override;

 private:
  Leaves Supply(std::string what, const Shape& shape);

  Random random_;
  std::vector<Event> events_;
};

struct Observation {
  Leaves results;
  std::vector<Event> events;
  // Set if another correct run might differ, and says why.
  std::optional<std::string> unspecified;
  int64_t steps = 0;
};

// Names two effects of one computation that no edge orders, if there are any.
std::optional<std::string> FindUnorderedEffects(const Module& module);

// Runs the reference interpreter with a RecordingHost.
absl::StatusOr<Observation> Observe(const Module& module, absl::Span<const Literal> arguments,
                                    int64_t max_steps);

// How far apart two floats may be. By default they need the same bits; all NaNs are always equal.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// Describes the first difference, if there is one.
std::optional<std::string> FindDifference(absl::Span<const Literal> expected,
                                          absl::Span<const Literal> actual,
                                          Tolerance tolerance = {});
std::optional<std::string> FindDifference(const Observation& expected, const Observation& actual,
                                          Tolerance tolerance = {});

}  // namespace hlov
