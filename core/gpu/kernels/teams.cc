#include "hlov/core/gpu/kernels/teams.h"

#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "hlov/core/codegen/folds.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/product_form.h"
#include "hlov/core/kernel/reducers.h"

namespace hlov::gpu {
namespace {

// About what a large GPU holds at once.
constexpr int64_t kThreadsToFill = 1 << 17;
// With fewer inputs of its own, a thread spends its time merging.
constexpr int64_t kMinInputsPerThread = 4;
// A second launch must save more than it costs, so each thread keeps this many times more.
constexpr int64_t kSecondLaunchFactor = 8;

int64_t PowerOfTwoUpTo(int64_t limit) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(limit, 1)));
}

// A product sums in a wider type than its result may have.
std::vector<ElementType> PartialTypes(Instruction& op) {
  if (codegen::IsProduct(codegen::RootOf(op))) return {AccumulatorType(op.shape.type())};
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
    if (codegen::IsProduct(root)) {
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

}  // namespace

std::optional<Steps> EmitInTeams(ProgramWriter& program, Instruction& op, Teamwork work) {
  ChooseTeams(work, program.options().min_parallel_work);
  if (work.members == 1) return std::nullopt;
  if (work.shares == 1) return Steps{EmitTeams(program, op, work)};
  const Teamwork second = SplitInTwo(program, op, work);
  return Steps{EmitTeams(program, op, work), EmitTeams(program, op, second)};
}

bool EmitTileInTeams(KernelWriter& kernel, Instruction& op, const Teamwork& whole, int64_t tiles) {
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
