#include "hlov/core/gpu/merging/merge_launches.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/gpu/merging/kernel_parts.h"
#include "hlov/core/gpu/merging/steps_in_kernel.h"

namespace hlov::gpu {
namespace {

using llvm::Value;
using StepSpan = absl::Span<const Step>;

// One block does this much in about the time of a launch. These are estimates, not measurements.
constexpr int64_t kMaxBlocksInTurn = 8;
constexpr double kMaxWorkInTurn = 1 << 17;
// A larger kernel fills the GPU alone, and would only suffer from its neighbours' registers.
constexpr int64_t kMaxBlocksSideBySide = 2048;
// These bound the time that one kernel takes to compile.
constexpr int64_t kMaxPartsInTurn = 256;
constexpr int64_t kMaxPartsSideBySide = 32;
// Each block gets the shared memory of all parts, and more would leave room for few blocks.
constexpr int64_t kMaxSharedBytesSideBySide = 16 << 10;
// The host can only interrupt between launches, so none is to take more than a few seconds. The
// unit is the time of a barrier, or of so much work by each thread.
constexpr double kMaxDuration = 1 << 21;
constexpr double kWorkInUnitOfTime = 256;
// Even a small GPU runs this many.
constexpr int64_t kBlocksAtOnce = 16;
constexpr int64_t kTripsOfWhileInLaunch = 1024;
// How many steps are reordered at a time, which keeps the search for conflicts linear.
constexpr size_t kWindow = 128;

// Where the steps of a loop take their turns.
enum class Extent : uint8_t { kBlock, kGrid };

// What some steps take, once they are one kernel.
struct Demands {
  void Add(const Demands& other) {
    is_possible &= other.is_possible;
    blocks = std::max(blocks, other.blocks);
    threads = std::max(threads, other.threads);
    shared_bytes += other.shared_bytes;
    parts += other.parts;
    duration += other.duration;
  }
  bool FitOneKernel() const {
    return is_possible && shared_bytes <= kMaxSharedBytes && parts <= kMaxPartsInTurn &&
           duration <= kMaxDuration;
  }

  bool is_possible = true;
  int64_t blocks = 1;
  int threads = 1;
  int64_t shared_bytes = 0;
  int64_t parts = 0;
  double duration = 0;
};

class LaunchMerger {
 public:
  LaunchMerger(ProgramWriter& writer, std::vector<Footprint> footprints,
               absl::Span<const double> work)
      : writer_(writer),
        footprints_(std::move(footprints)),
        // A low `min_parallel_work` keeps even small arrays in blocks of their own.
        max_blocks_in_turn_(
            std::clamp<int64_t>(writer.options().min_parallel_work, 1, kMaxBlocksInTurn)) {
    for (const Kernel& kernel : writer.program().kernels) {
      facts_.push_back({.work = work[facts_.size()],
                        .synchronizes = Synchronizes(*writer.code().getFunction(kernel.name))});
    }
    CountUses(writer.program().steps);
  }

  Steps MergeProgram(Steps steps) {
    steps = Merge(std::move(steps));
    if (grid_counter_)
      steps.insert(steps.begin(), {.kind = Step::Kind::kZero, .regions = {*grid_counter_}});
    return steps;
  }

 private:
  Steps Merge(Steps steps) {
    for (Step& step : steps) MergeInside(step);
    return MergeRunsInTurn(MergeIndependent(std::move(steps)));
  }

  struct KernelFacts {
    double work = 0;
    bool synchronizes = false;
    // The steps that launch it.
    int uses = 0;
  };

  const Kernel& KernelOf(const Step& launch) const {
    return writer_.program().kernels[launch.index];
  }

  void CountUses(StepSpan steps) {
    for (const Step& step : steps) {
      if (step.kind == Step::Kind::kLaunch) ++facts_[step.index].uses;
      for (const Steps& sequence : step.sequences) CountUses(sequence);
    }
  }

