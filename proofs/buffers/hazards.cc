#include "hlov/proofs/buffers/hazards.h"

#include <map>

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/proofs/buffers/precedence.h"
#include "hlov/proofs/loop_nests.h"

namespace hlov {
namespace {

// A body is walked a few times for each level of loops around it, and this allows for four levels.
constexpr int64_t kBudgetPerInstruction = 100;
// A small module may nest more deeply than that.
constexpr int64_t kLeastBudget = 1'000'000;

// Values are numbered in the order in which the walk defines them.
using ValueId = int;
// One for each leaf.
using ValueIds = std::vector<ValueId>;
// For a leaf without bytes, such as a token.
constexpr ValueId kNoValue = -1;

// Stands in a list of readers for the end of the computation, where its results are handed on.
constexpr Instruction* kEndOfComputation = nullptr;

struct Write {
  // In the computation being checked. For a write inside a callee, that is the control op.
  Instruction* writer;
  // The value that is written.
  Position value;
  ByteRange range;
};

// The reads and writes of one run of one computation.
struct Activation {
  const Computation* computation;
  // Values with smaller numbers come from outside.
  ValueId first_own_value;
  ValueIds results;
  // Both are in the order of the instructions.
  std::vector<Write> writes;
  std::map<ValueId, InstructionList> readers;
  InstructionList dones;
};

void NoteRead(Activation& activation, ValueId value, Instruction* reader) {
  if (value == kNoValue) return;
  InstructionList& readers = activation.readers[value];
  if (readers.empty() || readers.back() != reader) readers.push_back(reader);
}

// Makes what happens inside a callee part of the op that calls it. Values from `first_inner` on are
// defined inside the op, so reads of them are of no concern to the caller.
void AddToCaller(const Activation& callee, ValueId first_inner, Instruction& op,
                 Activation& caller) {
  for (const Write& write : callee.writes)
    caller.writes.push_back({.writer = &op, .value = write.value, .range = write.range});
  for (const auto& [value, readers] : callee.readers) {
    if (value < first_inner) NoteRead(caller, value, &op);
  }
}

// In all of the walk, `is_live` says whether the result reaches an output, an effect or a loop. The
// reads of a dead instruction do not count, though its writes do.
class HazardFinder {
 public:
  HazardFinder(const Module& module, const MemoryMap& memory, const CheckOptions& options)
      : module_(module),
        memory_(memory),
        options_(options),
        effects_(module),
        budget_(kLeastBudget + kBudgetPerInstruction * module.instruction_count()) {}

  std::optional<Hazard> Run() {
    // Arguments and constants are all in memory before anything runs.
    std::vector<Position> preloaded;
    const auto preload = [&](Instruction& op, ValueIds& values) {
      for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
        preloaded.push_back({&op, leaf});
        values.push_back(NewValue({&op, leaf}));
      }
    };
    ValueIds arguments;
    for (Instruction* parameter : module_.entry()->parameters()) preload(*parameter, arguments);
    for (const Computation* computation : ComputationsRunInMemory(module_)) {
      for (Instruction* op : computation->instructions()) {
        if (op->Is(Opcode::kConstant)) preload(*op, constants_[op]);
      }
    }
    RequireDisjoint(preloaded);

    Activation entry = Walk(*module_.entry(), arguments, /*is_live=*/true);
    CheckLiveRanges(entry, /*live_out=*/entry.results);
    return hazard_;
  }

 private:
  ValueId next_value() const { return static_cast<ValueId>(definitions_.size()); }
  ByteRange BytesOf(ValueId value) const { return memory_[definitions_[value]]; }
  bool is_looking_for_hazards() const { return !only_numbering_ && !hazard_; }

  ValueId NewValue(Position definition) {
    if (memory_[definition].empty()) return kNoValue;
    definitions_.push_back(definition);
    return next_value() - 1;
  }

  void Report(Hazard hazard) {
    if (is_looking_for_hazards()) hazard_ = std::move(hazard);
  }

