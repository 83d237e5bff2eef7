// From users to operands, each instruction is either inlined into the kernels that read it or
// becomes the root of a kernel. The choice rests on how often its elements would be computed.
#include "hlov/passes/fusion/fusion_planner.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Bounds on how much code one instruction may turn into, and on the depth of the emitter's
// recursion.
constexpr size_t kMaxCopies = 4;
constexpr size_t kMaxCopiesOfView = 64;
constexpr int kMaxDepth = 100;
constexpr size_t kMaxMergedMembers = 400;

bool IsView(const Instruction& op) { return Info(op.opcode).cost == Cost::kView; }
bool IsCheapArithmetic(const Instruction& op) { return Info(op.opcode).cost == Cost::kCheap; }
int TargetCount(const Instruction& op) { return IsUpdate(op) ? op.shape.leaf_count() : 0; }
double Elements(const Shape& shape) { return static_cast<double>(shape.leaf(0).element_count()); }

// One place in the code of a kernel where an instruction's element is needed.
struct Site {
  // The index of the kernel's root.
  int kernel;
  // Sites with one path share one index. Path 0 is the kernel's own.
  int path;
  double evaluations;
  int depth;
};

class Planner {
 public:
  Planner(const Computation& computation, const Dataflow& dataflow,
          const std::vector<bool>& overwritten, const FusionOptions& options)
      : computation_(computation),
        dataflow_(dataflow),
        overwritten_(overwritten),
        options_(options),
        pinned_(HasControlEdges(computation)),
        nodes_(computation.size()) {}

  std::vector<FusionGroup> Run() {
    for (const Instruction* op : computation_.instructions()) Weigh(*op);
    NodeOf(*computation_.root()).outside_users.push_back(computation_.size());
    for (int index = computation_.size() - 1; index >= 0; --index)
      Decide(*computation_.instructions()[index]);
    for (Instruction* op : computation_.instructions()) {
      if (NodeOf(*op).members.empty()) continue;
      NodeOf(*op).roots = {op};
      NodeOf(*op).merged_into = op->index;
      if (!TakeLibraryDot(*op)) MergeProducers(*op);
    }
    std::vector<FusionGroup> groups;
    for (Instruction* op : computation_.instructions()) {
      Node& node = NodeOf(*op);
      if (node.merged_into != op->index || node.members.size() < 2) continue;
      FusionGroup& group = groups.emplace_back(FusionGroup{
          op->Is(Opcode::kReduce) ? FusionKind::kInput : node.kind, std::move(node.members)});
      for (std::vector<Instruction*>* list : {&group.members, &node.roots}) {
        absl::c_sort(
            *list, [](const Instruction* a, const Instruction* b) { return a->index < b->index; });
        list->erase(std::unique(list->begin(), list->end()), list->end());
      }
      absl::c_copy_if(node.roots, std::back_inserter(group.outputs), [&](const Instruction* root) {
        return root == op || FirstUserOutside(*root, op->index).has_value();
      });
    }
    return groups;
  }

 private:
  struct Node {
    // The bytes read to recompute it, if it is cheap; otherwise its own size.
    double bytes_behind = 0;
    int chain = 0;
    bool cheap = false;

    // Where it could be inlined, and the instructions that need it in memory.
    std::vector<Site> sites;
    std::vector<int> outside_users;
    bool inlined = false;

    // For the root of a kernel.
    std::vector<Instruction*> members;
    std::vector<Instruction*> roots;
    int merged_into = -1;
    FusionKind kind = FusionKind::kLoop;
  };

  Node& NodeOf(const Instruction& op) { return nodes_[op.index]; }
  bool IsLibraryCall(const Instruction& op) const {
    return options_.is_library_call && options_.is_library_call(op);
  }

  bool CanLeadKernel(const Instruction& op) const {
    const auto plain = [](const Instruction* each) { return each->shape.is_plain(); };
    return (HasElementForm(op) || op.Is(Opcode::kScatter)) && !IsLibraryCall(op) && plain(&op) &&
           absl::c_all_of(op.operands, plain) && op.shape.byte_size() > 0;
  }

  bool IsSmallReadOfOverwritten(const Instruction& op) const {
    if (!op.Is(Opcode::kSlice) && !op.Is(Opcode::kDynamicSlice) && !op.Is(Opcode::kGather))
      return false;
    const ValueId source = dataflow_[{op.operand(0), 0}];
    return source != kNoValue && overwritten_[source] &&
           2 * op.shape.element_count() <= op.operand_shape(0).element_count();
  }

