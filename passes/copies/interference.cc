#include "hlov/passes/copies/interference.h"

#include <deque>

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/dataflow.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/analysis/ordering.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

constexpr int kNoLeaf = -1;

struct Value;

struct Chain {
  Value* first = nullptr;
  Value* last = nullptr;
  // The result that has to end in this buffer, where the caller has said so.
  int home = kNoLeaf;
  // It holds a result at the end, so nothing more may join it.
  bool closed = false;
};

struct Read {
  Instruction* op;
  OperandLeaf at;
  // The value that the op writes over this one, for an op that must.
  Value* update = nullptr;
};

struct Value {
  ValueId id = kNoValue;
  // Where it is defined, or else the parameter through which it comes in.
  Position position;
  Chain* chain = nullptr;
  bool writable = false;
  bool overwritten = false;
  bool returned = false;
  // Some instruction would like to write over it.
  bool wanted = false;
  // The result that it turns into through updates in place.
  int destination = kNoLeaf;
  std::vector<Read> reads;

  bool from_outside() const { return position.instruction->Is(Opcode::kParameter); }
};

// A leaf of the root that needs a buffer to itself.
struct Result {
  int leaf;
  Value* value;
  // The value whose buffer that has to be, if not any will do.
  Value* target = nullptr;
};

class Resolver {
 public:
  // `result_leaves` are those that need buffers; the others are forwarded.
  Resolver(Computation& computation, const Dataflow& dataflow,
           const std::vector<int>& result_leaves, Resolution& resolution)
      : computation_(computation),
        dataflow_(dataflow),
        resolution_(resolution),
        builder_(computation),
        ordering_(computation),
        ops_(computation.instructions()) {
    for (Instruction* op : ops_) CollectValues(*op);
    for (const int leaf : result_leaves) {
      Value* value = ValueAt({computation.root(), leaf});
      if (!value) continue;
      results_.push_back({leaf, value});
      value->returned = value->wanted = true;
    }
  }

  // Lets the computation overwrite a value that comes in.
  void Grant(ValueId id) {
    if (Value* value = Find(id)) value->writable = true;
  }

  // Demands that a result end in the buffer of a value that comes in.
  void Tie(int leaf, ValueId id) {
    Result* result = ResultAt(leaf);
    if (!result || !(result->target = Find(id))) return;
    result->target->writable = true;
    result->target->chain->home = leaf;
  }

  void ResolveUpdates() {
    for (const Result& result : results_) {
      if (result.value->destination == kNoLeaf) result.value->destination = result.leaf;
    }
    for (auto value = values_.rbegin(); value != values_.rend(); ++value) {
      for (const Read& read : value->reads) {
        if (read.update && value->destination == kNoLeaf)
          value->destination = read.update->destination;
      }
    }
    for (Instruction* op : ops_) {
      for (const InPlaceUpdate& update : UpdatesOf(*op)) ResolveUpdate(*op, update);
      if (op->Is(Opcode::kWhile)) {
        for (const auto& callee : callees_[op]) callee->ResolveUpdates();
        callees_[op][1]->ResolveResults();
      } else if (IsControlFlow(*op)) {
        ResolveBranches(*op);
      }
    }
  }

  void ResolveResults() {
    std::vector<Result*> open;
    for (Result& result : results_) {
      Chain& chain = *result.value->chain;
      if (result.target && result.target->chain == &chain) {
        chain.closed = true;
      } else {
        open.push_back(&result);
      }
    }
    // These copies read buffers that other results will overwrite, so they must exist first.
    for (Result* result : open) {
      if (!IsFresh(*result->value->chain)) CopyResult(*result, WhyNotReturned(*result));
    }
    // Results that can keep their buffers go before those that would take them only to be copied.
    std::erase_if(open, [&](Result* result) { return TryToClose(*result); });
    for (Result* result : open) {
      CopyResult(*result, WhyNotReturned(*result));
      HLOV_CHECK(TryToClose(*result));
    }
  }