  Activation Walk(const Computation& computation, absl::Span<const ValueId> arguments,
                  bool is_live) {
    Activation activation{.computation = &computation, .first_own_value = next_value()};
    budget_ -= computation.size();
    if (budget_ < 0) {
      hazard_ = {.description = "the loops nest too deeply for the budget of the analysis"};
      activation.results.resize(computation.root()->shape.leaf_count(), kNoValue);
      return activation;
    }

    // By instruction.
    std::vector<ValueIds> values(computation.size());
    for (const Instruction* parameter : computation.parameters()) {
      const int leaves = parameter->shape.leaf_count();
      values[parameter->index].assign(arguments.begin(), arguments.begin() + leaves);
      arguments.remove_prefix(leaves);
    }
    const std::vector<bool> live =
        is_live ? LiveInstructions(computation, effects_) : std::vector<bool>(computation.size());
    for (Instruction* op : computation.instructions()) {
      if (!op->Is(Opcode::kParameter))
        values[op->index] = WalkOp(activation, *op, values, live[op->index]);
    }
    activation.results = values[computation.root()->index];
    return activation;
  }

  ValueIds WalkOp(Activation& activation, Instruction& op, const std::vector<ValueIds>& values,
                  bool is_live) {
    if (op.Is(Opcode::kConstant)) return constants_[&op];
    if (IsDone(op)) activation.dones.push_back(&op);
    if (op.Is(Opcode::kWhile))
      return WalkLoop(activation, op, values[op.operand(0)->index], is_live);
    if (RunsCalleesInMemory(op)) return WalkBranches(activation, op, values, is_live);
    return WalkPlainOp(activation, op, values, is_live);
  }

  // Extends `results` to all the leaves of `op`. Each further leaf is the value that `existing`
  // gives for it, or, if that is kNoValue, a new value that the op writes.
  void DefineResults(Activation& activation, Instruction& op, ValueIds& results,
                     absl::FunctionRef<ValueId(int leaf)> existing) {
    std::vector<Position> written;
    for (int leaf = static_cast<int>(results.size()); leaf < op.shape.leaf_count(); ++leaf) {
      const Position position{&op, leaf};
      ValueId value = existing(leaf);
      if (value == kNoValue && !memory_[position].empty()) {
        value = NewValue(position);
        written.push_back(position);
        activation.writes.push_back({.writer = &op, .value = position, .range = memory_[position]});
      }
      results.push_back(value);
    }
    if (is_looking_for_hazards() && written.size() > 1) RequireDisjoint(written);
  }

  static ValueId CarriedValue(const Instruction& op, int leaf,
                              const std::vector<ValueIds>& values) {
    const std::optional<Position> operand = CarriedOperand(op, leaf);
    return operand ? values[operand->instruction->index][operand->leaf] : kNoValue;
  }

  ValueIds WalkPlainOp(Activation& activation, Instruction& op, const std::vector<ValueIds>& values,
                       bool is_live) {
    ValueIds results;
    for (const auto& [source, leaf] : ForwardedLeaves(op))
      results.push_back(values[source->index][leaf]);
    if (TouchesNoBytes(op, effects_) || op.Is(Opcode::kAfterAll)) {
      results.resize(op.shape.leaf_count(), kNoValue);
      return results;
    }

    if (is_live) {
      for (const Instruction* operand : op.operands) {
        for (const ValueId value : values[operand->index]) NoteRead(activation, value, &op);
      }
    }
    const size_t first_write = activation.writes.size();
    DefineResults(activation, op, results,
                  [&](int leaf) { return CarriedValue(op, leaf, values); });
    if (!is_looking_for_hazards()) return results;

    RequireWritable(absl::MakeConstSpan(activation.writes).subspan(first_write));
    if (!is_live) return results;
    if (const auto conflict = FindPossibleElementConflict(op, memory_, options_))
      Report({.description = conflict->description, .site = &op, .conflict = *conflict});
    return results;
  }

