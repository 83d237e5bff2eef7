#include "hlov/proofs/buffers/interference.h"

#include <queue>

#include "hlov/core/ir/op_views.h"
#include "hlov/proofs/buffers/overlap.h"
#include "hlov/proofs/values/terms/loop_nests.h"

namespace hlov {
namespace {

constexpr int64_t kWalksPerInstruction = 100;
constexpr int64_t kLeastBudget = 1'000'000;

using Name = int;
using Names = std::vector<Name>;
constexpr Name kNoBytes = -1;

// Which instructions of a computation always run before which. Paths are searched on demand,
// backward from the later instruction and no further than the earlier one, which is mostly close
// by.
class Precedence {
 public:
  Precedence(const Computation& computation, bool scheduled)
      : scheduled_(scheduled), reached_by_(scheduled ? 0 : computation.size(), nullptr) {}

  bool operator()(const Instruction* before, const Instruction* after) {
    if (scheduled_ || before->index >= after->index) return before->index < after->index;
    // The search from one instruction goes on where its last question left it.
    if (after != origin_) {
      for (const int index : reached_) reached_by_[index] = nullptr;
      reached_.clear();
      frontier_ = {};
      origin_ = after;
      Reach(*after);
    }
    while (!reached_by_[before->index] && !frontier_.empty() && frontier_.top() > before->index) {
      const Instruction& next = *after->parent->instructions()[frontier_.top()];
      frontier_.pop();
      for (const Instruction* operand : next.operands) Reach(*operand);
      for (const Instruction* earlier : next.control_predecessors) Reach(*earlier);
    }
    return reached_by_[before->index] != nullptr;
  }

 private:
  void Reach(const Instruction& op) {
    if (std::exchange(reached_by_[op.index], origin_)) return;
    reached_.push_back(op.index);
    frontier_.push(op.index);
  }

  bool scheduled_;
  const Instruction* origin_ = nullptr;
  std::vector<const Instruction*> reached_by_;
  std::vector<int> reached_;
  std::priority_queue<int> frontier_;
};

class Walker {
 public:
  Walker(const Module& module, const MemoryMap& memory, const CheckOptions& options)
      : module_(module),
        memory_(memory),
        options_(options),
        effects_(module),
        budget_(kLeastBudget + kWalksPerInstruction * module.instruction_count()) {}

  std::optional<Hazard> Run() {
    std::vector<Position> preset;
    Names arguments;
    for (Instruction* parameter : module_.entry()->parameters()) {
      for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf)
        arguments.push_back(NewName(preset.emplace_back(parameter, leaf)));
    }
    for (const Computation* computation : ComputationsRunInMemory(module_)) {
      for (Instruction* op : computation->instructions()) {
        for (int leaf = 0; op->Is(Opcode::kConstant) && leaf < op->shape.leaf_count(); ++leaf) {
          constants_[op].push_back(NewName(preset.emplace_back(op, leaf)));
        }
      }
    }
    RequireApart(preset);
    Frame entry = Walk(*module_.entry(), arguments, /*live=*/true);
    Finish(entry, entry.results);
    return hazard_;
  }

 private:
  struct Write {
    Instruction* by;
    Position of;
    ByteRange range;
  };

  // One run of one computation.
  struct Frame {
    const Computation* computation;
    // Smaller names come from outside.
    Name first_own;
    Names results;
    std::vector<Write> writes;
    // A null reader reads at the end.
    std::map<Name, InstructionList> readers;
  };

  Name NewName(Position position) {
    if (memory_[position].empty()) return kNoBytes;
    definitions_.push_back(position);
    return static_cast<Name>(definitions_.size()) - 1;
  }
  Name next_name() const { return static_cast<Name>(definitions_.size()); }

  void Report(Hazard hazard) {
    if (!hazard_ && checking_) hazard_ = std::move(hazard);
  }

