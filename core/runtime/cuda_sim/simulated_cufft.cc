// Dense transforms, with no scaling. The CPU's runtime does the arithmetic.

#include <mutex>

#include "hlov/core/runtime/cuda_sim/simulated_libraries.h"
#include "hlov/core/runtime/routines.h"

namespace hlov::gpu {
namespace simulated {
namespace {

struct Plan {
  Shape input, result;
  IntList lengths;
  Handle stream = nullptr;
  void* workspace = nullptr;
};

struct Plans {
  std::mutex mutex;
  std::map<int, Plan> by_number;
  int next_number = 1;
};

Plans& AllPlans() {
  static auto* plans = new Plans;
  return *plans;
}

Plan& PlanOf(int number) {
  const std::lock_guard lock(AllPlans().mutex);
  return AllPlans().by_number.at(number);
}

int CreatePlan(int* number) {
  const std::lock_guard lock(AllPlans().mutex);
  *number = AllPlans().next_number++;
  AllPlans().by_number.try_emplace(*number);
  return kSuccess;
}

int DestroyPlan(int number) {
  const std::lock_guard lock(AllPlans().mutex);
  return SuccessIf(AllPlans().by_number.erase(number) == 1);
}

int MakePlan(int number, int rank, FftSize* lengths, FftSize* input_embedding, FftSize, FftSize,
             int input_type, FftSize* result_embedding, FftSize, FftSize, int result_type,
             FftSize batches, size_t* workspace_bytes, int execution_type) {
  Plan& plan = PlanOf(number);
  plan.lengths.assign(lengths, lengths + rank);
  const bool has_real_side = input_type != result_type;
  const auto shape_of = [&](ElementType type) {
    IntList sizes = Concat({batches}, plan.lengths);
    if (has_real_side && IsComplex(type)) sizes.back() = sizes.back() / 2 + 1;
    return Shape::Array(type, sizes);
  };
  plan.input = shape_of(ElementTypeOf(input_type));
  plan.result = shape_of(ElementTypeOf(result_type));
  *workspace_bytes = kWorkspaceBytes;
  constexpr int kMaxRank = 3;
  return SuccessIf(rank >= 1 && rank <= kMaxRank && !input_embedding && !result_embedding &&
                   IsComplex(ElementTypeOf(execution_type)) && plan.input.element_count() > 0);
}

// What cuFFT makes of any other input for a real result is undefined.
bool IsHermitian(const Plan& plan, const Literal& spectrum) {
  const IntList& sizes = plan.input.dimensions();
  bool is_hermitian = true;
  ForEachIndex(sizes, [&](IntSpan index) {
    IntList negated = {index[0]};
    for (size_t d = 0; d < plan.lengths.size(); ++d)
      negated.push_back((plan.lengths[d] - index[1 + d]) % plan.lengths[d]);
    if (negated.back() >= sizes.back()) return;
    const std::complex<double> difference =
        spectrum.Complex(RowMajorOffset(index, sizes)) -
        std::conj(spectrum.Complex(RowMajorOffset(negated, sizes)));
    // A NaN passes.
    if (std::isfinite(std::abs(difference)) && difference != 0.0) is_hermitian = false;
  });
  return is_hermitian;
}

void Transform(const Plan& plan, const DeviceVector& input, const DeviceVector& result,
               bool inverse) {
  const bool has_real_result = !IsComplex(result.type);
  Literal operand = input.Read();
  const bool is_defined = !has_real_result || IsHermitian(plan, operand);
  Literal transformed = result.Read();
  void* const addresses[] = {operand.mutable_data(), transformed.mutable_data()};
  const FftSpec spec{
      .operand = plan.input, .result = plan.result, .lengths = plan.lengths, .inverse = inverse};
  HLOV_CHECK((*MakeRoutine(spec))(addresses, RunOptions()).ok());
  double factor = inverse ? static_cast<double>(Product(plan.lengths)) : 1;
  if (!is_defined) factor = std::numeric_limits<double>::quiet_NaN();
  for (int64_t i = 0; i < transformed.size(); ++i)
    SetNumber(transformed, i, transformed.Complex(i) * factor);
  result.Write(transformed);
  if (has_real_result) input.Write(Literal(operand.shape()));
}

int Execute(int number, void* input_data, void* result_data, int direction) {
  const Plan& plan = PlanOf(number);
  const DeviceVector input{
      .data = input_data, .type = plan.input.type(), .size = plan.input.element_count()};
  const DeviceVector result{
      .data = result_data, .type = plan.result.type(), .size = plan.result.element_count()};
  const bool is_complex = input.type == result.type;
  // In place, real rows would have to be padded.
  if (input.Overlaps(result) && !(is_complex && input_data == result_data)) return kBadParameter;
  const bool inverse = is_complex ? direction == kInverseTransform : IsComplex(input.type);
  return Enqueue(plan.stream, {input, result}, plan.workspace,
                 [=] { Transform(plan, input, result, inverse); });
}

Cufft MakeTable() {
  Cufft calls;
  calls.create.function = CreatePlan;
  calls.destroy.function = DestroyPlan;
  calls.set_own_allocation.function = [](int, int allocates) { return SuccessIf(allocates == 0); };
  calls.make_plan.function = MakePlan;
  calls.set_stream.function = [](int plan, Handle stream) {
    PlanOf(plan).stream = stream;
    return kSuccess;
  };
  calls.set_workspace.function = [](int plan, void* workspace) {
    PlanOf(plan).workspace = workspace;
    return kSuccess;
  };
  calls.transform.function = Execute;
  return calls;
}

}  // namespace
}  // namespace simulated

absl::StatusOr<const Cufft*> SimulatedCufft() {
  static const Cufft table = simulated::MakeTable();
  return &table;
}

}  // namespace hlov::gpu