  // For a conditional. A call or an async-start is one with a single branch.
  ValueIds WalkBranches(Activation& activation, Instruction& op,
                        const std::vector<ValueIds>& values, bool is_live) {
    if (is_live && op.Is(Opcode::kConditional))
      NoteRead(activation, values[op.operand(0)->index][0], &op);
    const ValueId first_inner = next_value();
    std::vector<Activation> branches;
    for (int64_t i = 0; i < std::ssize(op.callees); ++i) {
      ValueIds arguments;
      for (const Instruction* parameter : op.callees[i]->parameters()) {
        const Instruction* argument = ArgumentFor(op, i, parameter->parameter_number);
        absl::c_copy(values[argument->index], std::back_inserter(arguments));
      }
      branches.push_back(Walk(*op.callees[i], arguments, is_live));
    }

    ValueIds results;
    std::vector<ValueIds> live_out(branches.size());
    // Leaves into which the same values flow are one phi.
    absl::flat_hash_map<ValueIds, int> leaf_of_phi;
    const size_t first_write = activation.writes.size();
    DefineResults(activation, op, results, [&](int leaf) {
      if (IsStart(op) && !InFlight(op).is_result(leaf)) return CarriedValue(op, leaf, values);
      ValueIds incoming;
      for (const Activation& branch : branches)
        incoming.push_back(branch.results[leaf - FirstLeafFromCallee(op)]);
      const bool branches_agree = absl::c_count(incoming, incoming[0]) == std::ssize(incoming);
      if (branches_agree && incoming[0] < first_inner) return incoming[0];
      if (is_live) {
        for (size_t i = 0; i < branches.size(); ++i) live_out[i].push_back(incoming[i]);
      }
      const auto [phi, is_new] = leaf_of_phi.try_emplace(incoming, leaf);
      return is_new ? kNoValue : results[phi->second];
    });
    // No callee writes a start's context.
    if (IsStart(op)) RequireWritable(absl::MakeConstSpan(activation.writes).subspan(first_write));
    for (size_t i = 0; i < branches.size(); ++i) {
      CheckLiveRanges(branches[i], live_out[i]);
      AddToCaller(branches[i], first_inner, op, activation);
    }
    return results;
  }

  ValueIds WalkLoop(Activation& activation, Instruction& loop, const ValueIds& initial,
                    bool is_live) {
    const std::vector<bool> is_invariant =
        nests_.IsDeep(loop) ? InvariantSlotsFromAnyState(loop) : InvariantSlots(loop, initial);
    const ValueId first_inner = next_value();
    const size_t first_write = activation.writes.size();
    // An invariant slot keeps its value, and each other slot is a phi.
    ValueIds state;
    DefineResults(activation, loop, state,
                  [&](int leaf) { return is_invariant[leaf] ? initial[leaf] : kNoValue; });
    if (only_numbering_) return state;

    Activation condition = Walk(*loop.condition(), state, is_live);
    Activation body = Walk(*loop.body(), state, is_live);
    // The phis must outlast the condition, and what flows back into them must outlast the body.
    ValueIds live_out_of_condition;
    ValueIds live_out_of_body;
    if (is_live) {
      live_out_of_condition = condition.results;
      for (size_t leaf = 0; leaf < state.size(); ++leaf) {
        if (is_invariant[leaf]) continue;
        NoteRead(activation, initial[leaf], &loop);
        live_out_of_condition.push_back(state[leaf]);
        live_out_of_body.push_back(body.results[leaf]);
      }
    }
    CheckLiveRanges(condition, live_out_of_condition);
    CheckLiveRanges(body, live_out_of_body);
    AddToCaller(condition, first_inner, loop, activation);
    AddToCaller(body, first_inner, loop, activation);
    RequireOuterValuesKept(loop, {&condition, &body}, first_inner,
                           absl::MakeConstSpan(activation.writes).subspan(first_write));
    return state;
  }

  // The slots whose values the body returns as it got them. Once one is known to be invariant,
  // another may turn out to be, so this repeats until it finds no more.
  std::vector<bool> InvariantSlots(Instruction& loop, const ValueIds& initial) {
    const bool was_only_numbering = only_numbering_;
    only_numbering_ = true;
    std::vector<bool> is_invariant(initial.size());
    bool has_found_more = true;
    while (has_found_more) {
      ValueIds state = initial;
      for (int leaf = 0; leaf < std::ssize(state); ++leaf) {
        if (!is_invariant[leaf]) state[leaf] = NewValue({&loop, leaf});
      }
      const ValueIds next = Walk(*loop.body(), state, /*is_live=*/false).results;
      has_found_more = false;
      for (size_t leaf = 0; leaf < state.size(); ++leaf) {
        if (is_invariant[leaf] || next[leaf] != state[leaf]) continue;
        is_invariant[leaf] = true;
        has_found_more = true;
      }
    }
    only_numbering_ = was_only_numbering;
    return is_invariant;
  }

