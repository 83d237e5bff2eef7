// Two rounds. The first goes from callees to callers and edits nothing: it lets the constraints in
// each computation flow out to its parameters and root, and leaves the rest free. The second goes
// back down. Each caller settles what is still free, and its callees take that as mandatory.
#include "hlov/passes/layout/layout_assignment.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/ir/shape_inference.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/passes/layout/layout_constraints.h"
#include "hlov/passes/layout/layout_rules.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Copies that only change a layout are what an earlier run left behind.
bool UndoLayoutCopies(Computation& computation) {
  const std::vector<bool> pinned = HasControlEdges(computation);
  return Rewrite(computation, [&](Instruction& op, Builder&) -> Instruction* {
    if (op.Is(Opcode::kGetTupleElement) && op.operand(0)->Is(Opcode::kTuple) && !pinned[op.index] &&
        op.operand(0)->control_predecessors.empty()) {
      return op.operand(0)->operand(op[attr::kIndex]);
    }
    return op.Is(Opcode::kCopy) && !pinned[op.index] && op.shape != op.operand_shape(0)
               ? op.operand(0)
               : nullptr;
  });
}

// The entry and the callees of control ops, callees first.
std::vector<Computation*> ComputationsWithLayouts(const Module& module) {
  std::vector<Computation*> order = {module.entry()};
  for (size_t next = 0; next < order.size(); ++next) {
    for (const Instruction* op : order[next]->instructions()) {
      if (Family(op->opcode) == OpFamily::kControl)
        absl::c_copy(op->callees, std::back_inserter(order));
    }
  }
  absl::c_reverse(order);
  return order;
}

// The shape of `holder` with the layouts that its buffers have so far; the others are unset.
Shape SoFar(Instruction* holder, const LayoutConstraints& constraints) {
  return holder->shape.MapLeaves([&](const Shape& leaf, int number) {
    const IntList* layout = constraints.LayoutAt({holder, number});
    return layout ? leaf.WithLayout(*layout) : leaf.WithoutLayouts();
  });
}

// The layouts of `first`, and those of `second` where `first` has none.
Shape Reconcile(const Shape& first, const Shape& second) {
  return first.MapLeaves([&](const Shape& leaf, int number) {
    return leaf.has_layout() ? leaf : second.leaf(number);
  });
}

// Adds mandatory constraints for the leaves of a shape whose layouts are set.
class Demands {
 public:
  explicit Demands(LayoutConstraints& constraints) : constraints_(constraints) {}

  void OnBuffer(Instruction& op, const Shape& shape) {
    ForSet(shape, [&](int leaf) {
      return constraints_.SetBuffer({&op, leaf}, shape.leaf(leaf), Strength::kMandatory);
    });
  }
  void OnOperand(Instruction& op, int operand, const Shape& shape) {
    ForSet(shape, [&](int leaf) {
      return constraints_.SetOperand(op, {operand, leaf}, shape.leaf(leaf), Strength::kMandatory);
    });
  }
  void OnResult(const Shape& shape) {
    ForSet(shape, [&](int leaf) {
      return constraints_.SetResult(leaf, shape.leaf(leaf), Strength::kMandatory);
    });
  }
  // An unset layout counts as row-major here.
  void OnOp(Instruction& op, const RequiredLayouts& required) {
    const auto set = [](const Shape& shape) {
      return Reconcile(shape, shape.WithRowMajorLayouts());
    };
    for (int i = 0; i < std::ssize(required.operands); ++i)
      OnOperand(op, i, set(required.operands[i]));
    OnBuffer(op, set(required.result));
  }

  absl::Status status;

 private:
  void ForSet(const Shape& shape, absl::FunctionRef<absl::Status(int)> set) {
    for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
      if (shape.leaf(leaf).has_layout()) status.Update(set(leaf));
    }
  }

  LayoutConstraints& constraints_;
};

class Assigner {
 public:
  Assigner(Module& module, const LayoutOptions& options) : module_(module), options_(options) {
    if (options.channels) channels_ = *options.channels;
  }

