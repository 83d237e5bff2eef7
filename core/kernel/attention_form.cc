#include "hlov/core/kernel/attention_form.h"

#include <map>

#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/kernel_forms.h"
#include "hlov/core/kernel/reducers.h"

namespace hlov::codegen {
namespace {

constexpr int64_t kNoLabel = AttentionForm::kNoLabel;
// This bounds the search, and the kernel.
constexpr size_t kMaxVisits = 200;

// A kernel keeps these in f32.
bool FitsF32(const Instruction* op) {
  return IsFloat(op->shape.type()) && BitWidth(op->shape.type()) <= 32;
}

bool IsProductInF32(const Instruction& op) {
  return op.Is(Opcode::kDot) && FitsF32(&op) && absl::c_all_of(op.operands, FitsF32);
}

// Sorted, and without kNoLabel.
IntList SetOf(IntList labels) {
  labels.erase(std::remove(labels.begin(), labels.end(), kNoLabel), labels.end());
  absl::c_sort(labels);
  return labels;
}

// For a view that only adds, drops or reorders dimensions.
std::optional<IntList> LabelsThroughView(const Instruction& op, const IntList& labels) {
  const Shape& operand = op.operand_shape(0);
  const bool is_bitcast = op.Is(Opcode::kBitcast);
  const auto in_order = [&](const Shape& shape) {
    return NonUnitDimensions(is_bitcast ? shape : shape.WithRowMajorLayouts(),
                             Sequence(shape.rank()));
  };
  const IntList from = in_order(operand);
  const IntList to = in_order(op.shape);
  if (operand.type() != op.shape.type() ||
      Pick(operand.dimensions(), from) != Pick(op.shape.dimensions(), to))
    return std::nullopt;
  IntList found(operand.rank(), kNoLabel);
  for (size_t i = 0; i < from.size(); ++i) found[from[i]] = labels[to[i]];
  return found;
}

// Walks back from the weights, and labels what it meets.
class Matcher {
 public:
  explicit Matcher(AttentionForm& form) : form_(form), shape_(form.weights()->shape) {
    for (int64_t d = 0; d < shape_.rank(); ++d)
      all_labels_.push_back(shape_.dimension(d) > 1 ? d : kNoLabel);
  }

  bool Match(const Users& users) {
    if (!Visit(*form_.weights(), all_labels_) || has_failed_ || form_.reductions.empty())
      return false;
    if (form_.labels.contains(form_.result->operand(1 - form_.weights_operand))) return false;
    const auto is_inside = [&](const Instruction* user) {
      return user == form_.result || form_.labels.contains(user);
    };
    for (const auto& [index, op] : candidates_) {
      if (!form_.labels.contains(op)) continue;
      if (op == op->parent->root() || !absl::c_all_of(users[op], is_inside)) return false;
    }
    // The walk may have passed through an op that stays outside.
    absl::flat_hash_set<const Instruction*> needed = {form_.weights()};
    form_.members = {form_.result};
    for (const auto& [index, op] : candidates_) {
      if (!needed.contains(op)) continue;
      form_.members.push_back(op);
      needed.insert(op->operands.begin(), op->operands.end());
    }
    absl::c_reverse(form_.members);
    return true;
  }

 private:
  IntList Named(IntSpan dimensions) const { return SetOf(Pick(all_labels_, dimensions)); }

  bool TakeAsScores(Instruction& dot, const IntList& labels) {
    if (!IsProductInF32(dot) || dot.operand_shape(0).element_count() == 0) return false;
    const DotDimensions d(dot);
    const auto part = [&](size_t first, size_t count) {
      return SetOf(IntList(labels.begin() + first, labels.begin() + first + count));
    };
    const IntList free[] = {part(d.lhs.batch.size(), d.lhs.free.size()),
                            part(d.lhs.batch.size() + d.lhs.free.size(), d.rhs.free.size())};
    const int queries = free[0] == IntList{form_.key} ? 1 : 0;
    if (free[1 - queries] != IntList{form_.key} || free[queries] != Named(form_.rows)) return false;
    if (part(0, d.lhs.batch.size()) != Named(form_.batch) || form_.scores) return false;
    form_.scores = &dot;
    form_.queries_operand = queries;
    return true;
  }