  bool CanBeInlined(Instruction& op) const {
    if (op.Is(Opcode::kConstant)) return op.shape.is_scalar() && op.has_value();
    return CanLeadKernel(op) && op.shape.is_array() && !IsUpdate(op) && !pinned_[op.index] &&
           TermsPerElement(op) <= options_.costs.max_inlined_terms && !IsSmallReadOfOverwritten(op);
  }

  void Weigh(const Instruction& op) {
    Node& node = NodeOf(op);
    const auto bytes = static_cast<double>(op.shape.byte_size());
    node.bytes_behind = bytes;
    if ((!IsView(op) && !IsCheapArithmetic(op)) || op.Is(Opcode::kConstant)) return;
    double behind = 0;
    int chain = IsView(op) ? 0 : 1;
    for (int i = 0; i < op.operand_count(); ++i) {
      if (i > 0 && op.operand(i) == op.operand(i - 1)) continue;
      behind += NodeOf(*op.operand(i)).bytes_behind;
      chain += NodeOf(*op.operand(i)).chain;
    }
    node.cheap = behind <= options_.costs.max_cheap_traffic * bytes &&
                 chain <= options_.costs.max_cheap_chain;
    if (node.cheap)
      std::tie(node.bytes_behind, node.chain) = std::pair(std::min(behind, bytes), chain);
  }

  // True if computing `operand` inside the update could read the target anywhere but at the element
  // that is being written.
  bool MayReadTarget(const Instruction& update, Instruction* operand) const {
    const bool slices = update.Is(Opcode::kDynamicUpdateSlice);
    if (Elements(slices ? update.operand_shape(1) : update.operands.back()->shape) == 1)
      return false;
    absl::flat_hash_set<ValueId> targets;
    for (int i = 0; i < TargetCount(update); ++i) targets.insert(dataflow_[{update.operand(i), 0}]);
    std::vector<Instruction*> stack = {operand};
    absl::flat_hash_set<const Instruction*> seen;
    while (!stack.empty()) {
      Instruction* op = stack.back();
      stack.pop_back();
      if (!seen.insert(op).second || !op->shape.is_array()) continue;
      if (targets.contains(dataflow_[{op, 0}]) || seen.size() > kMaxMergedMembers) return true;
      if (CanBeInlined(*op)) absl::c_copy(op->operands, std::back_inserter(stack));
    }
    return false;
  }

  Site SiteOfOperand(const Instruction& op, int operand, Site site) {
    ++site.depth;
    if (op.operand_shape(operand).rank() == 0) return {site.kernel, kScalarPath, 1, site.depth};
    if (IsElementwise(op.opcode) || op.Is(Opcode::kMap)) return site;
    site.evaluations =
        IsUpdate(op) ? Elements(op.operand_shape(operand)) : site.evaluations * TermsPerElement(op);
    site.path = paths_.try_emplace({site.path, op.index, operand}, paths_.size() + 1).first->second;
    return site;
  }

  static void AddSite(std::vector<Site>& sites, const Site& site) {
    // Sites of one kernel tend to come together, and past the limit duplicates no longer matter.
    for (size_t i = sites.size(); i-- > 0 && sites.size() - i <= kMaxCopiesOfView;) {
      if (sites[i].kernel != site.kernel || sites[i].path != site.path) continue;
      sites[i].depth = std::max(sites[i].depth, site.depth);
      return;
    }
    sites.push_back(site);
  }

  bool ShouldInline(Instruction& op) {
    const Node& node = NodeOf(op);
    if (node.sites.empty() || !CanBeInlined(op)) return false;
    if (op.operands.empty()) return true;
    if (absl::c_any_of(node.sites, [](const Site& site) { return site.depth > kMaxDepth; }))
      return false;
    if (IsView(op) && (node.sites.size() <= kMaxCopiesOfView || op.operand(0)->operands.empty())) {
      // A view that moves data is read from memory if it is there anyway.
      return node.outside_users.empty() || op.Is(Opcode::kBitcast) || op.Is(Opcode::kBroadcast);
    }
    double evaluations = 0;
    for (const Site& site : node.sites) evaluations += site.evaluations;
    return node.outside_users.empty() && node.sites.size() <= kMaxCopies &&
           evaluations <= Elements(op.shape) * (node.cheap ? options_.costs.max_recomputation : 1);
  }