  absl::StatusOr<bool> Run() {
    for (Computation* computation : ComputationsWithLayouts(module_))
      changed_ |= UndoLayoutCopies(*computation);
    signatures_[module_.entry()] = module_.entry_layout();
    std::vector<std::pair<const Instruction*, Shape>> channel_ends;
    for (const Computation* computation : ComputationsWithLayouts(module_))
      HLOV_RETURN_IF_ERROR(Explore(*computation, channel_ends));
    FixChannels(channel_ends);
    std::vector<Computation*> callers_first = ComputationsWithLayouts(module_);
    absl::c_reverse(callers_first);
    const Effects effects(module_);
    for (Computation* computation : callers_first)
      HLOV_RETURN_IF_ERROR(Settle(*computation, effects));
    if (changed_) module_.RemoveUnusedComputations();

    if (!signature_was_complete()) {
      module_.declared_entry_layout.reset();
      module_.declared_entry_layout = module_.entry_layout();
      changed_ = true;
    }
    if (const absl::Status status = CheckResult(); !status.ok()) {
      return absl::InternalError(
          absl::StrCat("layout assignment broke a constraint: ", status.message()));
    }
    if (options_.channels) *options_.channels = channels_;
    return changed_;
  }

 private:
  bool signature_was_complete() const {
    const EntryLayout& entry = signatures_.at(module_.entry());
    return entry.result.has_layout() &&
           absl::c_all_of(entry.parameters, [](const Shape& shape) { return shape.has_layout(); });
  }

  std::optional<RequiredLayouts> RequiredOf(const Instruction& op) const {
    if (op.Is(Opcode::kBitcast)) return RequiredLayouts{{op.operand_shape(0)}, op.shape};
    if (op.Is(Opcode::kInfeed)) return RequiredLayouts{{}, op.shape};
    if (op.Is(Opcode::kOutfeed) && op.attributes.Find(attr::kOutfeedShape))
      return RequiredLayouts{{OutfeedShape(op)}, op.shape};
    if (op.Is(Opcode::kCustomCall) || op.Is(Opcode::kOpaque)) {
      const bool opaque = op.Is(Opcode::kOpaque);
      RequiredLayouts required{.result = opaque ? op.shape : CustomCallResultShape(op)};
      for (int i = 0; i < op.operand_count(); ++i)
        required.operands.push_back(opaque ? op.operand_shape(i) : CustomCallOperandShape(op, i));
      return required;
    }
    return options_.required_by_backend ? options_.required_by_backend(op) : std::nullopt;
  }

  void DemandForCallees(Instruction& op, Demands& demands) const {
    Shape result = op.shape.WithoutLayouts();
    if (op.Is(Opcode::kWhile)) {
      const EntryLayout& body = signatures_.at(op.body());
      result = Reconcile(Reconcile(body.result, body.parameters[0]),
                         signatures_.at(op.condition()).parameters[0]);
      demands.OnOperand(op, 0, result);
    }
    for (int i = 0; i < std::ssize(op.callees) && !op.Is(Opcode::kWhile); ++i) {
      const EntryLayout& callee = signatures_.at(op.callees[i]);
      result = Reconcile(result, callee.result);
      for (int p = 0; p < std::ssize(callee.parameters); ++p)
        demands.OnOperand(op, op.Is(Opcode::kConditional) ? i + 1 : p, callee.parameters[p]);
    }
    demands.OnBuffer(op, result);
  }