  std::optional<IntList> LabelsOfReduced(const Instruction& reduce, const IntList& labels) const {
    const Shape& operand = reduce.operand_shape(0);
    const IntList& reduced = reduce[attr::kDimensions];
    const IntList folded = NonUnitDimensions(operand, reduced);
    if (folded.size() != 1 || operand.dimension(folded[0]) != shape_.dimension(form_.key))
      return std::nullopt;
    if (!FitsF32(&reduce) || !MayReorder(reduce, EmitOptions()) ||
        SetOf(labels) != Named(Concat(form_.batch, form_.rows)))
      return std::nullopt;
    IntList found(operand.rank(), kNoLabel);
    const IntList kept = OtherDimensions(operand.rank(), reduced);
    for (size_t i = 0; i < kept.size(); ++i) found[kept[i]] = labels[i];
    found[folded[0]] = form_.key;
    return found;
  }

  // None if the walk ends at this op.
  std::optional<IntList> LabelsOfOperand(const Instruction& op, int operand,
                                         const IntList& labels) const {
    if (!op.operand_shape(operand).is_array() || op.operand_shape(operand).element_count() == 0)
      return std::nullopt;
    if (op.Is(Opcode::kReduce)) return operand == 0 ? LabelsOfReduced(op, labels) : IntList();
    if (op.Is(Opcode::kReshape) || op.Is(Opcode::kBitcast)) return LabelsThroughView(op, labels);
    if (op.Is(Opcode::kTranspose)) return Pick(labels, InversePermutation(op[attr::kDimensions]));
    if (op.Is(Opcode::kBroadcast)) {
      const IntList& sources = op[attr::kDimensions];
      if (Pick(op.shape.dimensions(), sources) != op.operand_shape(0).dimensions())
        return std::nullopt;
      return Pick(labels, sources);
    }
    if (!IsElementwise(op.opcode) && !op.Is(Opcode::kCopy)) return std::nullopt;
    return op.operand_shape(operand).rank() == 0 ? IntList() : labels;
  }

  // Labels `op` and what it is computed from, and is true if it comes from the scores. In the
  // header's example, `e` has the labels (batch, row, key). Its broadcast hands (batch, row) to
  // `top`, whose reduce puts the key back, and so reaches `scores` with all three again.
  bool Visit(Instruction& op, const IntList& labels) {
    const auto [earlier, is_new] = visited_.try_emplace({op.index, labels}, false);
    if (!is_new) return earlier->second;
    has_failed_ |= visited_.size() > kMaxVisits;
    if (has_failed_ || !op.shape.is_array() || !HasPlainShapes(op)) return false;
    if (op.Is(Opcode::kConstant) && op.shape.is_scalar() && op.has_value())
      candidates_[op.index] = &op;

    bool is_from_scores = TakeAsScores(op, labels);
    bool is_followed = !op.operands.empty() || op.Is(Opcode::kIota);
    for (int i = 0; i < op.operand_count() && &op != form_.scores; ++i) {
      const std::optional<IntList> of_operand = LabelsOfOperand(op, i, labels);
      is_followed &= of_operand.has_value();
      if (!is_followed) break;
      is_from_scores |= Visit(*op.operand(i), *of_operand);
    }
    const IntList own = SetOf(labels);
    const bool is_matrix = Contains(own, form_.key) && own.size() > 1;
    if (is_followed && (is_from_scores || is_matrix)) candidates_[op.index] = &op;
    if (!is_from_scores) return false;
    // An array that is read in two ways would be needed at two keys at once.
    has_failed_ |= !is_followed || !form_.labels.emplace(&op, labels).second;
    if (op.Is(Opcode::kReduce)) form_.reductions.push_back(&op);
    earlier->second = true;
    return true;
  }

  AttentionForm& form_;
  const Shape& shape_;
  IntList all_labels_;
  // By index.
  std::map<std::pair<int, IntList>, bool> visited_;
  // For the members, the last first.
  std::map<int, Instruction*, std::greater<>> candidates_;
  bool has_failed_ = false;
};

}  // namespace

std::optional<AttentionForm> AttentionForm::Of(Instruction& result, const Users& users) {
  if (!IsProductInF32(result) || !HasPlainShapes(result) || result.shape.element_count() == 0)
    return std::nullopt;
  const DotDimensions dot(result);
  for (const int operand : {0, 1}) {
    const DotDimensions::Side& own = operand == 0 ? dot.lhs : dot.rhs;
    const DotDimensions::Side& other = operand == 0 ? dot.rhs : dot.lhs;
    if (own.contracting.size() != 1 ||
        result.operand_shape(operand).dimension(own.contracting[0]) <= 1)
      continue;
    if (Product(Pick(result.operand_shape(1 - operand).dimensions(), other.free)) >
        kMaxValueColumns)
      continue;
    AttentionForm form{.result = &result,
                       .weights_operand = operand,
                       .batch = own.batch,
                       .rows = own.free,
                       .key = own.contracting[0]};
    if (Matcher(form).Match(users)) return form;
  }
  return std::nullopt;
}

}  // namespace hlov::codegen