  std::vector<bool> InvariantSlotsFromAnyState(Instruction& loop) {
    if (const auto known = invariant_slots_.find(&loop); known != invariant_slots_.end())
      return known->second;
    ValueIds any_state;
    for (int leaf = 0; leaf < loop.shape.leaf_count(); ++leaf)
      any_state.push_back(NewValue({&loop, leaf}));
    std::vector<bool> is_invariant = InvariantSlots(loop, any_state);
    invariant_slots_[&loop] = is_invariant;
    return is_invariant;
  }

  // For values that are defined at the same moment.
  void RequireDisjoint(std::vector<Position> positions) {
    std::erase_if(positions, [&](const Position& each) { return memory_[each].empty(); });
    const auto address = [&](const Position& each) {
      return std::pair(memory_[each].block, memory_[each].begin);
    };
    absl::c_stable_sort(
        positions, [&](const Position& a, const Position& b) { return address(a) < address(b); });
    // In that order, if any two overlap then two neighbours do.
    for (size_t i = 1; i < positions.size(); ++i) {
      if (!memory_[positions[i - 1]].Overlaps(memory_[positions[i]])) continue;
      Report({.description =
                  absl::StrCat(positions[i - 1].ToString(), " and ", positions[i].ToString(),
                               " both need ", memory_[positions[i]].ToString())});
    }
  }

  void RequireWritable(absl::Span<const Write> writes) {
    for (const Write& write : writes) {
      const std::optional<std::string>& owner = memory_.blocks()[write.range.block].read_only;
      if (!owner) continue;
      Report({.description = absl::StrCat(write.value.ToString(), " is written over ", *owner,
                                          ", which is read-only")});
    }
  }

  // A value from outside a loop is read again on the next trip, so it is live all through the loop.
  void RequireOuterValuesKept(const Instruction& loop, absl::Span<const Activation* const> parts,
                              ValueId first_inner, absl::Span<const Write> writes_in_loop) {
    absl::flat_hash_map<int, ValueIds> outer_values_by_block;
    for (const Activation* part : parts) {
      for (const auto& [value, readers] : part->readers) {
        if (value < first_inner) outer_values_by_block[BytesOf(value).block].push_back(value);
      }
    }
    for (const Write& write : writes_in_loop) {
      for (const ValueId value : outer_values_by_block[write.range.block]) {
        if (!write.range.Overlaps(BytesOf(value))) continue;
        Report({.description = absl::StrCat(write.value.ToString(), " overwrites ",
                                            definitions_[value].ToString(), ", which ", loop.name,
                                            " reads on every trip")});
      }
    }
  }

  // Looks for a write that can come between a definition and a read, now that all are known.
  void CheckLiveRanges(Activation& activation, const ValueIds& live_out) {
    for (const ValueId value : live_out) NoteRead(activation, value, kEndOfComputation);
    if (!is_looking_for_hazards()) return;
    Precedence order(*activation.computation, module_.is_scheduled);
    absl::flat_hash_map<int, std::vector<const Write*>> writes_by_block;
    for (const Write& write : activation.writes)
      writes_by_block[write.range.block].push_back(&write);

    for (const Instruction* done : activation.dones) CheckHeldBytes(*done, activation, order);

    for (const auto& [value, readers] : activation.readers) {
      const ByteRange range = BytesOf(value);
      const bool is_defined_here = value >= activation.first_own_value;
      Instruction* definition = is_defined_here ? definitions_[value].instruction : nullptr;
      for (const Write* write : WritesToCheck(writes_by_block[range.block], definition, readers)) {
        if (!write->range.Overlaps(range) || write->writer == definition) continue;
        if (definition && order.AlwaysRunsBefore(*write->writer, *definition)) continue;
        for (const Instruction* reader : readers) {
          if (ReadsInTime(reader, *write->writer, order)) continue;
          ReportOverwrite(*write, value, definition, reader, *activation.computation);
          return;
        }
      }
    }
  }

