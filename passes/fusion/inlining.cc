#include "hlov/passes/fusion/inlining.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// How many times the code of one instruction may be emitted. A view is only index arithmetic.
constexpr size_t kMaxCopies = 4;
constexpr size_t kMaxCopiesOfView = 64;
// The emitter recurses once for each inlined instruction.
constexpr int kMaxDepth = 100;

bool IsView(const Instruction& op) { return Info(op.opcode).cost == Cost::kView; }
double Elements(const Shape& shape) { return static_cast<double>(shape.leaf(0).element_count()); }

bool IsCheapArithmetic(const Instruction& op, const FusionCosts& costs) {
  if (Info(op.opcode).cost == Cost::kCheap) return true;
  if (!costs.has_cheap_float_functions || !IsElementwise(op.opcode)) return false;
  const ElementType type = op.operand_shape(0).type();
  return type == ElementType::kF32 || IsNarrowFloat(type);
}

// What it takes to have an instruction's value once more: by computing it if that is cheap, and
// otherwise by loading it.
struct Recomputation {
  bool is_cheap = false;
  double bytes_read = 0;
  int op_count = 0;
};

Recomputation RecomputationOf(const Instruction& op, absl::Span<const Recomputation> earlier,
                              const FusionCosts& costs) {
  const auto bytes = static_cast<double>(op.shape.byte_size());
  const Recomputation load = {.bytes_read = bytes};
  if (op.Is(Opcode::kConstant) || (!IsView(op) && !IsCheapArithmetic(op, costs))) return load;

  double bytes_read = 0;
  int op_count = IsView(op) ? 0 : 1;
  for (int i = 0; i < op.operand_count(); ++i) {
    const bool is_repeated = i > 0 && op.operand(i) == op.operand(i - 1);
    if (is_repeated) continue;
    bytes_read += earlier[op.operand(i)->index].bytes_read;
    op_count += earlier[op.operand(i)->index].op_count;
  }
  if (bytes_read > costs.max_cheap_traffic * bytes || op_count > costs.max_cheap_chain) return load;
  return {.is_cheap = true, .bytes_read = std::min(bytes_read, bytes), .op_count = op_count};
}

// Packing would have to gather its elements.
bool ReordersElements(const Instruction& op) {
  return op.Is(Opcode::kCopy) || op.Is(Opcode::kTranspose) || op.Is(Opcode::kReshape);
}

// A tiled product packs an operand again for each block of the other one.
double PackedElements(const Instruction& product, int operand) {
  constexpr double kTypicalBlock = 256;
  const codegen::ProductForm form(product, product.shape);
  const codegen::Axis& other = operand == form.row_operand ? form.columns : form.rows;
  const double work = Elements(product.shape) * TermsPerElement(product);
  return work / std::min(static_cast<double>(other.extent()), kTypicalBlock);
}

// Adds the use unless there is one at the same index of the same kernel.
void AddUse(std::vector<KernelUse>& uses, const KernelUse& use) {
  // The uses of one kernel tend to come together, and past the limit duplicates no longer matter.
  const size_t first = uses.size() - std::min(uses.size(), kMaxCopiesOfView);
  for (KernelUse& known : absl::MakeSpan(uses).subspan(first)) {
    if (known.kernel != use.kernel || known.access != use.access) continue;
    known.depth = std::max(known.depth, use.depth);
    known.is_elementwise &= use.is_elementwise;
    known.is_packed |= use.is_packed;
    return;
  }
  uses.push_back(use);
}

class Inliner {
 public:
  explicit Inliner(const FusionRules& rules)
      : rules_(rules), decisions_(rules.computation().size()) {}

  std::vector<InliningDecision> Run() && {
    const Computation& computation = rules_.computation();
    for (const Instruction* op : computation.instructions())
      recomputation_.push_back(RecomputationOf(*op, recomputation_, rules_.costs()));
    decisions_[computation.root()->index].memory_users.push_back(computation.size());
    // Users first, so that all uses of an instruction are known when its turn comes.
    for (int index = computation.size() - 1; index >= 0; --index)
      Decide(*computation.instructions()[index]);
    return std::move(decisions_);
  }

