// A team of threads for each element of the result. Each member folds every nth input, and the team
// puts its sums together with warp shuffles and shared memory. Where that leaves the GPU idle,
// several teams share an element, and a second kernel folds what they found.

#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "hlov/core/gpu/kernels.h"

namespace hlov::gpu {
namespace {

// About what a large GPU holds at once.
constexpr int64_t kThreadsToFill = 1 << 17;

int64_t PowerOfTwoUpTo(int64_t limit) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(limit, 1)));
}

struct Stage {
  // The members of a team are neighbours, so that a warp reads along the inputs of one element.
  // Otherwise a warp is one member each of neighbouring teams.
  bool along_rows;
  int64_t outputs;
  int64_t inputs;
  // Teams for each output. Every member must have an input, so members * shares is at most
  // `inputs`.
  int64_t shares = 1;
  int64_t members = 1;
  std::function<IrElements(KernelWriter&, const Affine& output, const Affine& input)> load;
  std::function<void(KernelWriter&, const Affine& output, const Affine& share,
                     const IrElements& sums)>
      store;
};

class StageWriter {
 public:
  StageWriter(KernelWriter& kernel, Instruction& op, const Stage& stage, int64_t teams_per_block)
      : kernel_(kernel),
        nest_(kernel.nest()),
        op_(op),
        stage_(stage),
        teams_per_block_(teams_per_block) {
    for (const Shape& leaf : op.shape.leaves())
      sums_.emplace_back(nest_, types_.emplace_back(leaf.type()), 1);
  }

  void Write() {
    llvm::IRBuilderBase& b = kernel_.builder();
    auto [team, member] =
        kernel_.Split(kernel_.thread(), stage_.along_rows ? stage_.members : teams_per_block_);
    if (!stage_.along_rows) std::swap(team, member);
    // Teams past the end must still reach the shuffles and the barrier, so they repeat the last
    // one's work.
    const int64_t teams = stage_.outputs * stage_.shares;
    const Affine number = kernel_.block() * teams_per_block_ + team;
    const Affine clamped =
        nest_.Opaque(b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, nest_.ValueOf(number),
                                             b.getInt64(teams - 1)),
                     teams - 1, 0);
    auto [output, share] =
        kernel_.Split(clamped, stage_.along_rows ? stage_.shares : stage_.outputs);
    if (!stage_.along_rows) std::swap(output, share);

    FoldInputs(output, share * stage_.members + member);
    const int64_t by_shuffles =
        stage_.along_rows ? std::min<int64_t>(stage_.members, kWarpSize) : 1;
    for (int distance = static_cast<int>(by_shuffles) / 2; distance > 0; distance /= 2) {
      IrElements others;
      for (size_t i = 0; i < sums_.size(); ++i)
        others.push_back(kernel_.ShuffleDown(sums_[i].Get(), types_[i], distance));
      Add(others);
    }
    FoldParts(team, member, by_shuffles);
    kernel_.IfBelow(member, 1, [&](const Affine&) {
      kernel_.IfBelow(number, teams,
                      [&](const Affine&) { stage_.store(kernel_, output, share, Sums()); });
    });
  }

 private:
  IrElements Sums() const {
    IrElements elements;
    for (const codegen::ElementVariable& sum : sums_) elements.push_back(sum.Get());
    return elements;
  }
  void Set(const IrElements& elements) const {
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i].Set(elements[i]);
  }
  void Add(const IrElements& next) {
    Set(kernel_.Body(op_).emitter().Merge(*codegen::RootOf(op_).callee(), Sums(), next));
  }

  // Starts from the first input, so that the initial value is used once even if it is no identity.
  void FoldInputs(const Affine& output, const Affine& first) {
    Set(stage_.load(kernel_, output, first));
    const int64_t stride = stage_.members * stage_.shares;
    nest_.ForEach({CeilDiv(stage_.inputs, stride) - 1}, {{0}}, {0}, [&](const Coordinates& round) {
      kernel_.IfBelow(first + (round[0] + 1) * stride, stage_.inputs,
                      [&](const Affine& input) { Add(stage_.load(kernel_, output, input)); });
    });
  }

  // Every `apart`th member has a part of the sum, and member zero gets the whole. Even with one
  // part, the barrier puts the team's reads before its write, which may be in place.
  void FoldParts(const Affine& team, const Affine& member, int64_t apart) {
    const int64_t parts = stage_.members / apart;
    if (parts == 1) return kernel_.Barrier();
    std::vector<IrArray> shared;
    for (const ElementType type : types_)
      shared.push_back(kernel_.Shared(Shape::Array(type, {parts, teams_per_block_})));
    const std::pair<Affine, Affine> place = kernel_.Split(member, apart);
    kernel_.IfBelow(place.second, 1, [&](const Affine&) {
      for (size_t i = 0; i < shared.size(); ++i)
        Store(nest_, shared[i], {{place.first, team}}, sums_[i].Get());
    });
    kernel_.Barrier();
    kernel_.IfBelow(member, 1, [&](const Affine&) {
      nest_.ForEach({parts - 1}, {{0}}, {0}, [&](const Coordinates& part) {
        IrElements next;
        for (const IrArray& array : shared)
          next.push_back(Load(nest_, array, {{part[0] + 1, team}}));
        Add(next);
      });
    });
  }

  KernelWriter& kernel_;
  codegen::LoopNest& nest_;
  Instruction& op_;
  const Stage& stage_;
  int64_t teams_per_block_;
  std::vector<ElementType> types_;
  std::vector<codegen::ElementVariable> sums_;
};