  void CheckHeldBytes(const Instruction& done, const Activation& activation, Precedence& order) {
    Instruction* start = StartOf(done);
    std::vector<Position> held;
    for (Instruction* operand : start->operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf)
        held.push_back({operand, leaf});
    }
    absl::Span<const Write> writes = activation.writes;
    const auto writes_before = [&](int index) {
      const auto is_earlier = [&](const Write& write) { return write.writer->index < index; };
      return absl::c_partition_point(writes, is_earlier) - writes.begin();
    };
    for (auto i = writes_before(start->index); i < writes_before(start->index + 1); ++i)
      held.push_back(writes[i].value);
    if (module_.is_scheduled)
      writes = writes.first(writes_before(done.index)).subspan(writes_before(start->index));

    for (const Position& position : held) {
      const ByteRange range = memory_[position];
      for (const Write& write : writes) {
        if (write.writer == start || !write.range.Overlaps(range)) continue;
        if (order.AlwaysRunsBefore(*write.writer, *start)) continue;
        if (order.AlwaysRunsBefore(done, *write.writer)) continue;
        Report({.description = absl::StrCat(write.value.ToString(), " may overwrite ",
                                            position.ToString(), " in ", range.ToString(),
                                            " between ", start->name, " and ", done.name),
                .definition = start,
                .writer = write.writer,
                .site = write.value.instruction});
        return;
      }
    }
  }

  // With a schedule, only the writes from the definition to the last read can interfere.
  absl::Span<const Write* const> WritesToCheck(absl::Span<const Write* const> writes,
                                               const Instruction* definition,
                                               const InstructionList& readers) const {
    if (!module_.is_scheduled) return writes;
    if (definition) {
      const auto first = absl::c_partition_point(
          writes, [&](const Write* write) { return write->writer->index < definition->index; });
      writes.remove_prefix(first - writes.begin());
    }
    const Instruction* last_reader = readers.back();
    if (last_reader == kEndOfComputation) return writes;
    const auto end = absl::c_partition_point(
        writes, [&](const Write* write) { return write->writer->index <= last_reader->index; });
    return writes.first(end - writes.begin());
  }

  // An instruction that both reads and writes has been checked on its own: by overlap.h, or, for a
  // control op, in its callees.
  static bool ReadsInTime(const Instruction* reader, const Instruction& writer, Precedence& order) {
    if (reader == kEndOfComputation) return false;
    return reader == &writer || order.AlwaysRunsBefore(*reader, writer);
  }

  void ReportOverwrite(const Write& write, ValueId value, Instruction* definition,
                       const Instruction* reader, const Computation& computation) {
    const std::string reader_name =
        reader == kEndOfComputation ? "the end of " + computation.name() : reader->name;
    Report({.description = absl::StrCat(
                write.value.ToString(), " may overwrite ", definitions_[value].ToString(), " in ",
                BytesOf(value).ToString(), " before ", reader_name, " reads it"),
            .definition = definition,
            .writer = write.writer,
            .site = write.value.instruction});
  }

  const Module& module_;
  const MemoryMap& memory_;
  const CheckOptions& options_;
  const Effects effects_;
  int64_t budget_;
  // True during the walks that only find out which slots of a loop are invariant.
  bool only_numbering_ = false;
  // By value.
  std::vector<Position> definitions_;
  absl::flat_hash_map<const Instruction*, ValueIds> constants_;
  LoopNests nests_;
  // For deep loops.
  absl::flat_hash_map<const Instruction*, std::vector<bool>> invariant_slots_;
  // The first that was found.
  std::optional<Hazard> hazard_;
};

}  // namespace

std::optional<Hazard> FindHazard(const Module& module, const MemoryMap& memory,
                                 const CheckOptions& options) {
  return HazardFinder(module, memory, options).Run();
}

}  // namespace hlov