 private:
  bool ShouldInline(const Instruction& op) const {
    const std::vector<KernelUse>& uses = decisions_[op.index].kernel_uses;
    const bool is_in_memory_anyway = !decisions_[op.index].memory_users.empty();
    if (uses.empty() || !rules_.CanBeInlined(op)) return false;
    if (op.operands.empty()) return true;
    if (absl::c_any_of(uses, [](const KernelUse& use) { return use.depth > kMaxDepth; }))
      return false;
    if (rules_.IsTiledProduct(op)) {
      return !is_in_memory_anyway && uses.size() == 1 && uses[0].is_elementwise &&
             !decisions_[uses[0].kernel].has_product;
    }
    const bool is_packed = absl::c_any_of(uses, [](const KernelUse& use) { return use.is_packed; });
    if (is_packed && ReordersElements(op)) return false;

    if (IsView(op) && (uses.size() <= kMaxCopiesOfView || op.operand(0)->operands.empty())) {
      // Other views scatter their reads, so their result is the better thing to load.
      const bool reads_no_more = op.Is(Opcode::kBitcast) || op.Is(Opcode::kBroadcast);
      return reads_no_more || !is_in_memory_anyway;
    }
    if (is_in_memory_anyway || uses.size() > kMaxCopies) return false;
    double evaluations = 0;
    for (const KernelUse& use : uses) evaluations += use.evaluations;
    const double allowed = recomputation_[op.index].is_cheap ? rules_.costs().max_recomputation : 1;
    return evaluations <= allowed * Elements(op.shape);
  }

  KernelUse UseOfOperand(const Instruction& op, int operand, KernelUse use) {
    ++use.depth;
    use.access = accesses_.OfOperand(use.access, op, operand);
    use.is_elementwise &= IsReadAtResultIndex(op, operand) && !op.Is(Opcode::kCopy);
    if (use.access == AccessTable::kScalar) {
      use.evaluations = 1;
    } else if (rules_.IsTiledProduct(op)) {
      use.evaluations = PackedElements(op, operand);
      use.is_packed = true;
    } else if (IsUpdate(op)) {
      use.evaluations = Elements(op.operand_shape(operand));
    } else {
      use.evaluations *= TermsPerElement(op);
    }
    return use;
  }

  void Decide(Instruction& op) {
    InliningDecision& decision = decisions_[op.index];
    decision.inlined = ShouldInline(op);
    const bool is_in_memory = !decision.inlined || !decision.memory_users.empty();
    const bool needs_no_code = op.Is(Opcode::kBitcast) || op.Is(Opcode::kConstant);
    const bool leads_kernel = is_in_memory && !needs_no_code && rules_.CanLeadKernel(op);

    // The places where the op's own code will be.
    std::vector<KernelUse> places;
    if (decision.inlined) places = decision.kernel_uses;
    if (leads_kernel) places.push_back({.kernel = op.index, .evaluations = Elements(op.shape)});
    for (const KernelUse& place : places) {
      decisions_[place.kernel].members.push_back(&op);
      decisions_[place.kernel].has_product |= rules_.IsTiledProduct(op);
    }

    for (int i = 0; i < op.operand_count(); ++i) {
      InliningDecision& operand = decisions_[op.operand(i)->index];
      if (leads_kernel && IsUpdate(op) && rules_.MustPrecede(op, i)) {
        operand.memory_users.push_back(op.index);
        continue;
      }
      if (is_in_memory && !leads_kernel) operand.memory_users.push_back(op.index);
      for (const KernelUse& place : places) AddUse(operand.kernel_uses, UseOfOperand(op, i, place));
    }
  }

  const FusionRules& rules_;
  std::vector<InliningDecision> decisions_;
  std::vector<Recomputation> recomputation_;
  AccessTable accesses_;
};

}  // namespace

std::vector<InliningDecision> DecideInlining(const FusionRules& rules) {
  return Inliner(rules).Run();
}

}  // namespace hlov