  Demands DemandsOfPart(const Step& launch) const {
    const Kernel& kernel = KernelOf(launch);
    const KernelFacts& facts = facts_[launch.index];
    const bool fits_block =
        facts.synchronizes ? kernel.threads == kBlockThreads : kernel.threads <= kBlockThreads;
    return {.is_possible = fits_block && facts.uses == 1,
            .blocks = kernel.blocks,
            .threads = kernel.threads,
            .shared_bytes = kernel.shared_bytes,
            .parts = 1,
            .duration = 1 + facts.work / kernel.threads / kWorkInUnitOfTime};
  }

  // ---- In turn.

  Demands DemandsOfLaunchInTurn(const Step& launch, Extent extent) const {
    Demands demands = DemandsOfPart(launch);
    const int64_t blocks = demands.blocks;
    if (extent == Extent::kBlock) {
      // One block does the work of all, one after another.
      const bool is_light = facts_[launch.index].work <= kMaxWorkInTurn;
      demands.is_possible &= blocks == 1 || (blocks <= max_blocks_in_turn_ && is_light);
      return demands;
    }
    // The grid's blocks share the work, and then meet at a barrier, which takes one unit of time.
    const auto blocks_at_once = static_cast<double>(std::min(blocks, kBlocksAtOnce));
    demands.is_possible &= blocks <= kMaxBlocksSideBySide;
    demands.duration = 1 + demands.duration / blocks_at_once;
    return demands;
  }

  // Library calls, effects and loops of unknown length need the host, so they take no turn.
  Demands DemandsInTurn(StepSpan steps, Extent extent) const {
    Demands total;
    for (const Step& step : steps) {
      Demands own;
      if (step.kind == Step::Kind::kLaunch) {
        own = DemandsOfLaunchInTurn(step, extent);
      } else if (step.kind == Step::Kind::kRepeat || step.kind == Step::Kind::kBranch) {
        for (const Steps& sequence : step.sequences) own.Add(DemandsInTurn(sequence, extent));
        const int64_t trips = step.kind == Step::Kind::kRepeat ? step.numbers[0] : 1;
        own.duration *= static_cast<double>(trips);
        // The host skips such a step at no cost.
        own.is_possible &= trips > 0 && own.parts > 0;
      } else {
        own.is_possible = false;
      }
      total.Add(own);
    }
    return total;
  }

  // Memory past all scratch memory, which a loop's own kernels may use.
  Region AllocateForGood(int64_t bytes) {
    Program& program = writer_.program();
    const Region region{.offset = program.arena_bytes, .size = bytes};
    program.arena_bytes += kArenaAlignment;
    return region;
  }

  Demands DemandsOfLoop(const Step& loop, Extent extent) const {
    if (loop.kind == Step::Kind::kRepeat) return DemandsInTurn({&loop, 1}, extent);
    Demands demands = DemandsInTurn(loop.sequences[0], extent);
    demands.Add(DemandsInTurn(loop.sequences[1], extent));
    demands.duration *= kTripsOfWhileInLaunch;
    return demands;
  }

  // A loop of unknown length goes back to the host now and then, with its last condition in a flag.
  void MergeLoop(Step& loop, Extent extent) {
    const Demands demands = DemandsOfLoop(loop, extent);
    const bool is_grid = extent == Extent::kGrid;
    if (is_grid && !grid_counter_) grid_counter_ = AllocateForGood(sizeof(uint32_t));
    const bool is_while = loop.kind == Step::Kind::kWhile;
    const Region flag = is_while ? AllocateForGood(1) : Region();
    const int64_t blocks = is_grid ? demands.blocks : 1;
    Step launch = AddKernel("loop", blocks, demands.threads, [&](KernelWriter& kernel) {
      StepsInKernel code(writer_, kernel, is_grid ? grid_counter_ : std::nullopt);
      if (is_while) {
        code.EmitTrips(loop, kTripsOfWhileInLaunch, flag);
      } else {
        code.Emit({&loop, 1});
      }
    });
    writer_.program().kernels.back().is_cooperative = is_grid;
    if (is_while) {
      loop.regions = {flag};
      loop.sequences = {Steps{launch}, Steps()};
    } else {
      loop = std::move(launch);
    }
  }

