// A reduce whose reducer may be reordered, or a dot with few results, with a team of threads for
// each element of the result.
//
// Each member of a team folds every nth input, and the team merges its members' results with warp
// shuffles and shared memory. Where that leaves the GPU idle, several teams share an element, and a
// second kernel folds what they found. The initial value is used once, at the very end, so it need
// not be an identity.
//
// For example, summing the rows of an f32[10,512] takes one kernel, with teams of 128 members and
// two teams to a block. Member m adds inputs m, m + 128, m + 256 and m + 384. Five shuffles leave
// the sum of each of the team's four warps in its first thread, which puts it in shared memory.
// After a barrier, member 0 adds those four and the initial value, and stores the result.

#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "hlov/core/codegen/conversions.h"
#include "hlov/core/codegen/folds.h"
#include "hlov/core/codegen/products.h"
#include "hlov/core/gpu/kernels.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/product_form.h"
#include "hlov/core/kernel/reducers.h"

namespace hlov::gpu {
namespace {

// About what a large GPU holds at once.
constexpr int64_t kThreadsToFill = 1 << 17;
// Shared memory has room for this many arrays of the widest type.
constexpr int kMaxArrays = 8;
// With fewer inputs of its own, a thread spends its time merging.
constexpr int64_t kMinInputsPerThread = 4;
// A second launch must save more than it costs, so each thread keeps this many times more.
constexpr int64_t kSecondLaunchFactor = 8;

int64_t PowerOfTwoUpTo(int64_t limit) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(limit, 1)));
}

// One kernel of a reduction.
struct Teamwork {
  using Load = std::function<IrElements(KernelWriter&, const Affine& output, const Affine& input)>;
  using Store = std::function<void(KernelWriter&, const Affine& output, const Affine& share,
                                   const IrElements& results)>;

  int64_t teams() const { return outputs * shares; }

  // The inputs of one output are adjacent in memory, so a team's members are adjacent threads.
  // Otherwise the outputs are, and a warp has one member each of adjacent teams. Either way a
  // warp's loads coalesce.
  bool along_rows = false;
  int64_t outputs = 0;
  // For each output.
  int64_t inputs = 0;
  // Teams for each output. Every member must have an input, so members * shares <= inputs.
  int64_t shares = 1;
  // Threads in a team. A power of two.
  int64_t members = 1;
  Load load;
  Store store;
};

// A dot sums in a wider type than its result may have.
std::vector<ElementType> PartialTypes(Instruction& op) {
  if (codegen::RootOf(op).Is(Opcode::kDot)) return {AccumulatorType(op.shape.type())};
  std::vector<ElementType> types;
  for (const Shape& leaf : op.shape.leaves()) types.push_back(leaf.type());
  return types;
}

class TeamWriter {
 public:
  TeamWriter(KernelWriter& kernel, Instruction& op, const Teamwork& work, Affine block)
      : kernel_(kernel),
        op_(op),
        work_(work),
        block_(std::move(block)),
        teams_per_block_(kBlockThreads / work.members),
        types_(PartialTypes(op)),
        partial_(kernel.builder(), types_) {}

  void Write() {
    const Role role = FindRole();
    FoldOwnInputs(role);
    const int64_t shuffled = work_.along_rows ? std::min<int64_t>(work_.members, kWarpSize) : 1;
    MergeByShuffles(shuffled);
    MergeThroughSharedMemory(role, shuffled);
    kernel_.IfZero(role.member, [&] {
      kernel_.IfBelow(role.team_in_grid, work_.teams(), [&](const Affine&) {
        work_.store(kernel_, role.output, role.share, partial_.Get());
      });
    });
  }

 private:
  // What the current thread works on.
  struct Role {
    Affine member;
    Affine team_in_block;
    // In the last block, it may be past the last team.
    Affine team_in_grid;
    Affine output;
    Affine share;
  };

  Role FindRole() {
    llvm::IRBuilderBase& b = kernel_.builder();
    codegen::IndexEmitter& indices = kernel_.indices();
    const bool along_rows = work_.along_rows;
    Role role;
    const QuotientAndRemainder thread = indices.DivideWithRemainder(
        kernel_.thread(), along_rows ? work_.members : teams_per_block_);
    role.member = along_rows ? thread.remainder : thread.quotient;
    role.team_in_block = along_rows ? thread.quotient : thread.remainder;
    role.team_in_grid = block_ * teams_per_block_ + role.team_in_block;

    // Teams past the end must still reach the shuffles and the barrier, so they repeat the last
    // one's work.
    const int64_t last_team = work_.teams() - 1;
    llvm::Value* clamped = b.CreateBinaryIntrinsic(
        llvm::Intrinsic::umin, indices.ValueOf(role.team_in_grid), b.getInt64(last_team));
    const QuotientAndRemainder team = indices.DivideWithRemainder(
        indices.FromValue(clamped, last_team), along_rows ? work_.shares : work_.outputs);
    role.output = along_rows ? team.quotient : team.remainder;
    role.share = along_rows ? team.remainder : team.quotient;
    return role;
  }