  absl::Status DemandForChannel(Instruction& op, Demands& demands) const {
    const Shape& data = op.shape.element(0);
    // The host's end of a transfer has the layout that the text gives.
    const auto* host = std::get_if<std::string>(op.attributes.Find("is_host_transfer"));
    if (op.Is(Opcode::kRecv) && host && *host == "true") demands.OnOp(op, {{}, op.shape});
    const auto channel = channels_.find(op[attr::kChannelId]);
    if (channel == channels_.end()) return absl::OkStatus();
    if (!channel->second.Compatible(data)) {
      return Invalid(Describe(op), ": channel ", channel->first, " carries ",
                     channel->second.ToString(), ", not ", data.ToString());
    }
    op.Is(Opcode::kRecv) ? demands.OnBuffer(op, channel->second)
                         : demands.OnOperand(op, 0, channel->second);
    return absl::OkStatus();
  }

  absl::Status Constrain(const Computation& computation, const EntryLayout* signature,
                         LayoutConstraints& constraints) const {
    Demands demands(constraints);
    for (size_t i = 0; signature && i < signature->parameters.size(); ++i) {
      demands.OnBuffer(*computation.parameters()[i], signature->parameters[i]);
    }
    for (Instruction* op : computation.instructions()) {
      if (Family(op->opcode) == OpFamily::kControl) DemandForCallees(*op, demands);
      if (op->Is(Opcode::kSend) || op->Is(Opcode::kRecv))
        HLOV_RETURN_IF_ERROR(DemandForChannel(*op, demands));
      if (const std::optional<RequiredLayouts> required = RequiredOf(*op))
        demands.OnOp(*op, *required);
    }
    if (signature) demands.OnResult(signature->result);
    return demands.status;
  }

  absl::Status Explore(const Computation& computation,
                       std::vector<std::pair<const Instruction*, Shape>>& channel_ends) {
    const bool is_entry = &computation == module_.entry();
    LayoutConstraints constraints(computation);
    HLOV_RETURN_IF_ERROR(
        Constrain(computation, is_entry ? &signatures_[&computation] : nullptr, constraints));
    constraints.Spread();
    for (Instruction* op : computation.instructions()) {
      if (op->Is(Opcode::kSend) || op->Is(Opcode::kRecv))
        channel_ends.emplace_back(op, SoFar(op, constraints).element(0));
    }
    if (is_entry) return absl::OkStatus();
    EntryLayout& signature = signatures_[&computation];
    for (Instruction* parameter : computation.parameters())
      signature.parameters.push_back(SoFar(parameter, constraints));
    signature.result = SoFar(computation.root(), constraints);
    return absl::OkStatus();
  }

  // Receives choose first, since a send can always be given a copy.
  void FixChannels(const std::vector<std::pair<const Instruction*, Shape>>& ends) {
    for (const Opcode opcode : {Opcode::kRecv, Opcode::kSend}) {
      for (const auto& [op, shape] : ends) {
        if (op->Is(opcode))
          channels_.try_emplace((*op)[attr::kChannelId],
                                Reconcile(shape, shape.WithRowMajorLayouts()));
      }
    }
  }

  // The value with the wanted layouts, copying the leaves that differ. Users share such copies.
  Instruction* Relaid(Builder& builder, Instruction* value,
                      absl::FunctionRef<const IntList*(int leaf)> wanted) {
    std::map<int, Instruction*> copies;
    for (int leaf = 0; leaf < value->shape.leaf_count(); ++leaf) {
      const Shape& shape = value->shape.leaf(leaf);
      const IntList* layout = wanted(leaf);
      if (!layout || *layout == shape.minor_to_major()) continue;
      Instruction*& copy = copies_[{{value, leaf}, *layout}];
      if (!copy) {
        const Shape relaid = shape.WithLayout(*layout);
        const bool free = SameElementOrder(shape, relaid) && shape.is_plain();
        copy = builder.Op(free ? Opcode::kBitcast : Opcode::kCopy, relaid,
                          {builder.Leaf(value, leaf)});
      }
      copies[leaf] = copy;
      changed_ = true;
    }
    return ReplaceLeaves(builder, value, copies);
  }

  void SetShape(Instruction& op, const Shape& shape) {
    changed_ |= !op.shape.has_layout() || op.shape != shape;
    op.shape = shape;
  }