  void MergeIndependentInside(Step& step) {
    for (Steps& sequence : step.sequences) {
      for (Step& inner : sequence) MergeIndependentInside(inner);
      sequence = MergeIndependent(std::move(sequence));
    }
  }

  // A step that fits one block whole is left for MergeRunsInTurn.
  void MergeInside(Step& step) {
    if (step.kind == Step::Kind::kLibrary) return;
    if (DemandsInTurn({&step, 1}, Extent::kBlock).FitOneKernel()) return;
    const bool is_loop = step.kind == Step::Kind::kWhile || step.kind == Step::Kind::kRepeat;
    if (is_loop && DemandsOfLoop(step, Extent::kBlock).FitOneKernel()) {
      MergeLoop(step, Extent::kBlock);
    } else if (is_loop && DemandsOfLoop(step, Extent::kGrid).FitOneKernel()) {
      // Each launch fewer is a barrier fewer.
      MergeIndependentInside(step);
      MergeLoop(step, Extent::kGrid);
    } else {
      for (Steps& sequence : step.sequences) sequence = Merge(std::move(sequence));
    }
  }

  // Makes one kernel of each longest run of consecutive steps that fits one block.
  Steps MergeRunsInTurn(Steps steps) {
    Steps merged;
    size_t first = 0;
    while (first < steps.size()) {
      Demands run;
      size_t end = first;
      for (; end < steps.size(); ++end) {
        Demands longer = run;
        longer.Add(DemandsInTurn({&steps[end], 1}, Extent::kBlock));
        if (!longer.FitOneKernel()) break;
        run = longer;
      }
      const bool is_one_launch = end == first + 1 && steps[first].kind == Step::Kind::kLaunch;
      if (end == first || is_one_launch) {
        merged.push_back(std::move(steps[first]));
        ++first;
        continue;
      }
      const StepSpan parts = StepSpan(steps).subspan(first, end - first);
      merged.push_back(AddKernel("in_turn", /*blocks=*/1, run.threads, [&](KernelWriter& kernel) {
        StepsInKernel(writer_, kernel, /*grid_counter=*/std::nullopt).Emit(parts);
      }));
      first = end;
    }
    return merged;
  }

  // ---- Side by side.

  // None for a step that nothing may move across.
  std::optional<Footprint> FootprintOf(const Step& step) const {
    if (step.kind == Step::Kind::kLaunch) {
      if (step.index >= std::ssize(footprints_)) return std::nullopt;
      return footprints_[step.index];
    }
    if (step.kind != Step::Kind::kLibrary && step.kind != Step::Kind::kZero) return std::nullopt;
    const auto first_written = step.regions.begin() + step.numbers[0];
    Footprint footprint{.reads = {step.regions.begin(), step.regions.end()},
                        .writes = {first_written, step.regions.end()}};
    for (const Steps& without_library : step.sequences) {
      for (const Step& inner : without_library) {
        const std::optional<Footprint> own = FootprintOf(inner);
        if (!own) return std::nullopt;
        footprint.Add(*own);
      }
    }
    return footprint;
  }

  Step EmitSideBySide(StepSpan launches, int threads) {
    if (launches.size() == 1) return launches.front();
    int64_t blocks = 0;
    KernelFacts facts{.uses = 1};
    for (const Step& launch : launches) {
      blocks += KernelOf(launch).blocks;
      facts.work += facts_[launch.index].work;
      facts.synchronizes |= facts_[launch.index].synchronizes;
    }
    const Step step = AddKernel("side_by_side", blocks, threads, [&](KernelWriter& kernel) {
      llvm::IRBuilderBase& b = kernel.builder();
      Value* block = kernel.indices().ValueOf(kernel.block());
      int64_t first = 0;
      for (const Step& launch : launches) {
        const int64_t count = KernelOf(launch).blocks;
        // Before the part's first block, this wraps around.
        Value* own = b.CreateSub(block, b.getInt64(first));
        kernel.nest().If(b.CreateICmpULT(own, b.getInt64(count)), [&] {
          EmitAsPart(writer_, launch, kernel.indices().FromValue(own, count - 1), kernel);
        });
        first += count;
      }
    });
    // It may still take its turn in one block.
    facts_.back() = facts;
    return step;
  }