  void MergeIn(const IrElements& other) {
    const Instruction& root = codegen::RootOf(op_);
    codegen::KernelBody body = kernel_.NewBody(op_);
    if (root.Is(Opcode::kDot)) {
      partial_.Set(body.emitter().ops().AddEach(types_, partial_.Get(), other));
    } else {
      partial_.Set(MergePartialResults(body.emitter(), *root.callee(), partial_.Get(), other));
    }
  }

  void FoldOwnInputs(const Role& role) {
    const Affine first = role.share * work_.members + role.member;
    const int64_t stride = work_.members * work_.shares;
    partial_.Set(work_.load(kernel_, role.output, first));
    kernel_.nest().For(CeilDiv(work_.inputs, stride) - 1, [&](const Affine& round) {
      kernel_.IfBelow(first + (round + 1) * stride, work_.inputs, [&](const Affine& input) {
        MergeIn(work_.load(kernel_, role.output, input));
      });
    });
  }

  // Leaves the result of each group of adjacent threads in its first one.
  void MergeByShuffles(int64_t group_size) {
    for (int distance = static_cast<int>(group_size) / 2; distance > 0; distance /= 2) {
      IrElements other;
      for (size_t i = 0; i < partial_.size(); ++i) {
        other.push_back(kernel_.ShuffleDown(partial_[i].Get(), types_[i], distance));
      }
      MergeIn(other);
    }
  }

  // The first member of each group has the group's result, and member zero gets the team's.
  void MergeThroughSharedMemory(const Role& role, int64_t group_size) {
    const int64_t groups = work_.members / group_size;
    if (groups == 1) {
      // The team's reads must still come before its write, which may be in place.
      kernel_.Barrier();
      return;
    }
    std::vector<IrArray> shared;
    for (const ElementType type : types_) {
      shared.push_back(kernel_.NewSharedArray(Shape::Array(type, {groups, teams_per_block_})));
    }
    const QuotientAndRemainder group =
        kernel_.indices().DivideWithRemainder(role.member, group_size);
    kernel_.IfZero(group.remainder, [&] {
      for (size_t i = 0; i < shared.size(); ++i) {
        kernel_.Store(shared[i], {group.quotient, role.team_in_block}, partial_[i].Get());
      }
    });
    kernel_.Barrier();
    kernel_.IfZero(role.member, [&] {
      kernel_.nest().For(groups - 1, [&](const Affine& round) {
        IrElements other;
        for (const IrArray& array : shared) {
          other.push_back(kernel_.Load(array, {round + 1, role.team_in_block}));
        }
        MergeIn(other);
      });
    });
  }

  KernelWriter& kernel_;
  Instruction& op_;
  const Teamwork& work_;
  const Affine block_;
  const int64_t teams_per_block_;
  const std::vector<ElementType> types_;
  // What this thread has folded so far.
  const codegen::Accumulators partial_;
};

Step EmitTeams(ProgramWriter& program, Instruction& op, const Teamwork& work) {
  // Even a few teams get a whole block, so that it can be merged with other kernels.
  const int64_t teams_per_block = kBlockThreads / work.members;
  const int64_t blocks = CeilDiv(work.teams(), teams_per_block);
  return program.AddKernel(op.name, blocks, kBlockThreads, [&](KernelWriter& kernel) {
    TeamWriter(kernel, op, work, kernel.block()).Write();
  });
}

// Outputs are numbered in the order of the result's layout.
Coordinates ResultCoordinates(KernelWriter& kernel, const Instruction& op, const Affine& output) {
  const Shape& result = op.shape.leaf(0);
  return kernel.indices().Delinearize(output, result.dimensions(), result.minor_to_major());
}

// The inputs of one output are numbered in the order of the operand's layout.
IrElements EmitInputs(KernelWriter& kernel, Instruction& op, const Affine& output,
                      const Affine& input) {
  const Instruction& reduce = codegen::RootOf(op);
  const Shape& operand = reduce.operand_shape(0);
  const IntList kept = OtherDimensions(operand.rank(), reduce[attr::kDimensions]);
  IntList reduced = codegen::NonUnitDimensions(operand, reduce[attr::kDimensions]);
  absl::c_reverse(reduced);

  codegen::KernelBody body = kernel.NewBody(op);
  GuardedIndex index{.coordinates =
                         kernel.indices().Delinearize(input, operand.dimensions(), reduced)};
  codegen::SetCoordinates(index.coordinates, kept, ResultCoordinates(kernel, op, output));
  IrElements elements;
  for (int i = 0; i < VariadicCount(reduce); ++i) {
    elements.push_back(body.emitter().EmitOperand(reduce, i, index));
  }
  return elements;
}

