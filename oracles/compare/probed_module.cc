#include "hlov/oracles/compare/probed_module.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <map>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/memory/sharing.h"

namespace hlov {
namespace {

constexpr absl::string_view kTapPrefix = "hlov.tap.";
// Calling the host takes about as long as this many steps of compiled code.
constexpr int64_t kWorkPerTap = 50'000;

// Inner loops count their own trips.
int64_t WorkOf(const Computation& computation) {
  int64_t work = 0;
  for (const Instruction* op : computation.instructions()) {
    work = std::min(work + StepsOf(*op), kMaxWorkInLoops);
    if (Family(op->opcode) != OpFamily::kControl || op->Is(Opcode::kWhile)) continue;
    for (const Computation* callee : op->callees) work += WorkOf(*callee);
  }
  return work;
}

bool StartsWith(const CallPath& path, const CallPath& prefix) {
  return path.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), path.begin());
}

}  // namespace

// Edits a copy of the module. Until Finish, instructions keep their indices in the original.
class ProbedModule::Instrumenter {
 public:
  Instrumenter(Module& copy, std::vector<Tap>& taps) : copy_(copy), taps_(taps) {}

  // Gives each use of a computation on the path a copy of its own.
  Computation& Reach(const CallPath& path) {
    if (path.empty()) return *copy_.entry();
    if (const auto known = copies_.find(path); known != copies_.end()) return *known->second;
    const auto [original, callee] = path.back();
    Instruction& site = *Reach({path.begin(), path.end() - 1}).instructions()[original->index];
    if (site.Is(Opcode::kFusion)) {
      site.opcode = Opcode::kCall;
      site.attributes = {};
    }
    site.callees[callee] = copy_.CloneComputation(*site.callees[callee]);
    return *(copies_[path] = site.callees[callee]);
  }

  void AddProbe(int number, const Probe& probe) {
    // In the order of their first values, so that the taps do not depend on addresses.
    std::vector<CallPath> paths = {probe.path};
    for (const ProbedValue& value : probe.values) {
      if (!absl::c_linear_search(paths, value.path)) paths.push_back(value.path);
    }
    const bool waits_for_callee =
        absl::c_any_of(paths, [&](const CallPath& path) { return !StartsWith(probe.path, path); });
    for (const CallPath& path : paths) {
      Computation& computation = Reach(path);
      Builder builder(computation);
      Tap tap{.probe = number, .shows_probe = path == probe.path};
      InstructionList operands;
      int last = 0;
      for (int i = 0; i < std::ssize(probe.values); ++i) {
        if (probe.values[i].path != path) continue;
        const auto [original, leaf] = probe.values[i].position;
        operands.push_back(builder.Leaf(computation.instructions()[original->index], leaf));
        tap.values.push_back(i);
        last = std::max(last, original->index);
      }
      if (tap.shows_probe && waits_for_callee) last = computation.size() - 1;
      AddTap(computation, std::move(tap), operands, last);
    }
  }

  void LimitLoops() {
    absl::flat_hash_map<const Computation*, int64_t> work;
    std::vector<Computation*> conditions;
    for (const Computation* computation : ComputationsRunInMemory(copy_)) {
      for (Instruction* loop : computation->instructions()) {
        if (!loop->Is(Opcode::kWhile)) continue;
        // A trip count is a claim, which the runner must not act on.
        loop->attributes.Erase(attr::kBackendConfig.name);
        if (!work.contains(loop->condition())) conditions.push_back(loop->condition());
        int64_t& most = work[loop->condition()];
        most = std::max(most, kWorkPerTap + WorkOf(*loop->condition()) + WorkOf(*loop->body()));
      }
    }
    for (Computation* condition : conditions) AddTap(*condition, {.work = work[condition]}, {}, 0);
  }

  // Effects run in the order in which they are listed, so each tap moves up to its values.
  void Finish() {
    for (const auto& computation : copy_.computations()) {
      std::vector<Instruction*> order = computation->instructions();
      const auto key = [&](const Instruction* op) {
        const auto anchor = anchors_.find(op);
        return anchor == anchors_.end() ? std::pair(op->index, 0) : std::pair(anchor->second, 1);
      };
      absl::c_stable_sort(order, [&](auto* a, auto* b) { return key(a) < key(b); });
      computation->Reorder(std::move(order));
      HLOV_CHECK(computation->Sort());
    }
    copy_.RemoveUnusedComputations();
  }