  // Values that come into being at the same moment.
  void RequireApart(std::vector<Position> positions) {
    std::erase_if(positions, [&](const Position& each) { return memory_[each].empty(); });
    const auto key = [&](const Position& each) {
      return std::pair(memory_[each].block, memory_[each].begin);
    };
    absl::c_stable_sort(positions,
                        [&](const Position& a, const Position& b) { return key(a) < key(b); });
    for (size_t i = 1; i < positions.size(); ++i) {
      if (!memory_[positions[i - 1]].Overlaps(memory_[positions[i]])) continue;
      Report({absl::StrCat(positions[i - 1].ToString(), " and ", positions[i].ToString(),
                           " both need ", memory_[positions[i]].ToString())});
    }
  }

  static void NoteRead(Frame& frame, Name name, Instruction* reader) {
    if (name == kNoBytes) return;
    InstructionList& readers = frame.readers[name];
    if (readers.empty() || readers.back() != reader) readers.push_back(reader);
  }

  // Gives the leaves from `names.size()` on new names, as values that `op` writes.
  void Define(Frame& frame, Instruction& op, Names& names,
              absl::FunctionRef<Name(int leaf)> known) {
    std::vector<Position> defined;
    for (int leaf = static_cast<int>(names.size()); leaf < op.shape.leaf_count(); ++leaf) {
      names.push_back(known(leaf));
      if (names.back() != kNoBytes || memory_[{&op, leaf}].empty()) continue;
      names.back() = NewName(defined.emplace_back(&op, leaf));
      frame.writes.push_back({&op, defined.back(), memory_[defined.back()]});
    }
    if (checking_ && defined.size() > 1) RequireApart(defined);
  }

  // Looks for a write that can come between a definition and a read, now that all are known.
  void Finish(Frame& frame, const Names& read_at_end) {
    for (const Name name : read_at_end) NoteRead(frame, name, nullptr);
    if (!checking_ || hazard_) return;
    Precedence precedes(*frame.computation, module_.is_scheduled);
    absl::flat_hash_map<int, std::vector<const Write*>> by_block;
    for (const Write& write : frame.writes) by_block[write.range.block].push_back(&write);
    for (const auto& [name, readers] : frame.readers) {
      const Position value = definitions_[name];
      const ByteRange range = memory_[value];
      Instruction* definition = name >= frame.first_own ? value.instruction : nullptr;
      const std::vector<const Write*>& writes = by_block[range.block];
      auto write = writes.begin();
      if (module_.is_scheduled && definition)
        write = absl::c_partition_point(
            writes, [&](const Write* each) { return each->by->index < definition->index; });
      for (; write != writes.end(); ++write) {
        Instruction* writer = (*write)->by;
        if (module_.is_scheduled && readers.back() && readers.back()->index < writer->index) break;
        if (!(*write)->range.Overlaps(range) || writer == definition ||
            (definition && precedes(writer, definition)))
          continue;
        for (const Instruction* reader : readers) {
          if (reader && (reader == writer || precedes(reader, writer))) continue;
          return Report(
              {absl::StrCat((*write)->of.ToString(), " may overwrite ", value.ToString(), " in ",
                            range.ToString(), " before ",
                            reader ? reader->name : "the end of " + frame.computation->name(),
                            " reads it"),
               definition, writer, (*write)->of.instruction});
        }
      }
    }
  }

  // Makes what happens inside a callee part of the instruction that calls it.
  static void Summarize(const Frame& inner, Name first_inner, Instruction& op, Frame& outer) {
    for (const Write& write : inner.writes) outer.writes.push_back({&op, write.of, write.range});
    for (const auto& [name, readers] : inner.readers) {
      if (name < first_inner) NoteRead(outer, name, &op);
    }
  }