Step EmitStage(ProgramWriter& program, Instruction& op, const Stage& stage) {
  const int64_t teams = stage.outputs * stage.shares;
  // Shuffles need whole warps.
  const int64_t fewest = stage.along_rows ? CeilDiv(kWarpSize, stage.members) : 1;
  const int64_t per_block =
      std::min(kBlockThreads / stage.members, CeilDiv(teams, fewest) * fewest);
  return program.AddKernel(
      op, CeilDiv(teams, per_block), static_cast<int>(per_block * stage.members),
      [&](KernelWriter& kernel) { StageWriter(kernel, op, stage, per_block).Write(); });
}

// The one stage that reads the operands and writes the results.
Stage WholeReduction(Instruction& op) {
  Instruction& reduce = codegen::RootOf(op);
  const Shape input = reduce.operand_shape(0);
  const Shape result = op.shape.leaf(0);
  const IntList kept = OtherDimensions(input.rank(), reduce[attr::kDimensions]);
  IntList reduced = codegen::LongDimensions(input, reduce[attr::kDimensions]);
  absl::c_reverse(reduced);
  Stage stage{.along_rows = !Contains(kept, codegen::MinorDimension(input).value_or(-1)),
              .outputs = result.element_count(),
              .inputs = Product(Pick(input.dimensions(), reduced))};
  stage.load = [=, &op, &reduce](KernelWriter& kernel, const Affine& output, const Affine& number) {
    codegen::KernelBody body = kernel.Body(op);
    Coordinates at = kernel.nest().Delinearize(number, input.dimensions(), reduced);
    const Coordinates position =
        kernel.nest().Delinearize(output, result.dimensions(), result.minor_to_major());
    for (size_t i = 0; i < kept.size(); ++i) at[kept[i]] = position[i];
    IrElements elements;
    for (int i = 0; i < VariadicCount(reduce); ++i)
      elements.push_back(body.emitter().Emit({reduce.operand(i), 0}, {at}));
    return elements;
  };
  stage.store = [=, &op, &reduce](KernelWriter& kernel, const Affine& output, const Affine&,
                                  IrElements sums) {
    codegen::KernelBody body = kernel.Body(op);
    const int count = VariadicCount(reduce);
    for (int i = 0; i < count; ++i)
      sums.insert(sums.begin() + i, body.emitter().Emit({reduce.operand(count + i), 0}, {}));
    const IrElements totals = body.emitter().Apply(*reduce.callee(), sums);
    const Coordinates position =
        kernel.nest().Delinearize(output, result.dimensions(), result.minor_to_major());
    for (int i = 0; i < count; ++i) Store(kernel.nest(), body.results()[i], {position}, totals[i]);
  };
  return stage;
}

// Makes `first` leave its teams' sums in scratch memory, and gives the stage that folds those.
Stage SplitInTwo(ProgramWriter& program, const Instruction& op, Stage& first) {
  std::vector<std::pair<Region, Shape>> partial;
  for (const Shape& leaf : op.shape.leaves()) {
    const Shape shape = Shape::Array(leaf.type(), {first.outputs, first.shares});
    partial.emplace_back(program.Scratch(shape.byte_size()), shape);
  }
  Stage second{.along_rows = true,
               .outputs = first.outputs,
               .inputs = first.shares,
               .members = std::min<int64_t>(first.shares, kBlockThreads),
               .store = first.store};
  first.store = [partial](KernelWriter& kernel, const Affine& output, const Affine& share,
                          const IrElements& sums) {
    for (size_t i = 0; i < sums.size(); ++i)
      Store(kernel.nest(), kernel.Array(partial[i].first, partial[i].second), {{output, share}},
            sums[i]);
  };
  second.load = [partial](KernelWriter& kernel, const Affine& output, const Affine& share) {
    IrElements elements;
    for (const auto& [region, shape] : partial)
      elements.push_back(Load(kernel.nest(), kernel.Array(region, shape), {{output, share}}));
    return elements;
  };
  return second;
}

}  // namespace

std::optional<Steps> EmitReduction(ProgramWriter& program, Instruction& op) {
  // Shared memory has room for this many arrays of the widest type.
  constexpr int kMaxArrays = 8;
  const Instruction& reduce = codegen::RootOf(op);
  if (!reduce.Is(Opcode::kReduce) || reduce.operand_shape(0).element_count() == 0 ||
      VariadicCount(reduce) > kMaxArrays || !codegen::MayReorder(reduce, program.emit_options()))
    return std::nullopt;
  Stage stage = WholeReduction(op);
  // A thread should have a few inputs of its own, and a second launch must save more than it costs.
  const int64_t threshold = program.options().min_parallel_work;
  const int64_t useful = stage.inputs / std::clamp<int64_t>(threshold, 1, 4);
  stage.members = PowerOfTwoUpTo(
      std::min<int64_t>(useful, stage.along_rows ? kBlockThreads : kBlockThreads / kWarpSize));
  if (stage.members == 1) return std::nullopt;
  stage.shares =
      PowerOfTwoUpTo(std::min(useful / stage.members / std::clamp<int64_t>(threshold, 1, 8),
                              kThreadsToFill / (stage.outputs * stage.members)));
  if (stage.shares == 1) return Steps{EmitStage(program, op, stage)};
  const Stage second = SplitInTwo(program, op, stage);
  return Steps{EmitStage(program, op, stage), EmitStage(program, op, second)};
}

}  // namespace hlov::gpu