 private:
  void AddTap(Computation& computation, Tap tap, const InstructionList& operands, int anchor) {
    const std::string target = absl::StrCat("\"", kTapPrefix, taps_.size(), "\"");
    const Instruction* call =
        Builder(computation)
            .Op(Opcode::kCustomCall, Shape::Token(), operands,
                {{attr::kCustomCallTarget, target}, {attr::kCustomCallHasSideEffect, true}});
    anchors_[call] = anchor;
    taps_.push_back(std::move(tap));
  }

  Module& copy_;
  std::vector<Tap>& taps_;
  std::map<CallPath, Computation*> copies_;
  absl::flat_hash_map<const Instruction*, int> anchors_;
};

class ProbedModule::TapHost final : public Host {
 public:
  TapHost(const ProbedModule& module, const Watch& watch) : module_(module), watch_(watch) {
    for (const size_t count : module.value_counts_) values_.emplace_back(count);
  }

  const std::vector<Event>& events() const { return outside_.events(); }

  absl::StatusOr<Leaves> Infeed(const Shape& shape) override { return outside_.Infeed(shape); }
  absl::Status Outfeed(Leaves data) override { return outside_.Outfeed(std::move(data)); }
  absl::Status Send(int64_t channel, Leaves data) override {
    return outside_.Send(channel, std::move(data));
  }
  absl::StatusOr<Leaves> Receive(int64_t channel, const Shape& shape) override {
    return outside_.Receive(channel, shape);
  }

  absl::Status CustomCall(absl::string_view target, absl::Span<const BufferView> operands,
                          absl::Span<const BufferView> results) override {
    size_t number = 0;
    absl::string_view suffix = target;
    if (!absl::ConsumePrefix(&suffix, kTapPrefix) || !absl::SimpleAtoi(suffix, &number) ||
        number >= module_.taps_.size()) {
      // One that returns nothing, such as a print, cannot change a result.
      return results.empty() ? absl::OkStatus() : outside_.CustomCall(target, operands, results);
    }
    const Tap& tap = module_.taps_[number];
    work_ += tap.work;
    if (work_ > kMaxWorkInLoops) return OverLimit("a loop did not end within the limit of work");
    if (tap.probe < 0 || !watch_ || operands.size() != tap.values.size()) return absl::OkStatus();

    Leaves& values = values_[tap.probe];
    for (size_t i = 0; i < operands.size(); ++i)
      values[tap.values[i]] = Literal::FromMemory(operands[i].shape, operands[i].data);
    if (!tap.shows_probe) return absl::OkStatus();
    const auto is_missing = [](const Literal& value) { return value.shape().is_token(); };
    if (absl::c_none_of(values, is_missing)) watch_(tap.probe, values);
    for (const int value : tap.values) values[value] = Literal();
    return absl::OkStatus();
  }

 private:
  const ProbedModule& module_;
  const Watch& watch_;
  RecordingHost outside_;
  std::vector<Leaves> values_;
  int64_t work_ = 0;
};

absl::StatusOr<ProbedModule> ProbedModule::Create(const Module& module, std::vector<Probe> probes,
                                                  const Runner& runner) {
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  // The arguments, their moved copies and the results of several runs are in memory together.
  constexpr int64_t kCopies = 8;
  if (Shape::Tuple(module.entry_layout().parameters).byte_size() > HostMemoryBytes() / kCopies)
    return OverLimit("the module's arguments are too large to run on this machine");
  ProbedModule probed;
  Module copy = module.Clone();
  copy.is_scheduled = false;
  copy.input_output_aliases.clear();
  Instrumenter instrumenter(copy, probed.taps_);
  for (int number = 0; number < std::ssize(probes); ++number) {
    instrumenter.AddProbe(number, probes[number]);
    probed.value_counts_.push_back(probes[number].values.size());
  }
  instrumenter.LimitLoops();
  instrumenter.Finish();
  HLOV_ASSIGN_OR_RETURN(probed.run_, runner(std::move(copy)));
  return probed;
}

absl::StatusOr<Leaves> ProbedModule::Run(const Leaves& arguments, const Watch& watch) const {
  TapHost host(*this, watch);
  HLOV_ASSIGN_OR_RETURN(Leaves results, run_(arguments, host));
  for (const Event& event : host.events()) absl::c_copy(event.data, std::back_inserter(results));
  return results;
}

}  // namespace hlov