  // The slots whose values the body returns as it got them.
  std::vector<bool> PassedThrough(Instruction& loop, const Names& initial) {
    const bool was_checking = std::exchange(checking_, false);
    std::vector<bool> passed(initial.size());
    for (bool found = true; found;) {
      Names state = initial;
      for (int leaf = 0; leaf < std::ssize(state); ++leaf) {
        if (!passed[leaf]) state[leaf] = NewName({&loop, leaf});
      }
      const Names next = Walk(*loop.body(), state, /*live=*/false).results;
      found = false;
      for (size_t leaf = 0; leaf < state.size(); ++leaf) {
        if (!passed[leaf] && next[leaf] == state[leaf]) found = passed[leaf] = true;
      }
    }
    checking_ = was_checking;
    return passed;
  }

  std::vector<bool> AlwaysPassedThrough(Instruction& loop) {
    if (const auto known = always_passed_.find(&loop); known != always_passed_.end())
      return known->second;
    Names anything;
    for (int leaf = 0; leaf < loop.shape.leaf_count(); ++leaf)
      anything.push_back(NewName({&loop, leaf}));
    const std::vector<bool> passed = PassedThrough(loop, anything);
    return always_passed_[&loop] = passed;
  }

  Names WalkLoop(Frame& frame, Instruction& loop, const Names& initial, bool live) {
    const std::vector<bool> passed =
        nests_.IsDeep(loop) ? AlwaysPassedThrough(loop) : PassedThrough(loop, initial);
    const Name first_inner = next_name();
    const size_t first_write = frame.writes.size();
    Names state;
    Define(frame, loop, state, [&](int leaf) { return passed[leaf] ? initial[leaf] : kNoBytes; });
    if (!checking_) return state;

    Frame test = Walk(*loop.condition(), state, live);
    Frame trip = Walk(*loop.body(), state, live);
    Names kept_by_test = test.results;
    Names kept_by_trip;
    for (size_t leaf = 0; leaf < state.size(); ++leaf) {
      if (passed[leaf]) continue;
      if (live) NoteRead(frame, initial[leaf], &loop);
      kept_by_test.push_back(state[leaf]);
      kept_by_trip.push_back(trip.results[leaf]);
    }
    Finish(test, live ? kept_by_test : Names{});
    Finish(trip, live ? kept_by_trip : Names{});
    for (const Frame* inner : {&test, &trip}) Summarize(*inner, first_inner, loop, frame);

    // What comes from outside is read again on the next trip, so no write in the loop may touch it.
    absl::flat_hash_map<int, std::vector<Name>> outside_by_block;
    for (const Frame* inner : {&test, &trip}) {
      for (const auto& [name, readers] : inner->readers) {
        if (name < first_inner) outside_by_block[memory_[definitions_[name]].block].push_back(name);
      }
    }
    for (const Write& write : absl::MakeConstSpan(frame.writes).subspan(first_write)) {
      for (const Name name : outside_by_block[write.range.block]) {
        if (!write.range.Overlaps(memory_[definitions_[name]])) continue;
        Report({absl::StrCat(write.of.ToString(), " overwrites ", definitions_[name].ToString(),
                             ", which ", loop.name, " reads on every trip")});
      }
    }
    return state;
  }

  Names WalkBranches(Frame& frame, Instruction& op, const std::vector<Names>& values, bool live) {
    if (live && op.Is(Opcode::kConditional)) NoteRead(frame, values[op.operand(0)->index][0], &op);
    const Name first_inner = next_name();
    std::vector<Frame> branches;
    for (int64_t i = 0; i < std::ssize(op.callees); ++i) {
      Names arguments;
      for (const Instruction* parameter : op.callees[i]->parameters()) {
        absl::c_copy(values[ArgumentFor(op, i, parameter->parameter_number)->index],
                     std::back_inserter(arguments));
      }
      branches.push_back(Walk(*op.callees[i], arguments, live));
    }
    Names results;
    std::vector<Names> kept(branches.size());
    absl::flat_hash_map<Names, int> first_leaf_with;
    Define(frame, op, results, [&](int leaf) {
      Names returned;
      for (const Frame& branch : branches) returned.push_back(branch.results[leaf]);
      if (returned[0] < first_inner && absl::c_count(returned, returned[0]) == std::ssize(returned))
        return returned[0];
      const int first = first_leaf_with.try_emplace(returned, leaf).first->second;
      for (size_t i = 0; i < branches.size() && live; ++i) kept[i].push_back(returned[i]);
      return first == leaf ? kNoBytes : results[first];
    });
    for (size_t i = 0; i < branches.size(); ++i) {
      Finish(branches[i], kept[i]);
      Summarize(branches[i], first_inner, op, frame);
    }
    return results;
  }

