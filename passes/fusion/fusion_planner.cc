#include "hlov/passes/fusion/fusion_planner.h"

#include <numeric>

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/passes/fusion/inlining.h"

namespace hlov {
namespace {

void SortAndDeduplicate(std::vector<Instruction*>& ops) {
  absl::c_sort(ops, [](const Instruction* a, const Instruction* b) { return a->index < b->index; });
  ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
}

// A kernel is known by the index of its last root, which is also where it runs.
class KernelMerger {
 public:
  explicit KernelMerger(const FusionRules& rules)
      : rules_(rules),
        decisions_(DecideInlining(rules)),
        kernels_(decisions_.size()),
        merged_into_(decisions_.size() + 1) {
    std::iota(merged_into_.begin(), merged_into_.end(), 0);
  }

  std::vector<FusionGroup> Run() {
    const std::vector<Instruction*>& ops = rules_.computation().instructions();
    for (Instruction* op : ops) {
      if (decisions_[op->index].members.empty()) continue;
      kernels_[op->index] = {
          .kind = op->Is(Opcode::kReduce) ? FusionKind::kInput : FusionKind::kLoop,
          .members = std::move(decisions_[op->index].members),
          .roots = {op},
          .has_product = decisions_[op->index].has_product};
      if (Instruction* dot = LibraryDotAddedBy(*op)) {
        kernels_[op->index].members.push_back(dot);
        kernels_[op->index].kind = FusionKind::kOutput;
      } else if (IsMergeable(*op)) {
        MergeProducersInto(*op);
      }
    }
    std::vector<FusionGroup> groups;
    for (const Instruction* op : ops) {
      const bool is_left = KernelOf(op->index) == op->index;
      if (is_left && kernels_[op->index].members.size() > 1) groups.push_back(GroupOf(*op));
    }
    return groups;
  }

 private:
  struct Kernel {
    FusionKind kind = FusionKind::kLoop;
    std::vector<Instruction*> members;
    // Its own root, and those of the kernels that were merged into it.
    std::vector<Instruction*> roots;
    bool has_product = false;
  };

  // The `find` of a union-find, with path halving.
  int KernelOf(int index) {
    while (merged_into_[index] != index) {
      merged_into_[index] = merged_into_[merged_into_[index]];
      index = merged_into_[index];
    }
    return index;
  }

  // The earliest place outside a kernel that needs `root` in memory.
  std::optional<int> FirstUserOutside(const Instruction& root, int kernel) {
    std::optional<int> first;
    const auto consider = [&](int user) {
      if (KernelOf(user) != kernel) first = std::min(first.value_or(user), user);
    };
    for (const int user : decisions_[root.index].memory_users) consider(user);
    for (const KernelUse& use : decisions_[root.index].kernel_uses) consider(use.kernel);
    return first;
  }

  // True if the op leads a plain loop that writes each of its elements once.
  bool IsMergeable(const Instruction& root) const {
    const Kernel& kernel = kernels_[root.index];
    if (kernel.members.empty() || kernel.kind == FusionKind::kOutput) return false;
    if (decisions_[root.index].inlined || rules_.IsPinned(root)) return false;
    if (!root.shape.is_array() || root.shape.element_count() <= 1) return false;
    // Copy insertion has to see these on their own.
    if (IsUpdate(root) || root.Is(Opcode::kCopy) || rules_.IsSmallReadOfOverwritten(root))
      return false;
    return TermsPerElement(root) == 1 || rules_.IsTiledProduct(root);
  }

  bool RunsInStep(const Instruction& root, const Instruction& consumer, bool has_product) const {
    if (!SameElementOrder(root.shape, consumer.shape)) return false;
    return absl::c_all_of(decisions_[root.index].kernel_uses, [&](const KernelUse& use) {
      if (use.kernel != consumer.index) return true;
      return has_product ? use.is_elementwise : use.access == AccessTable::kOwnIndex;
    });
  }

  bool CanMerge(int producer, const Instruction& consumer) {
    const Kernel& kernel = kernels_[producer];
    if (kernel.members.size() + kernels_[consumer.index].members.size() > kMaxKernelMembers)
      return false;
    if (kernel.has_product && kernels_[consumer.index].has_product) return false;
    for (const Instruction* root : kernel.roots) {
      if (!IsMergeable(*root) || !RunsInStep(*root, consumer, kernel.has_product)) return false;
      // The producer moves down to the consumer, so nothing in between may need it.
      const std::optional<int> first_user = FirstUserOutside(*root, producer);
      if (first_user && *first_user < consumer.index) return false;
    }
    return true;
  }

  void MergeProducersInto(const Instruction& consumer) {
    Kernel& kernel = kernels_[consumer.index];
    const std::vector<Instruction*> own_members = kernel.members;
    for (const Instruction* member : own_members) {
      for (const Instruction* operand : member->operands) {
        const int producer = KernelOf(operand->index);
        if (producer == consumer.index || !IsMergeable(*operand)) continue;
        if (!CanMerge(producer, consumer)) continue;
        absl::c_copy(kernels_[producer].members, std::back_inserter(kernel.members));
        absl::c_copy(kernels_[producer].roots, std::back_inserter(kernel.roots));
        kernel.has_product |= kernels_[producer].has_product;
        merged_into_[producer] = consumer.index;
      }
    }
  }

  // The dot of `add(dot, x)`, if the library can do the addition and nothing else reads the dot.
  // `x` is in memory, or is the broadcast of a bias that is.
  Instruction* LibraryDotAddedBy(const Instruction& sum) const {
    if (!sum.Is(Opcode::kAdd) || sum.operand(0) == sum.operand(1)) return nullptr;
    const std::vector<Instruction*>& members = kernels_[sum.index].members;
    for (Instruction* dot : sum.operands) {
      if (!dot->Is(Opcode::kDot) || !rules_.IsLibraryCall(*dot) || rules_.IsPinned(*dot)) continue;
      const bool adds_bias =
          members.size() == 2 && codegen::IsBiasOf(*members[1], *dot) && rules_.TakesBias(*dot);
      if (members.size() != 1 && !adds_bias) continue;
      const InliningDecision& decision = decisions_[dot->index];
      const bool has_one_use = decision.memory_users.empty() && decision.kernel_uses.size() == 1;
      if (has_one_use && dot->shape == sum.shape) return dot;
    }
    return nullptr;
  }

  FusionGroup GroupOf(const Instruction& last_root) {
    Kernel& kernel = kernels_[last_root.index];
    FusionGroup group = {.kind = kernel.kind, .members = std::move(kernel.members)};
    for (Instruction* root : kernel.roots) {
      const bool is_read_outside = FirstUserOutside(*root, last_root.index).has_value();
      if (root == &last_root || is_read_outside) group.outputs.push_back(root);
    }
    SortAndDeduplicate(group.members);
    SortAndDeduplicate(group.outputs);
    return group;
  }

  const FusionRules& rules_;
  std::vector<InliningDecision> decisions_;
  std::vector<Kernel> kernels_;
  // For each index, and for the caller past the end: itself, or a later kernel that took it in.
  std::vector<int> merged_into_;
};

}  // namespace

std::vector<FusionGroup> PlanFusions(const FusionRules& rules) { return KernelMerger(rules).Run(); }

}  // namespace hlov
