#include "hlov/passes/pipeline.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/printer.h"
#include "hlov/passes/simplify/flatten_call_graph.h"

namespace hlov {
namespace {

// The needs that the driver cannot meet by itself, and the pass that does.
struct Remedy {
  Invariant invariant;
  absl::string_view pass;
};
constexpr Remedy kRemedies[] = {
    {Invariant::kEffectsSequenced, "sequence-effects"},
    {Invariant::kInlined, "call-inliner"},
    {Invariant::kExpanded, "op-expander"},
    {Invariant::kLaidOut, "layout-assignment"},
    {Invariant::kSafeInPlace, "copy-insertion"},
    {Invariant::kScheduled, "scheduler"},
};

absl::Status CheckNeeds(absl::string_view pass, Invariants needs, Invariants holding) {
  for (const Remedy& remedy : kRemedies) {
    if (needs.Has(remedy.invariant) && !holding.Has(remedy.invariant))
      return Invalid(pass, " needs ", remedy.pass, " before it");
  }
  return absl::OkStatus();
}

class Driver {
 public:
  explicit Driver(Module& module) : module_(module) {}

  // Says whether the module changed.
  absl::StatusOr<bool> Run(const Pass& pass) {
    const Contract& contract = pass.contract;
    // A pass that makes no promise about layouts may still have left them in order.
    if (contract.needs.Has(Invariant::kLaidOut) && !assumed_.Has(Invariant::kLaidOut) &&
        VerifyLayouts(module_).ok())
      Note({Invariant::kLaidOut});
    HLOV_RETURN_IF_ERROR(CheckNeeds("it", contract.needs, assumed_));
    bool flattened = false;
    if (contract.needs.Has(Invariant::kFlat) && !established_.Has(Invariant::kFlat)) {
      flattened = FlattenCallGraph(module_);
      Note({Invariant::kFlat});
    }
    HLOV_ASSIGN_OR_RETURN(const bool changed, pass.run(module_));
    if (changed) {
      assumed_ = assumed_ & contract.keeps;
      established_ = established_ & contract.keeps;
    }
    Note(contract.establishes);
    return changed || flattened;
  }

  void Note(Invariants found) {
    assumed_ = assumed_ | found;
    established_ = established_ | found;
  }

  // What a pass or a test has vouched for, and no pass has lost since.
  Invariants established() const { return established_; }

 private:
  Module& module_;
  // Also has what the caller answers for.
  Invariants assumed_ = Invariants::AllBut({Invariant::kFlat});
  Invariants established_;
};

}  // namespace

absl::StatusOr<Invariants> FollowContracts(absl::Span<const Pass> passes, Invariants given) {
  Invariants holding = given;
  for (const Pass& pass : passes) {
    HLOV_RETURN_IF_ERROR(CheckNeeds(pass.name, pass.contract.needs, holding));
    holding = pass.contract.After(holding);
  }
  return holding;
}

absl::Status RunPasses(absl::Span<const Pass> passes, Module& module) {
  Driver driver(module);
  for (const Pass& pass : passes)
    HLOV_RETURN_IF_ERROR(Prefixed(driver.Run(pass).status(), pass.name, ": "));
  return absl::OkStatus();
}

absl::StatusOr<Trace> RunTraced(const Pipeline& pipeline, Module module) {
  Trace trace{.input = std::make_shared<Module>(module.Clone())};
  std::shared_ptr<const Module> latest = trace.input;
  std::string latest_text = pipeline.passes.empty() ? "" : ModuleText(module);
  Driver driver(module);
  for (const Pass& pass : pipeline.passes) {
    // Layouts that came in order are checked from the first pass that relies on them.
    if (pass.contract.needs.Has(Invariant::kLaidOut) &&
        !driver.established().Has(Invariant::kLaidOut) && VerifyLayouts(module).ok())
      driver.Note({Invariant::kLaidOut});
    const absl::StatusOr<bool> claims_a_change = driver.Run(pass);
    HLOV_RETURN_IF_ERROR(Prefixed(claims_a_change.status(), pass.name, ": "));
    Trace::Step& step =
        trace.steps.emplace_back(Trace::Step{.pass = pass.name,
                                             .must_hold = driver.established(),
                                             .may_round = pass.contract.may_round,
                                             .forms_fusions = pass.contract.forms_fusions});
    if (!Verify(module).ok()) {
      step.module = std::make_shared<Module>(std::move(module));
      return trace;
    }
    // A checker takes an unchanged step as proved, so that is not left to the pass's word.
    std::string text = ModuleText(module);
    if (text != latest_text) {
      if (!*claims_a_change)
        return absl::InternalError(pass.name + ": it changed the module, but said that it had not");
      latest = std::make_shared<Module>(module.Clone());
      latest_text = std::move(text);
    }
    if (step.must_hold.Has(Invariant::kFlat) && !IsCallGraphFlat(module))
      return absl::InternalError(pass.name + ": it left a shared callee, against its contract");
    step.module = latest;
  }
  if (pipeline.assign_buffers) {
    HLOV_RETURN_IF_ERROR(CheckNeeds(kBufferAssignmentStep, kReadyForBuffers, driver.established()));
    HLOV_ASSIGN_OR_RETURN(trace.plan, pipeline.assign_buffers(*latest));
  }
  return trace;
}

}  // namespace hlov