  Names WalkPlainOp(Frame& frame, Instruction& op, const std::vector<Names>& values, bool live) {
    Names names;
    for (const auto& [source, leaf] : ForwardedLeaves(op))
      names.push_back(values[source->index][leaf]);
    if ((std::ssize(names) == op.shape.leaf_count() && !effects_.In(op)) ||
        op.Is(Opcode::kAfterAll)) {
      names.resize(op.shape.leaf_count(), kNoBytes);
      return names;
    }
    for (const Instruction* operand : op.operands) {
      for (const Name name : values[operand->index]) NoteRead(frame, live ? name : kNoBytes, &op);
    }
    const size_t first_write = frame.writes.size();
    Define(frame, op, names, [](int) { return kNoBytes; });
    if (!checking_ || hazard_) return names;
    for (const Write& write : absl::MakeConstSpan(frame.writes).subspan(first_write)) {
      const std::optional<std::string>& owner = memory_.blocks()[write.range.block].read_only;
      if (owner)
        Report({absl::StrCat(write.of.ToString(), " is written over ", *owner,
                             ", which is read-only")});
    }
    const std::optional<PossibleConflict> conflict =
        live ? FindPossibleElementConflict(op, memory_, options_) : std::nullopt;
    if (conflict) Report({.what = conflict->what, .site = &op, .conflict = *conflict});
    return names;
  }

  Frame Walk(const Computation& computation, absl::Span<const Name> arguments, bool live) {
    Frame frame{&computation, next_name()};
    if ((budget_ -= computation.size()) < 0) {
      hazard_ = {"the loops nest too deeply for the budget of the analysis"};
      frame.results.resize(computation.root()->shape.leaf_count(), kNoBytes);
      return frame;
    }
    std::vector<Names> values(computation.size());
    for (const Instruction* parameter : computation.parameters()) {
      values[parameter->index].assign(arguments.begin(),
                                      arguments.begin() + parameter->shape.leaf_count());
      arguments.remove_prefix(parameter->shape.leaf_count());
    }
    const std::vector<bool> matters =
        live ? LiveInstructions(computation, effects_) : std::vector<bool>(computation.size());
    for (Instruction* op : computation.instructions()) {
      if (op->Is(Opcode::kParameter)) continue;
      values[op->index] =
          op->Is(Opcode::kConstant) ? constants_[op]
          : op->Is(Opcode::kWhile)
              ? WalkLoop(frame, *op, values[op->operand(0)->index], matters[op->index])
          : RunsCalleesInMemory(*op) ? WalkBranches(frame, *op, values, matters[op->index])
                                     : WalkPlainOp(frame, *op, values, matters[op->index]);
    }
    frame.results = values[computation.root()->index];
    return frame;
  }

  const Module& module_;
  const MemoryMap& memory_;
  const CheckOptions& options_;
  Effects effects_;
  int64_t budget_;
  // False while a walk only follows names.
  bool checking_ = true;
  // By name.
  std::vector<Position> definitions_;
  absl::flat_hash_map<const Instruction*, Names> constants_;
  LoopNests nests_;
  absl::flat_hash_map<const Instruction*, std::vector<bool>> always_passed_;
  std::optional<Hazard> hazard_;
};

}  // namespace

std::optional<Hazard> FindHazard(const Module& module, const MemoryMap& memory,
                                 const CheckOptions& options) {
  return Walker(module, memory, options).Run();
}

}  // namespace hlov
