#include "hlov/core/gpu/libraries/library_calls.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/gpu/kernels/kernels.h"
#include "hlov/core/gpu/libraries/library_steps.h"
#include "hlov/core/kernel/product_form.h"

namespace hlov::gpu {
namespace {

// A smaller product takes the time of a launch either way, and so stays accurate.
constexpr double kMinWorkForTf32 = 1 << 21;
// A smaller matrix is factored by one block, in one launch.
constexpr int64_t kMinSizeForCusolver = 32;

double Elements(const Instruction& op) { return static_cast<double>(op.shape.element_count()); }

// The libraries refuse zero. All but cuBLASLt take sizes and strides as int.
bool HasSizesThatSuit(const Instruction& op) {
  const auto suits = [&](const Instruction* each) {
    const int64_t count = each->shape.element_count();
    return count > 0 && (op.Is(Opcode::kDot) || count <= std::numeric_limits<int>::max());
  };
  // The in-place rules let a result of one element lie on an operand, which no library allows.
  return op.shape.element_count() > 1 && suits(&op) && absl::c_all_of(op.operands, suits);
}

// Each matrix is a call of its own, where the expansion takes a trip for each row of all at once.
bool SuitsSolver(const Instruction& op) {
  const Shape& a = op.operand_shape(0);
  const int64_t size = a.dimensions().back();
  const int64_t matrices = a.element_count() / (size * size);
  if (op.Is(Opcode::kCholesky) && size < kMinSizeForCusolver) return false;
  return !IsNarrowFloat(a.type()) && matrices <= size;
}

}  // namespace

bool AllowsTf32(const Instruction& product) {
  if (product.operand_shape(0).type() != ElementType::kF32) return false;
  if (Elements(product) * TermsPerElement(product) < kMinWorkForTf32) return false;
  const std::string& algorithm = product[attr::kAlgorithm];
  if (!algorithm.empty() && algorithm != "unset") return false;
  const AttributeValue* precision = product.attributes.Find("operand_precision");
  return !precision ||
         !absl::StrContains(absl::AsciiStrToLower(AttributeText(*precision)), "highest");
}

bool UsesLibrary(const Instruction& op, const CodeOptions& options) {
  const bool is_solver = op.Is(Opcode::kCholesky) || op.Is(Opcode::kTriangularSolve);
  if (!codegen::IsProduct(op) && !is_solver && !op.Is(Opcode::kFft)) return false;
  if (options.strict_float || !HasSizesThatSuit(op)) return false;
  const auto is_large = [&](double work_for_each_element) {
    return Elements(op) * work_for_each_element >= static_cast<double>(options.min_library_work);
  };
  if (is_solver)
    return is_large(static_cast<double>(op.operand_shape(0).dimensions().back())) &&
           SuitsSolver(op);
  if (op.Is(Opcode::kFft)) {
    const int64_t points = Product(op[attr::kFftLength]);
    return points > 1 && is_large(StepsOfOwnFft(op[attr::kFftLength]));
  }
  if (!is_large(TermsPerElement(op))) return false;
  return op.Is(Opcode::kDot) ? SuitsCublasLt(op, options) : SuitsCudnn(op);
}

bool StaysWhole(const Instruction& op, const CodeOptions& options) {
  return UsesLibrary(op, options) || HasTopKKernels(op);
}

std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op,
                                                 const CodeOptions& options) {
  if (op.Is(Opcode::kSort)) return codegen::SortLayouts(op);
  if (!op.Is(Opcode::kFft) && !StaysWhole(op, options)) return std::nullopt;
  if (op.Is(Opcode::kDot)) return MatmulLayouts(op);
  if (op.Is(Opcode::kConvolution)) return CudnnLayouts(op);
  return codegen::RowMajorLayouts(op);
}

}  // namespace hlov::gpu