  void Decide(Instruction& op) {
    Node& node = NodeOf(op);
    node.inlined = ShouldInline(op);
    std::vector<Site> sites = node.inlined ? node.sites : std::vector<Site>{};
    const bool in_memory = !node.inlined || !node.outside_users.empty();
    const bool leads =
        in_memory && CanLeadKernel(op) && !op.Is(Opcode::kBitcast) && !op.Is(Opcode::kConstant);
    if (leads) sites.push_back({op.index, 0, Elements(op.shape), 0});
    for (const Site& site : sites) nodes_[site.kernel].members.push_back(&op);
    for (int i = 0; i < op.operand_count(); ++i) {
      Node& operand = NodeOf(*op.operand(i));
      const bool apart =
          IsUpdate(op) && leads && (i < TargetCount(op) || MayReadTarget(op, op.operand(i)));
      if (apart || (in_memory && !leads)) operand.outside_users.push_back(op.index);
      if (apart) continue;
      for (const Site& site : sites) AddSite(operand.sites, SiteOfOperand(op, i, site));
    }
  }

  int KernelOf(int index) {
    if (index >= computation_.size() || nodes_[index].merged_into < 0) return index;
    int& parent = nodes_[index].merged_into;
    return parent == index ? index : parent = KernelOf(parent);
  }

  // The earliest place outside a kernel that needs `root` in memory.
  std::optional<int> FirstUserOutside(const Instruction& root, int kernel) {
    std::optional<int> first;
    const auto note = [&](int user) {
      if (KernelOf(user) != kernel) first = std::min(first.value_or(user), user);
    };
    absl::c_for_each(NodeOf(root).outside_users, note);
    for (const Site& site : NodeOf(root).sites) note(site.kernel);
    return first;
  }

  bool IsMergeable(const Instruction& root) {
    return !NodeOf(root).members.empty() && root.shape.is_array() &&
           root.shape.element_count() > 1 && !IsUpdate(root) && TermsPerElement(root) == 1 &&
           !pinned_[root.index] && !NodeOf(root).inlined &&
           NodeOf(root).kind == FusionKind::kLoop && !root.Is(Opcode::kCopy) &&
           !IsSmallReadOfOverwritten(root);
  }

  // A producer's kernel can move down to its consumer if nothing between them needs it, and run in
  // step with it if the consumer reads each element at its own index.
  bool CanMerge(int producer, const Instruction& consumer) {
    if (nodes_[producer].members.size() + NodeOf(consumer).members.size() > kMaxMergedMembers)
      return false;
    return absl::c_all_of(nodes_[producer].roots, [&](const Instruction* root) {
      return IsMergeable(*root) && SameElementOrder(root->shape, consumer.shape) &&
             FirstUserOutside(*root, producer).value_or(consumer.index) >= consumer.index &&
             absl::c_all_of(NodeOf(*root).sites, [&](const Site& site) {
               return site.kernel != consumer.index || site.path == 0;
             });
    });
  }

  void MergeProducers(const Instruction& consumer) {
    Node& node = NodeOf(consumer);
    for (size_t next = 0, own = node.members.size(); next < own && IsMergeable(consumer); ++next) {
      for (const Instruction* operand : node.members[next]->operands) {
        const int producer = KernelOf(operand->index);
        if (!IsMergeable(*operand) || producer == consumer.index || !CanMerge(producer, consumer))
          continue;
        absl::c_copy(nodes_[producer].members, std::back_inserter(node.members));
        absl::c_copy(nodes_[producer].roots, std::back_inserter(node.roots));
        nodes_[producer].merged_into = consumer.index;
      }
    }
  }

  bool TakeLibraryDot(const Instruction& sum) {
    Node& node = NodeOf(sum);
    if (!sum.Is(Opcode::kAdd) || node.members.size() != 1 || sum.operand(0) == sum.operand(1))
      return false;
    for (Instruction* dot : sum.operands) {
      const bool alone = NodeOf(*dot).outside_users.empty() && NodeOf(*dot).sites.size() == 1;
      if (!dot->Is(Opcode::kDot) || !IsLibraryCall(*dot) || !alone || pinned_[dot->index] ||
          dot->shape != sum.shape)
        continue;
      node.members.push_back(dot);
      node.kind = FusionKind::kOutput;
      return true;
    }
    return false;
  }

  static constexpr int kScalarPath = -1;

  const Computation& computation_;
  const Dataflow& dataflow_;
  const std::vector<bool>& overwritten_;
  const FusionOptions& options_;
  std::vector<bool> pinned_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::tuple<int, int, int>, int> paths_;
};

}  // namespace

std::vector<FusionGroup> PlanFusions(const Computation& computation, const Dataflow& dataflow,
                                     const std::vector<bool>& overwritten,
                                     const FusionOptions& options) {
  return Planner(computation, dataflow, overwritten, options).Run();
}

}  // namespace hlov