  // The steps of a level do not conflict with each other.
  void AppendLevel(Steps level, Steps& merged) {
    Steps group;
    Demands demands;
    for (Step& step : level) {
      if (step.kind != Step::Kind::kLaunch || !DemandsOfPart(step).is_possible ||
          KernelOf(step).blocks > kMaxBlocksSideBySide) {
        merged.push_back(std::move(step));
        continue;
      }
      Demands larger = demands;
      larger.Add(DemandsOfPart(step));
      const bool fits =
          larger.parts <= kMaxPartsSideBySide && larger.shared_bytes <= kMaxSharedBytesSideBySide;
      if (!fits && !group.empty()) {
        merged.push_back(EmitSideBySide(std::exchange(group, {}), demands.threads));
        larger = DemandsOfPart(step);
      }
      demands = larger;
      group.push_back(std::move(step));
    }
    if (!group.empty()) merged.push_back(EmitSideBySide(group, demands.threads));
  }

  // List scheduling: each step goes into the first level that is after all those with which it
  // conflicts, and the launches of a level then share a grid.
  //
  //   a = f(x)    level 0
  //   b = g(a)    level 1, since it reads what level 0 writes
  //   c = h(x)    level 0, so it moves ahead of b and is launched with a
  Steps MergeIndependent(Steps steps) {
    Steps merged;
    std::vector<Steps> levels;
    std::vector<Footprint> touched;
    size_t in_window = 0;
    const auto end_window = [&] {
      for (Steps& level : levels) AppendLevel(std::move(level), merged);
      levels.clear();
      touched.clear();
      in_window = 0;
    };
    for (Step& step : steps) {
      const std::optional<Footprint> footprint = FootprintOf(step);
      if (!footprint || in_window == kWindow) end_window();
      if (!footprint) {
        merged.push_back(std::move(step));
        continue;
      }
      size_t level = levels.size();
      while (level > 0 && !touched[level - 1].ConflictsWith(*footprint)) --level;
      levels.resize(std::max(levels.size(), level + 1));
      touched.resize(levels.size());
      levels[level].push_back(std::move(step));
      touched[level].Add(*footprint);
      ++in_window;
    }
    end_window();
    return merged;
  }

  // The new kernel has no uses on record, which keeps it from becoming a part of another.
  Step AddKernel(absl::string_view name, int64_t blocks, int threads,
                 absl::FunctionRef<void(KernelWriter&)> emit) {
    Step step = writer_.AddKernel(name, blocks, threads, emit);
    facts_.emplace_back();
    return step;
  }

  ProgramWriter& writer_;
  // By kernel. Only those that were there at first have footprints.
  const std::vector<Footprint> footprints_;
  std::vector<KernelFacts> facts_;
  const int64_t max_blocks_in_turn_;
  // For the barriers of all cooperative grids, if there are any.
  std::optional<Region> grid_counter_;
};

}  // namespace

absl::Status MergeLaunches(ProgramWriter& program, absl::Span<const double> work) {
  HLOV_ASSIGN_OR_RETURN(std::vector<Footprint> footprints,
                        FootprintsOf(program.program(), program.code()));
  LaunchMerger merger(program, std::move(footprints), work);
  program.program().steps = merger.MergeProgram(std::move(program.program().steps));
  RemoveUnusedKernels(program.program());
  return absl::OkStatus();
}

}  // namespace hlov::gpu