void StoreWithInitialValues(KernelWriter& kernel, Instruction& op, const Affine& output,
                            const IrElements& folded) {
  const Instruction& reduce = codegen::RootOf(op);
  const int count = VariadicCount(reduce);
  codegen::KernelBody body = kernel.NewBody(op);
  IrElements initial;
  for (int i = 0; i < count; ++i) {
    initial.push_back(body.emitter().EmitOperand(reduce, count + i, codegen::kScalarIndex));
  }
  const IrElements results =
      body.emitter().EmitCall(*reduce.callee(), codegen::Concatenated(initial, folded));
  const Coordinates at = ResultCoordinates(kernel, op, output);
  for (int i = 0; i < count; ++i) kernel.Store(body.results()[i], at, results[i]);
}

// The one kernel that reads the operands and writes the results, so far with teams of one.
Teamwork WholeReduction(Instruction& op) {
  const Instruction& reduce = codegen::RootOf(op);
  const Shape& operand = reduce.operand_shape(0);
  const IntList& reduced = reduce[attr::kDimensions];
  const std::optional<int64_t> minor = codegen::MinorDimension(operand);
  Teamwork work{.along_rows = !minor || Contains(reduced, *minor),
                .outputs = op.shape.leaf(0).element_count(),
                .inputs = Product(Pick(operand.dimensions(), reduced))};
  work.load = [&op](KernelWriter& kernel, const Affine& output, const Affine& input) {
    return EmitInputs(kernel, op, output, input);
  };
  work.store = [&op](KernelWriter& kernel, const Affine& output, const Affine& /*share*/,
                     const IrElements& folded) {
    StoreWithInitialValues(kernel, op, output, folded);
  };
  return work;
}

// A `min_parallel_work` below the tuned minimums lowers them, so that small arrays get teams too.
void ChooseTeams(Teamwork& work, int64_t min_parallel_work) {
  const int64_t per_thread = std::clamp<int64_t>(min_parallel_work, 1, kMinInputsPerThread);
  const int64_t second_launch = std::clamp<int64_t>(min_parallel_work, 1, kSecondLaunchFactor);
  const int64_t useful_threads = work.inputs / per_thread;
  // Across rows, a block needs a warp's worth of teams.
  const int64_t max_members = work.along_rows ? kBlockThreads : kBlockThreads / kWarpSize;
  work.members = PowerOfTwoUpTo(std::min(useful_threads, max_members));
  const int64_t useful_shares = useful_threads / work.members / second_launch;
  const int64_t shares_to_fill = kThreadsToFill / (work.outputs * work.members);
  work.shares = PowerOfTwoUpTo(std::min(useful_shares, shares_to_fill));
}

// Makes `first` leave its teams' results in scratch memory, and gives the kernel that folds those.
Teamwork SplitInTwo(ProgramWriter& program, Instruction& op, Teamwork& first) {
  struct ScratchArray {
    Region region;
    Shape shape;
  };
  std::vector<ScratchArray> scratch;
  for (const ElementType type : PartialTypes(op)) {
    const Shape shape = Shape::Array(type, {first.outputs, first.shares});
    scratch.push_back({.region = program.AllocateScratch(shape.byte_size()), .shape = shape});
  }
  Teamwork second{.along_rows = true,
                  .outputs = first.outputs,
                  .inputs = first.shares,
                  .members = std::min<int64_t>(first.shares, kBlockThreads),
                  .store = first.store};
  first.store = [scratch](KernelWriter& kernel, const Affine& output, const Affine& share,
                          const IrElements& folded) {
    for (size_t i = 0; i < folded.size(); ++i) {
      const IrArray array = kernel.GlobalArray(scratch[i].region, scratch[i].shape);
      kernel.Store(array, {output, share}, folded[i]);
    }
  };
  second.load = [scratch](KernelWriter& kernel, const Affine& output, const Affine& share) {
    IrElements elements;
    for (const auto& [region, shape] : scratch) {
      elements.push_back(kernel.Load(kernel.GlobalArray(region, shape), {output, share}));
    }
    return elements;
  };
  return second;
}