  // Makes the edits that were decided.
  void Commit(const Effects& effects) {
    for (Instruction* op : ops_) {
      if (!IsControlFlow(*op)) continue;
      for (const auto& callee : callees_[op]) callee->Commit(effects);
    }
    for (const auto& [place, leaves] : new_operands_) {
      Instruction*& operand = ops_[place.first]->operands[place.second];
      operand = ReplaceLeaves(builder_, operand, leaves);
    }
    for (const auto& [leaf, same_as] : repeated_results_) {
      if (new_results_.contains(same_as))
        new_results_[leaf] = Viewed(new_results_[same_as], computation_.root()->shape.leaf(leaf));
    }
    computation_.set_root(ReplaceLeaves(builder_, computation_.root(), new_results_));
    RemoveDeadInstructions(computation_, effects);
    if (idle_copies_.empty()) return;
    resolution_.changed = true;
    Rewrite(computation_, [&](Instruction& op, Builder&) {
      return idle_copies_.contains(&op) ? op.operand(0) : nullptr;
    });
  }

 private:
  // ---- Collecting values and their readers.

  Value* Find(ValueId id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second;
  }
  Value* ValueAt(Position position) const { return Find(dataflow_[position]); }

  Result* ResultAt(int leaf) {
    const auto found =
        absl::c_partition_point(results_, [&](const Result& result) { return result.leaf < leaf; });
    return found != results_.end() && found->leaf == leaf ? &*found : nullptr;
  }

  Value& NewValue(Position position, ValueId id) {
    Value& value = values_.emplace_back(Value{id, position});
    value.chain = &chains_.emplace_back(Chain{&value, &value});
    value.writable = !value.from_outside() && (id == kNoValue || !dataflow_.IsConstant(id));
    return value;
  }

  bool Needs(ValueId id) const {
    const Value* value = Find(id);
    return value && (!value->reads.empty() || value->returned);
  }

  std::vector<InPlaceUpdate> UpdatesOf(Instruction& op) const {
    std::vector<InPlaceUpdate> updates = InPlaceUpdates(op);
    for (int leaf = 0; op.Is(Opcode::kWhile) && leaf < op.shape.leaf_count(); ++leaf) {
      if (dataflow_.Defines({&op, leaf})) updates.push_back({leaf, {0, leaf}});
    }
    std::erase_if(updates, [&](const InPlaceUpdate& update) {
      return dataflow_[{&op, update.leaf}] == kNoValue;
    });
    return updates;
  }

