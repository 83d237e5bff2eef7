#include "hlov/core/gpu/merge_launches.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/gpu/kernel_parts.h"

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
constexpr int64_t kTripsOfWhileInLaunch = 1024;
// How many steps are reordered at a time, which keeps the search for conflicts linear.
constexpr size_t kWindow = 128;

// What some steps take, once they are one kernel.
struct Demands {
  void Add(const Demands& other) {
    is_possible &= other.is_possible;
    threads = std::max(threads, other.threads);
    shared_bytes += other.shared_bytes;
    parts += other.parts;
    duration += other.duration;
  }
  bool FitOneBlock() const {
    return is_possible && shared_bytes <= kMaxSharedBytes && parts <= kMaxPartsInTurn &&
           duration <= kMaxDuration;
  }

  bool is_possible = true;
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

  Steps Merge(Steps steps) {
    for (Step& step : steps) MergeInside(step);
    return MergeRunsInTurn(MergeIndependent(std::move(steps)));
  }

 private:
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
            .threads = kernel.threads,
            .shared_bytes = kernel.shared_bytes,
            .parts = 1,
            .duration = 1 + facts.work / kernel.threads / kWorkInUnitOfTime};
  }

  // ---- In turn.

  Demands DemandsInTurn(StepSpan steps) const {
    Demands total;
    for (const Step& step : steps) {
      Demands own;
      if (step.kind == Step::Kind::kLaunch) {
        const int64_t blocks = KernelOf(step).blocks;
        const bool is_light = facts_[step.index].work <= kMaxWorkInTurn;
        own = DemandsOfPart(step);
        own.is_possible &= blocks == 1 || (blocks <= max_blocks_in_turn_ && is_light);
      } else if (step.kind == Step::Kind::kRepeat || step.kind == Step::Kind::kBranch) {
        for (const Steps& sequence : step.sequences) own.Add(DemandsInTurn(sequence));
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

  // Every thread reads it, before any may write over it.
  static Value* LoadSelector(KernelWriter& kernel, Region region) {
    llvm::IRBuilderBase& b = kernel.builder();
    const IrArray bytes = kernel.GlobalArray(region, Shape::Array(ElementType::kU8, {region.size}));
    Value* selector =
        b.CreateAlignedLoad(b.getIntNTy(8 * region.size), bytes.address, llvm::Align(region.size));
    kernel.Barrier();
    return selector;
  }

  void EmitBranch(const Step& branch, KernelWriter& kernel) {
    llvm::IRBuilderBase& b = kernel.builder();
    Value* selector = LoadSelector(kernel, branch.regions[0]);
    const bool is_pred = branch.regions[0].size == 1;
    // Unsigned, so that a negative index picks the last branch, as one past the end does.
    Value* chosen = is_pred ? b.CreateZExt(b.CreateIsNull(selector), b.getInt32Ty())
                            : b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, selector,
                                                      b.getInt32(branch.sequences.size() - 1));
    for (size_t i = 0; i < branch.sequences.size(); ++i) {
      kernel.nest().If(b.CreateICmpEQ(chosen, b.getInt32(i)),
                       [&] { EmitInTurn(branch.sequences[i], kernel); });
    }
  }

  void EmitInTurn(StepSpan steps, KernelWriter& kernel) {
    for (const Step& step : steps) {
      if (step.kind == Step::Kind::kRepeat) {
        kernel.nest().For(step.numbers[0],
                          [&](const Affine&) { EmitInTurn(step.sequences[0], kernel); });
      } else if (step.kind == Step::Kind::kBranch) {
        EmitBranch(step, kernel);
      } else {
        // Its blocks now share their shared memory.
        const bool waits_after_each = KernelOf(step).shared_bytes > 0;
        kernel.nest().For(KernelOf(step).blocks, [&](const Affine& block) {
          EmitAsPart(writer_, step, block, kernel);
          if (waits_after_each) kernel.Barrier();
        });
        if (!waits_after_each) kernel.Barrier();
      }
    }
  }

  // A loop of unknown length goes back to the host now and then, with its last condition in a flag.
  void MergeWhile(Step& loop, int threads) {
    Program& program = writer_.program();
    // It lies past all scratch memory, which the loop's own kernels may use.
    const Region flag{.offset = program.arena_bytes, .size = 1};
    program.arena_bytes += kArenaAlignment;
    const Step launch = AddKernel("while", /*blocks=*/1, threads, [&](KernelWriter& kernel) {
      llvm::IRBuilderBase& b = kernel.builder();
      llvm::Function* function = b.GetInsertBlock()->getParent();
      llvm::BasicBlock* done = llvm::BasicBlock::Create(b.getContext(), "", function);
      kernel.nest().For(kTripsOfWhileInLaunch, [&](const Affine&) {
        EmitInTurn(loop.sequences[0], kernel);
        Value* goes_on = LoadSelector(kernel, loop.regions[0]);
        Value* address = kernel.GlobalArray(flag, Shape::Array(ElementType::kU8, {1})).address;
        kernel.IfZero(kernel.thread(),
                      [&] { b.CreateAlignedStore(goes_on, address, llvm::Align(1)); });
        llvm::BasicBlock* body = llvm::BasicBlock::Create(b.getContext(), "", function);
        b.CreateCondBr(b.CreateIsNotNull(goes_on), body, done);
        b.SetInsertPoint(body);
        EmitInTurn(loop.sequences[1], kernel);
      });
      b.CreateBr(done);
      b.SetInsertPoint(done);
    });
    loop.regions = {flag};
    loop.sequences = {Steps{launch}, Steps()};
  }

  // A step that fits one block whole is left for MergeRunsInTurn.
  void MergeInside(Step& step) {
    if (step.kind == Step::Kind::kLibrary) return;
    if (DemandsInTurn({&step, 1}).FitOneBlock()) return;
    if (step.kind == Step::Kind::kWhile) {
      Demands demands = DemandsInTurn(step.sequences[0]);
      demands.Add(DemandsInTurn(step.sequences[1]));
      demands.duration *= kTripsOfWhileInLaunch;
      if (demands.FitOneBlock()) {
        MergeWhile(step, demands.threads);
        return;
      }
    }
    for (Steps& sequence : step.sequences) sequence = Merge(std::move(sequence));
  }

  Steps MergeRunsInTurn(Steps steps) {
    Steps merged;
    for (size_t first = 0; first < steps.size();) {
      Demands run;
      size_t end = first;
      for (; end < steps.size(); ++end) {
        Demands longer = run;
        longer.Add(DemandsInTurn({&steps[end], 1}));
        if (!longer.FitOneBlock()) break;
        run = longer;
      }
      const bool is_one_launch = end == first + 1 && steps[first].kind == Step::Kind::kLaunch;
      if (end == first || is_one_launch) {
        merged.push_back(std::move(steps[first++]));
        continue;
      }
      const StepSpan parts = StepSpan(steps).subspan(first, end - first);
      merged.push_back(AddKernel("in_turn", /*blocks=*/1, run.threads,
                                 [&](KernelWriter& kernel) { EmitInTurn(parts, kernel); }));
      first = end;
    }
    return merged;
  }

  // ---- Side by side.

  // None for a step that nothing may move across.
  std::optional<Footprint> FootprintOf(const Step& step) const {
    if (step.kind == Step::Kind::kLaunch) return footprints_[step.index];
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

  // Each step goes into the first level that is after all those with which it conflicts.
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
};

}  // namespace

absl::Status MergeLaunches(ProgramWriter& program, absl::Span<const double> work) {
  HLOV_ASSIGN_OR_RETURN(std::vector<Footprint> footprints,
                        FootprintsOf(program.program(), program.code()));
  LaunchMerger merger(program, std::move(footprints), work);
  program.program().steps = merger.Merge(std::move(program.program().steps));
  RemoveUnusedKernels(program.program());
  return absl::OkStatus();
}

}  // namespace hlov::gpu