  void Apply(Instruction& op, const LayoutConstraints& constraints, Builder& builder) {
    const Shape result = SoFar(&op, constraints);
    for (int i = 0; i < op.operand_count() && !op.Is(Opcode::kGetTupleElement); ++i) {
      op.operands[i] = Relaid(builder, op.operand(i), [&](int leaf) {
        if (op.Is(Opcode::kWhile)) return &result.leaf(leaf).minor_to_major();
        if (MustFollowResult(op, i))
          return &result.leaf(op.Is(Opcode::kScatter) ? i : 0).minor_to_major();
        return constraints.MandatoryOperandLayout(op, {i, leaf});
      });
    }
    const bool forwards = (OnlyForwards(op) && !op.Is(Opcode::kBitcast)) || op.Is(Opcode::kSend) ||
                          op.Is(Opcode::kRecvDone);
    SetShape(op, forwards ? *InferShape(op) : result);
    if (MovesNoBytes(op)) {
      op.opcode = Opcode::kBitcast;
      op.attributes.Erase(attr::kDimensions.name);
      changed_ = true;
    }
    for (int i = 0; i < std::ssize(op.callees) && Family(op.opcode) == OpFamily::kControl; ++i) {
      EntryLayout& callee = signatures_[op.callees[i]];
      for (int p = 0; p < std::ssize(callee.parameters); ++p)
        callee.parameters[p] = ArgumentFor(op, i, p)->shape;
      if (!op.Is(Opcode::kWhile) || i == 1) callee.result = op.shape;
    }
  }

  absl::Status Settle(Computation& computation, const Effects& effects) {
    const EntryLayout signature = signatures_[&computation];
    LayoutConstraints constraints(computation);
    HLOV_RETURN_IF_ERROR(Constrain(computation, &signature, constraints));
    constraints.Complete();
    Builder builder(computation);
    const int count = computation.size();
    for (int index = 0; index < count; ++index)
      Apply(*computation.instructions()[index], constraints, builder);
    computation.set_root(Relaid(builder, computation.root(), [&](int leaf) {
      return signature.result.leaf(leaf).has_layout()
                 ? &signature.result.leaf(leaf).minor_to_major()
                 : nullptr;
    }));
    if (computation.size() > count) RemoveDeadInstructions(computation, effects);
    copies_.clear();
    return absl::OkStatus();
  }

  absl::Status CheckResult() const {
    for (const Computation* computation : ComputationsWithLayouts(module_)) {
      for (const Instruction* op : computation->instructions()) {
        std::optional<RequiredLayouts> required = RequiredOf(*op);
        if (op->Is(Opcode::kSend) || op->Is(Opcode::kRecv)) {
          const Shape& data = channels_.at((*op)[attr::kChannelId]);
          required =
              RequiredLayouts{{}, Shape::Tuple({data, op->shape.element(1), op->shape.element(2)})};
        }
        bool holds = !required ||
                     absl::c_equal(required->result.leaves(), op->shape.leaves(), SameElementOrder);
        for (int i = 0; required && i < std::ssize(required->operands); ++i) {
          holds &= absl::c_equal(required->operands[i].leaves(), op->operand_shape(i).leaves(),
                                 SameElementOrder);
        }
        if (!holds) return Invalid(Describe(*op), " lacks the layouts that it needs");
      }
    }
    return VerifyLayouts(module_);
  }

  Module& module_;
  const LayoutOptions& options_;
  ChannelLayouts channels_;
  absl::flat_hash_map<const Computation*, EntryLayout> signatures_;
  absl::flat_hash_map<std::pair<Position, IntList>, Instruction*> copies_;
  bool changed_ = false;
};

}  // namespace

absl::StatusOr<bool> AssignLayouts(Module& module, const LayoutOptions& options) {
  Module laid_out = module.Clone();
  HLOV_ASSIGN_OR_RETURN(const bool changed, Assigner(laid_out, options).Run());
  if (changed) module = std::move(laid_out);
  return changed;
}

}  // namespace hlov