  void CreateCallees(Instruction& op) {
    std::vector<int> defined;
    std::vector<std::pair<int, int>> repeated;
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      const ValueId id = dataflow_[{&op, leaf}];
      if (id == kNoValue || dataflow_.definition(id).instruction != &op || dataflow_.IsConstant(id))
        continue;
      if (dataflow_.Defines({&op, leaf})) {
        defined.push_back(leaf);
      } else {
        repeated.emplace_back(leaf, dataflow_.definition(id).leaf);
      }
    }
    for (Computation* callee : op.callees) {
      const bool is_condition = op.Is(Opcode::kWhile) && callee == op.condition();
      auto resolver = std::make_unique<Resolver>(
          *callee, dataflow_, is_condition ? std::vector<int>{} : defined, resolution_);
      if (is_condition) resolver->ReadPredicate();
      resolver->repeated_results_ = repeated;
      for (const int leaf : defined) {
        if (op.Is(Opcode::kWhile) && !is_condition)
          resolver->Tie(leaf, dataflow_[{callee->parameter(0), leaf}]);
      }
      callees_[&op].push_back(std::move(resolver));
    }
  }

  void ReadPredicate() { ValueAt({computation_.root(), 0})->returned = true; }

  void CollectValues(Instruction& op) {
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      const ValueId id = dataflow_[{&op, leaf}];
      if (id != kNoValue && !Find(id)) by_id_[id] = &NewValue({&op, leaf}, id);
    }
    if (OnlyForwards(op)) return;
    if (IsControlFlow(op)) CreateCallees(op);
    absl::flat_hash_map<std::pair<int, int>, Value*> updates;
    for (const InPlaceUpdate& update : UpdatesOf(op))
      updates[{update.target.operand, update.target.leaf}] = ValueAt({&op, update.leaf});
    for (int i = 0; i < op.operand_count(); ++i) {
      for (int leaf = 0; leaf < op.operand_shape(i).leaf_count(); ++leaf) {
        Value* value = ValueAt({op.operand(i), leaf});
        if (!value) continue;
        const auto update = updates.find({i, leaf});
        if (update != updates.end()) {
          value->reads.push_back({&op, {i, leaf}, update->second});
          value->wanted = true;
        } else if (!IsControlFlow(op) || (op.Is(Opcode::kConditional) && i == 0) ||
                   absl::c_any_of(callees_[&op],
                                  [&](const auto& callee) { return callee->Needs(value->id); })) {
          value->reads.push_back({&op, {i, leaf}});
          value->wanted |=
              IsControlFlow(op) && !op.Is(Opcode::kWhile) && CalleesWant(op, value->id);
        }
      }
    }
  }

  bool CalleesWant(const Instruction& op, ValueId id) {
    return absl::c_any_of(callees_[&op], [&](const auto& callee) {
      return callee->Find(id) && callee->Find(id)->wanted;
    });
  }

  // ---- Copies and edges.

  Instruction* Viewed(Instruction* array, const Shape& shape) {
    return array->shape == shape ? array : builder_.Op(Opcode::kBitcast, shape, {array});
  }

  Value& AddCopy(Value& value, Position source, std::string collision) {
    Instruction* copy =
        builder_.Op(Opcode::kCopy, {builder_.Leaf(source.instruction, source.leaf)});
    ordering_.NoteNewInstructions();
    value.reads.push_back({copy, {0, 0}});
    resolution_.changed = true;
    resolution_.collisions.push_back(std::move(collision));
    return NewValue({copy, 0}, kNoValue);
  }

  // Makes a read take a copy instead. The caller takes the read off the old value's list.
  void Redirect(const Read& read, Value& copy, Position source) {
    const Position old = read.at.In(*read.op);
    Instruction* view = Viewed(copy.position.instruction, old.shape());
    ordering_.NoteNewInstructions();
    ordering_.NoteEdge(view, read.op);
    new_operands_[{read.op->index, read.at.operand}][read.at.leaf] = view;
    // The old operand may be what ordered the reader after something else.
    if (source != old)
      read.op->control_predecessors.push_back(builder_.Leaf(old.instruction, old.leaf));
    ordering_.NoteNewInstructions();
    copy.reads.push_back(read);
  }

  static void Append(Chain& chain, Value& value) {
    chain.last->overwritten = true;
    chain.last = &value;
    value.chain = &chain;
  }

  void OrderReadersBefore(const Value& value, Instruction& writer) {
    for (const Read& read : value.reads) resolution_.changed |= ordering_.Require(read.op, &writer);
  }

  absl::flat_hash_set<const Instruction*> ReadersAfter(const Value& value,
                                                       const Instruction& writer) {
    std::vector<Instruction*> readers;
    readers.reserve(value.reads.size());
    for (const Read& read : value.reads) readers.push_back(read.op);
    return ordering_.Successors(&writer, readers);
  }

  static std::vector<OperandLeaf> ReadsBy(const Value& value, const Instruction& op,
                                          const Read* only_update = nullptr) {
    std::vector<OperandLeaf> holders;
    for (const Read& read : value.reads) {
      if (read.op == &op && (!read.update || !only_update || read.at == only_update->at))
        holders.push_back(read.at);
    }
    return holders;
  }

  // ---- Ops that write in place.

  static std::string Collision(const Value& old, const std::string& newer, absl::string_view why) {
    return absl::StrCat(newer, " would overwrite ", old.position.ToString(), ", which ", why);
  }

  static std::optional<std::string> WhyNotWritable(const Value& value) {
    if (!value.writable) {
      const Instruction& op = *value.position.instruction;
      if (!value.from_outside()) return "is a constant";
      return op.parent == op.parent->module().entry() ? "is a parameter that is not donated"
                                                      : "is still needed outside";
    }
    if (value.returned) return "is also a result";
    return value.overwritten ? std::optional<std::string>("is already overwritten") : std::nullopt;
  }

  // True if keeping this update in place saves a copy back into the buffer at the end.
  static bool GoesHome(const Value& old, const Value* update) {
    const Chain& chain = *old.chain;
    return update && update->destination != kNoLeaf && chain.first->from_outside() &&
           (chain.home == kNoLeaf || chain.home == update->destination);
  }

  // Lets `writer` overwrite the value. Other updates get copies, and `late` readers share one.
  void Overwrite(Value& value, const Read& writer, absl::FunctionRef<bool(const Read&)> late) {
    const Position source = writer.at.In(*writer.op);
    const std::string newer = writer.update ? writer.update->position.ToString() : writer.op->name;
    Value* shared = nullptr;
    for (const Read& read : std::exchange(value.reads, {})) {
      const bool is_writer = read.op == writer.op && read.at == writer.at;
      if (is_writer || (!read.update && !late(read))) {
        value.reads.push_back(read);
      } else if (read.update) {
        const std::string why = absl::StrCat(read.update->position.ToString(), " overwrites too");
        const Position from = late(read) ? source : read.at.In(*read.op);
        Value& copy = AddCopy(value, from, Collision(value, newer, why));
        Redirect(read, copy, from);
        Append(*copy.chain, *read.update);
      } else {
        if (!shared)
          shared = &AddCopy(value, source,
                            Collision(value, newer, absl::StrCat(read.op->name, " still reads")));
        Redirect(read, *shared, source);
      }
    }
    OrderReadersBefore(value, *writer.op);
    value.overwritten = true;
  }

  void ResolveUpdate(Instruction& op, const InPlaceUpdate& update) {
    Value& result = *ValueAt({&op, update.leaf});
    if (result.chain->first != &result) return;
    Value& value = *ValueAt(update.target.In(op));
    const Read writer{&op, update.target, &result};
    std::optional<std::string> obstacle = WhyNotWritable(value);
    if (!obstacle) {
      const auto after = ReadersAfter(value, op);
      const std::vector<OperandLeaf> own = ReadsBy(value, op, &writer);
      const bool reads_itself =
          op.Is(Opcode::kWhile) ? own.size() > 1 : !CanWriteOver(op, update.leaf, own);
      const auto late = [&](const Read& read) {
        return after.contains(read.op) || (read.op == &op && reads_itself);
      };
      const bool goes_home = GoesHome(value, &result);
      for (const Read& read : value.reads) {
        // What a loop, a branch or an effect reads cannot be swapped for a copy from here.
        const bool movable =
            goes_home && !IsControlFlow(*read.op) && Family(read.op->opcode) != OpFamily::kEffect;
        if (read.update ? !goes_home && GoesHome(value, read.update) : late(read) && !movable) {
          obstacle = read.update ? read.update->position.ToString() + " overwrites too"
                                 : read.op->name + " still reads";
        }
      }
      if (!obstacle) {
        Overwrite(value, writer, late);
        return Append(*value.chain, result);
      }
    }
    // Searching the readers of a constant that starts many loops would take quadratic time.
    if (value.writable ||
        (value.from_outside() && &computation_ != computation_.module().entry())) {
      std::erase_if(value.reads, [&](const Read& read) { return read.update == &result; });
    }
    Value& copy = AddCopy(value, update.target.In(op),
                          Collision(value, result.position.ToString(), *obstacle));
    Redirect(writer, copy, update.target.In(op));
    Append(*copy.chain, result);
  }

  // ---- Conditionals and calls. They never get a copy out here: a branch that is not granted a
  // value copies it itself, and only when it runs.

  bool CanGrant(Instruction& op, const Value& value,
                const absl::flat_hash_set<ValueId>& forwarded) {
    if (WhyNotWritable(value) || forwarded.contains(value.id) || !CalleesWant(op, value.id))
      return false;
    const auto after = ReadersAfter(value, op);
    return absl::c_none_of(value.reads, [&](const Read& read) {
      return read.update ? GoesHome(value, read.update) : after.contains(read.op);
    });
  }

  // The granted value that is best to tie a result to: one that is updated in place or goes home.
  Value* ChooseTie(Instruction& op, const Value& result,
                   const absl::flat_hash_set<ValueId>& available) {
    Value* best = nullptr;
    int best_score = 0;
    for (const auto& callee : callees_[&op]) {
      const Chain& inner = *callee->ResultAt(result.position.leaf)->value->chain;
      if (!available.contains(inner.first->id)) continue;
      Value* candidate = Find(inner.first->id);
      const bool strays = candidate->chain->home != kNoLeaf && result.destination != kNoLeaf &&
                          !GoesHome(*candidate, &result);
      const int score = (strays ? 0 : 1) + (GoesHome(*candidate, &result) ? 2 : 0) +
                        (inner.first != inner.last ? 1 : 0);
      if (score > best_score) std::tie(best, best_score) = std::pair(candidate, score);
    }
    return best;
  }

  void ResolveBranches(Instruction& op) {
    const auto& callees = callees_[&op];
    absl::flat_hash_set<ValueId> forwarded;
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
      forwarded.insert(dataflow_[{&op, leaf}]);
    std::vector<std::pair<Value*, OperandLeaf>> granted;
    absl::flat_hash_set<ValueId> untied;
    for (int i = op.Is(Opcode::kConditional) ? 1 : 0; i < op.operand_count(); ++i) {
      for (int leaf = 0; leaf < op.operand_shape(i).leaf_count(); ++leaf) {
        Value* value = ValueAt({op.operand(i), leaf});
        if (!value || untied.contains(value->id) || !CanGrant(op, *value, forwarded)) continue;
        granted.emplace_back(value, OperandLeaf{i, leaf});
        untied.insert(value->id);
        for (const auto& callee : callees) callee->Grant(value->id);
      }
    }
    for (const auto& callee : callees) callee->ResolveUpdates();

    absl::flat_hash_map<const Value*, Value*> ties;
    for (const Result& each : callees[0]->results_) {
      Value& result = *ValueAt({&op, each.leaf});
      Value* tie = ChooseTie(op, result, untied);
      if (!tie) continue;
      untied.erase(tie->id);
      ties[tie] = &result;
      for (const auto& callee : callees) callee->Tie(each.leaf, tie->id);
    }
    for (const auto& [value, at] : granted) {
      const auto tie = ties.find(value);
      if (tie == ties.end() && absl::c_none_of(callees, [&](const auto& callee) {
            return callee->Find(value->id) && callee->Find(value->id)->overwritten;
          })) {
        continue;
      }
      const auto after = ReadersAfter(*value, op);
      Overwrite(*value, {&op, at}, [&](const Read& read) { return after.contains(read.op); });
      if (tie != ties.end()) Append(*value->chain, *tie->second);
    }
    for (const auto& callee : callees) callee->ResolveResults();
  }

  // ---- Results.

  // A chain that starts in this computation can be put in any buffer.
  static bool IsFresh(const Chain& chain) {
    return !chain.first->from_outside() && chain.first->writable;
  }

  std::string WhyNotReturned(const Result& result) const {
    const Chain& chain = *result.value->chain;
    const std::string what = absl::StrCat("result ", result.leaf, " of ", computation_.name(), " (",
                                          result.value->position.ToString(), ")");
    if (!IsFresh(chain)) {
      const std::optional<std::string> why =
          chain.first->writable ? std::nullopt : WhyNotWritable(*chain.first);
      return absl::StrCat(
          what, " would share the buffer of ", chain.first->position.ToString(), ", which ",
          why.value_or(result.target ? "is not that of " + result.target->position.ToString()
                                     : "belongs to the caller"));
    }
    if (chain.closed)
      return absl::StrCat(what, " would share its buffer with another result that is ",
                          result.value->position.ToString());
    return Collision(*result.target->chain->last, chain.first->position.ToString(),
                     "is still read when that is written");
  }

  void CopyResult(Result& result, std::string collision) {
    const auto earlier = new_results_.find(result.leaf);
    const Position source = earlier == new_results_.end()
                                ? Position{computation_.root(), result.leaf}
                                : Position{earlier->second, 0};
    result.value = &AddCopy(*result.value, source, std::move(collision));
    new_results_[result.leaf] = result.value->position.instruction;
  }

  bool TryToClose(const Result& result) {
    Chain& chain = *result.value->chain;
    if (chain.closed || (result.target && !CanFollow(chain, *result.target->chain))) return false;
    if (result.target) Follow(chain, *result.target->chain);
    return chain.closed = true;
  }

  // Visits the callees of a conditional or call that can see `old`, with the chain of one result.
  bool ForChainsInCallees(
      Instruction& op, int leaf, const Value& old,
      absl::FunctionRef<bool(Resolver& callee, Chain& result, Chain& buffer)> visit) {
    return absl::c_all_of(callees_[&op], [&](const auto& callee) {
      const Value* inside = callee->Find(old.id);
      return !inside || visit(*callee, *callee->ResultAt(leaf)->value->chain, *inside->chain);
    });
  }

  // Can a fresh chain be written into the buffer of another, after that one's last value?
  bool CanFollow(const Chain& chain, const Chain& buffer) {
    const auto [writer, leaf] = chain.first->position;
    const Value& old = *buffer.last;
    if (buffer.closed || !IsFresh(chain) || !ReadersAfter(old, *writer).empty()) return false;
    if (writer == old.position.instruction || ordering_.Precedes(writer, old.position.instruction))
      return false;
    const std::vector<OperandLeaf> own = ReadsBy(old, *writer);
    if (own.empty()) return true;
    if (!IsControlFlow(*writer)) return CanWriteOver(*writer, leaf, own);
    return ForChainsInCallees(*writer, leaf, old,
                              [](Resolver& callee, Chain& result, Chain& inner) {
                                return callee.CanFollow(result, inner);
                              });
  }

  void Follow(const Chain& chain, Chain& buffer) {
    const auto [writer, leaf] = chain.first->position;
    const Value& old = *buffer.last;
    OrderReadersBefore(old, *writer);
    if (!old.from_outside())
      resolution_.changed |= ordering_.Require(old.position.instruction, writer);
    buffer.closed = true;
    if (ReadsBy(old, *writer).empty()) return;
    if (writer->Is(Opcode::kCopy) && writer->shape == writer->operand_shape(0))
      idle_copies_.insert(writer);
    if (!IsControlFlow(*writer)) return;
    ForChainsInCallees(*writer, leaf, old, [](Resolver& callee, Chain& result, Chain& inner) {
      callee.Follow(result, inner);
      return true;
    });
  }

  Computation& computation_;
  const Dataflow& dataflow_;
  Resolution& resolution_;
  Builder builder_;
  Ordering ordering_;
  // The instructions from before any copy was added.
  std::vector<Instruction*> ops_;
  std::deque<Value> values_;
  std::deque<Chain> chains_;
  absl::flat_hash_map<ValueId, Value*> by_id_;
  std::vector<Result> results_;
  // Leaves that every branch fills with the same value as an earlier leaf.
  std::vector<std::pair<int, int>> repeated_results_;
  absl::flat_hash_map<const Instruction*, std::vector<std::unique_ptr<Resolver>>> callees_;

  // By instruction index and operand, the leaves to replace. Wide tuples are rebuilt only once.
  std::map<std::pair<int, int>, std::map<int, Instruction*>> new_operands_;
  std::map<int, Instruction*> new_results_;
  // Copies that ended up with their source's own buffer.
  absl::flat_hash_set<const Instruction*> idle_copies_;
};

}  // namespace

Resolution ResolveInterference(Module& module) {
  const Dataflow dataflow(module);
  std::vector<int> outputs(module.entry()->root()->shape.leaf_count());
  absl::c_iota(outputs, 0);
  Resolution resolution;
  Resolver entry(*module.entry(), dataflow, outputs, resolution);
  for (const Donation& donation : module.donations())
    entry.Tie(donation.output_leaf, dataflow[donation.parameter]);
  entry.ResolveUpdates();
  entry.ResolveResults();
  entry.Commit(Effects(module));
  return resolution;
}

}  // namespace hlov
