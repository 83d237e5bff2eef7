#include "hlov/fuzz/reduce/reducer.h"

#include "hlov/core/text/printer.h"

namespace hlov {
namespace {

// The entry's first, and each computation's from its root backward, since an edit near a root
// leaves the most dead. Reducers and comparators are left alone: an edit there would make the
// result depend on an order that HLO leaves open.
std::vector<Instruction*> EditableInstructions(const Module& module) {
  std::vector<Instruction*> editable;
  std::vector<const Computation*> computations = {module.entry()};
  for (size_t next = 0; next < computations.size(); ++next) {
    const std::vector<Instruction*>& ops = computations[next]->instructions();
    editable.insert(editable.end(), ops.rbegin(), ops.rend());
    for (const Instruction* op : ops) {
      if (Family(op->opcode) != OpFamily::kControl) continue;
      for (const Computation* callee : op->callees) {
        if (!absl::c_linear_search(computations, callee)) computations.push_back(callee);
      }
    }
  }
  return editable;
}

// Compared field by field, in this order.
struct Size {
  int64_t instruction_weight = 0;
  int64_t leaves = 0;
  // Attributes, control edges, odd layouts and the parts of the header.
  int64_t details = 0;
  // A double, since the sizes in a module that is never run may add up to anything.
  double sum_of_dimensions = 0;

  auto operator<=>(const Size&) const = default;
};

// With these weights, an op is heavier than a parameter or a constant that takes its place, and no
// lighter than a constant with its broadcast.
int64_t WeightOf(const Instruction& op) {
  if (op.operands.empty()) return 2;
  if (op.Is(Opcode::kBroadcast) && op.operand(0)->Is(Opcode::kConstant)) return 1;
  return 3;
}

Size SizeOf(const Module& module) {
  Size size;
  size.details = std::ssize(module.input_output_aliases) + std::ssize(module.source_tables);
  if (module.declared_entry_layout) ++size.details;
  for (const auto& computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) {
      size.instruction_weight += WeightOf(*op);
      size.leaves += op->shape.leaf_count();
      size.details += std::ssize(op->control_predecessors) + std::ssize(op->attributes.entries());
      if (op->shape != op->shape.WithRowMajorLayouts()) ++size.details;
      for (const Shape& leaf : op->shape.leaves())
        size.sum_of_dimensions += absl::c_accumulate(leaf.dimensions(), 0.0);
    }
  }
  return size;
}

class Reducer {
 public:
  Reducer(Specimen specimen, FailureTest still_fails)
      : smallest_(std::move(specimen)), still_fails_(still_fails) {}

  Specimen Run() {
    // An edit that does nothing still loses the dead code.
    Try([](Specimen&) { return true; });
    bool shrunk = true;
    while (shrunk) {
      shrunk = false;
      for (const Shrink& shrink : AllShrinks()) shrunk |= TryEverywhere(shrink);
    }
    return std::move(smallest_);
  }

 private:
  bool TryEverywhere(const Shrink& shrink) {
    bool shrunk = false;
    std::vector<Instruction*> editable = EditableInstructions(smallest_.module);
    size_t position = 0;
    while (position < editable.size()) {
      if (TryAt(shrink, *editable[position], position)) {
        // Another instruction may have moved into this position, so it gets another turn.
        editable = EditableInstructions(smallest_.module);
        shrunk = true;
      } else {
        ++position;
      }
    }
    return shrunk;
  }

  // The position finds the instruction again in a copy.
  bool TryAt(const Shrink& shrink, const Instruction& op, size_t position) {
    const int64_t variants = shrink.count_variants(op);
    for (int64_t variant = 0; variant < variants; ++variant) {
      const auto edit = [&](Specimen& copy) {
        return shrink.apply(copy, *EditableInstructions(copy.module)[position], variant);
      };
      if (Try(edit)) return true;
    }
    return false;
  }

  bool Try(SpecimenEdit edit) {
    std::optional<Specimen> candidate = EditedCopy(smallest_, edit);
    if (!candidate || SizeOf(candidate->module) >= SizeOf(smallest_.module)) return false;
    const bool is_new = tried_.insert(ModuleText(candidate->module)).second;
    if (!is_new || !still_fails_(*candidate)) return false;
    smallest_ = *std::move(candidate);
    tried_.clear();
    return true;
  }

  Specimen smallest_;
  FailureTest still_fails_;
  // The candidates made from `smallest_` so far. Many edits give the same one, and a test is slow.
  absl::flat_hash_set<std::string> tried_;
};

}  // namespace

Specimen Reduce(Specimen specimen, FailureTest still_fails) {
  return Reducer(std::move(specimen), still_fails).Run();
}

}  // namespace hlov
