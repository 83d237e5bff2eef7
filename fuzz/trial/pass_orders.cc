#include "hlov/fuzz/trial/pass_orders.h"

#include "hlov/compiler/compile.h"

namespace hlov {
namespace {

// Each is established in turn. Between two, any pass may run that keeps those before.
constexpr Invariant kMilestones[] = {Invariant::kEffectsSequenced, Invariant::kLaidOut,
                                     Invariant::kSafeInPlace, Invariant::kScheduled};

// One of the passes that hlov is there to check, and the only one that may be left out.
constexpr absl::string_view kFavoured = "while-loop-invariant-code-motion";
constexpr int kDrawsOfFavoured = 3;

class OrderDrawer {
 public:
  OrderDrawer(Random& random, std::vector<Pass> catalog)
      : random_(random), catalog_(std::move(catalog)) {}

  std::vector<std::string> Draw() {
    Establish(Invariant::kEffectsSequenced);
    AddSome(/*one_in=*/3);
    // The back end takes most calls as they are, and later passes must get to see some.
    if (!holding_.Has(Invariant::kInlined) && !random_.OneIn(4)) Establish(Invariant::kInlined);
    if (!holding_.Has(Invariant::kExpanded)) Establish(Invariant::kExpanded);
    Establish(Invariant::kLaidOut);
    AddSome(/*one_in=*/8);
    Establish(Invariant::kSafeInPlace);
    AddSome(/*one_in=*/8);
    Establish(Invariant::kScheduled);
    return std::move(names_);
  }

 private:
  void Add(const Pass& pass) {
    names_.push_back(pass.name);
    holding_ = pass.contract.After(holding_);
  }

  void Establish(Invariant invariant) {
    Add(*absl::c_find_if(
        catalog_, [&](const Pass& pass) { return pass.contract.establishes.Has(invariant); }));
  }

  bool MayComeNext(const Pass& pass) const {
    const absl::StatusOr<Invariants> after = FollowContracts({pass}, holding_);
    return after.ok() && absl::c_all_of(kMilestones, [&](Invariant milestone) {
             return after->Has(milestone) == holding_.Has(milestone);
           });
  }

  void AddSome(int64_t one_in) {
    std::vector<const Pass*> candidates;
    for (const Pass& pass : catalog_) {
      if (MayComeNext(pass))
        candidates.insert(candidates.end(), pass.name == kFavoured ? kDrawsOfFavoured : 1, &pass);
    }
    random_.Shuffle(candidates);
    for (const Pass* pass : candidates) {
      // Most modules should reach the back end as users' do, which is fused.
      const bool is_drawn =
          pass->contract.forms_fusions ? !random_.OneIn(3) : random_.OneIn(one_in);
      if (is_drawn) Add(*pass);
    }
  }

  Random& random_;
  std::vector<Pass> catalog_;
  std::vector<std::string> names_;
  Invariants holding_;
};

}  // namespace

std::vector<std::string> DrawPasses(Random& random, const CodeOptions& options) {
  if (random.OneIn(2)) return OrderDrawer(random, AllPasses({options})).Draw();
  std::vector<std::string> names;
  for (const Pass& pass : PipelineFor({options}).passes) names.push_back(pass.name);
  return names;
}

std::vector<std::string> OnlyPasses(std::vector<std::string> names) {
  names.insert(names.begin(), "sequence-effects");
  return names;
}

}  // namespace hlov