// The terms are numbered as they lie in the larger operand, whose loads matter most.
Teamwork WholeDot(Instruction& op) {
  const Instruction& dot = codegen::RootOf(op);
  const int larger =
      dot.operand_shape(0).element_count() < dot.operand_shape(1).element_count() ? 1 : 0;
  const Shape& operand = dot.operand_shape(larger);
  const IntList& contracting =
      dot[larger == 0 ? attr::kLhsContractingDims : attr::kRhsContractingDims];
  IntList minor_to_major;
  for (const int64_t d : operand.minor_to_major()) {
    if (Contains(contracting, d)) minor_to_major.push_back(PositionOf(contracting, d));
  }
  const std::optional<int64_t> minor = codegen::MinorDimension(operand);
  const IntList sizes = codegen::ProductTermSizes(dot);
  const ElementType type = AccumulatorType(op.shape.type());
  Teamwork work{.along_rows = !minor || Contains(contracting, *minor),
                .outputs = op.shape.element_count(),
                .inputs = Product(sizes)};
  work.load = [&op, &dot, sizes, minor_to_major, type](KernelWriter& kernel, const Affine& output,
                                                       const Affine& input) -> IrElements {
    codegen::KernelBody body = kernel.NewBody(op);
    const Coordinates result = ResultCoordinates(kernel, op, output);
    const Coordinates term = kernel.indices().Delinearize(input, sizes, minor_to_major);
    const IrElement lhs = EmitTileFactor(body.emitter(), dot, /*operand=*/0, result, term);
    const IrElement rhs = EmitTileFactor(body.emitter(), dot, /*operand=*/1, result, term);
    return {body.emitter().ops().Arithmetic(Opcode::kMultiply, type, lhs, rhs)};
  };
  work.store = [&op, type](KernelWriter& kernel, const Affine& output, const Affine& /*share*/,
                           const IrElements& sum) {
    kernel.Store(kernel.GlobalArray({&op, 0}), ResultCoordinates(kernel, op, output),
                 Convert(kernel.builder(), sum.front(), type, op.shape.type()));
  };
  return work;
}

bool SuitsTeams(const ProgramWriter& program, Instruction& op) {
  const Instruction& reduce = codegen::RootOf(op);
  if (!reduce.Is(Opcode::kReduce) || reduce.operand_shape(0).element_count() == 0) return false;
  return VariadicCount(reduce) <= kMaxArrays && codegen::MayReorder(reduce, program.emit_options());
}

// None if a thread for each result does as well.
std::optional<Steps> EmitInTeams(ProgramWriter& program, Instruction& op, Teamwork work) {
  ChooseTeams(work, program.options().min_parallel_work);
  if (work.members == 1) return std::nullopt;
  if (work.shares == 1) return Steps{EmitTeams(program, op, work)};
  const Teamwork second = SplitInTwo(program, op, work);
  return Steps{EmitTeams(program, op, work), EmitTeams(program, op, second)};
}

}  // namespace

std::optional<Steps> EmitThinDot(ProgramWriter& program, Instruction& op) {
  // More results have threads enough.
  constexpr int64_t kMaxResults = 1 << 14;
  // Up to here, one thread is done before a team has merged.
  constexpr int64_t kShortSum = 128;
  const Instruction& dot = codegen::RootOf(op);
  if (!dot.Is(Opcode::kDot) || IsPred(dot.shape.type())) return std::nullopt;
  if (program.options().strict_float && IsInexact(dot.shape.type())) return std::nullopt;
  const Teamwork work = WholeDot(op);
  if (work.outputs == 0 || work.outputs > kMaxResults) return std::nullopt;
  if (work.inputs <= std::min(kShortSum, program.options().min_parallel_work)) return std::nullopt;
  return EmitInTeams(program, op, work);
}

std::optional<Steps> EmitReduction(ProgramWriter& program, Instruction& op) {
  if (!SuitsTeams(program, op)) return std::nullopt;
  return EmitInTeams(program, op, WholeReduction(op));
}

bool EmitTileOfReduction(ProgramWriter& program, KernelWriter& kernel, Instruction& op,
                         int64_t tiles) {
  if (!SuitsTeams(program, op)) return false;
  const Teamwork whole = WholeReduction(op);
  Teamwork tile = whole;
  tile.outputs = whole.outputs / tiles;
  const int64_t wanted_teams = PowerOfTwoUpTo(std::min<int64_t>(tile.outputs, kBlockThreads));
  tile.members = std::min(kBlockThreads / wanted_teams, PowerOfTwoUpTo(tile.inputs));
  if (!tile.along_rows || tile.members == 1) return false;
  const Affine first = kernel.block() * tile.outputs;
  tile.load = [&](KernelWriter&, const Affine& output, const Affine& input) {
    return whole.load(kernel, first + output, input);
  };
  tile.store = [&](KernelWriter&, const Affine& output, const Affine& share,
                   const IrElements& folded) {
    whole.store(kernel, first + output, share, folded);
  };
  kernel.nest().For(CeilDiv(tile.outputs, kBlockThreads / tile.members), [&](const Affine& round) {
    TeamWriter(kernel, op, tile, round).Write();
    // The next round uses the same shared memory.
    kernel.Barrier();
  });
  return true;
}

}  // namespace hlov::gpu
