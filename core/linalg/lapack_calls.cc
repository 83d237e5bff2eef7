// Checks a call's arrays against its routine's signature, and runs that for each matrix.
#include "hlov/core/linalg/lapack_calls.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <climits>
#include <cstring>

#include "hlov/core/linalg/lapack_problem.h"

namespace hlov {
namespace {

using lapack::Problem;
using lapack::Routine;

constexpr absl::string_view kTargetPrefix = "lapack_";
constexpr absl::string_view kTargetSuffix = "_ffi";

const Routine* FindRoutine(absl::string_view target) {
  if (!absl::ConsumePrefix(&target, kTargetPrefix) ||
      !absl::ConsumeSuffix(&target, kTargetSuffix) || target.empty())
    return nullptr;
  for (const Routine& routine : lapack::Routines()) {
    if (routine.name == target.substr(1) && absl::StrContains(routine.prefixes, target[0]))
      return &routine;
  }
  return nullptr;
}

// Reads text such as `{mode = 86 : ui8, left = true}`.
absl::Status ReadOptions(absl::string_view config, Problem& problem) {
  for (const absl::string_view entry :
       absl::StrSplit(config, absl::ByAnyChar("{},\""), absl::SkipWhitespace())) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(entry, absl::ByAnyChar(" =:"), absl::SkipEmpty());
    if (words.size() < 2) return Invalid("hlov cannot read the option ", entry);
    int value = words[1] == "true" ? 1 : 0;
    if (words[1] != "true" && words[1] != "false" && !absl::SimpleAtoi(words[1], &value))
      return Invalid("hlov cannot read the option ", entry);
    problem.options[std::string(words[0])] = value;
  }
  return absl::OkStatus();
}

ElementType TypeOfLetter(char letter, ElementType type) {
  if (letter == 'I') return ElementType::kS32;
  if (letter == 'R') return ComponentType(type);
  if (letter == 'C')
    return ComponentType(type) == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128;
  return type;
}

// The batch is in row-major order, and each matrix in column-major order.
bool HasLapackLayout(const Shape& shape, int64_t own_rank) {
  IntList layout = Shape::RowMajor(shape.rank());
  if (own_rank == 2) std::swap(layout[0], layout[1]);
  return SameElementOrder(shape, shape.WithLayout(layout));
}

// Notes the sizes that the arrays give to their letters. The first array decides `batch`.
absl::Status BindSizes(absl::string_view signature, absl::Span<const BufferView> arrays,
                       std::optional<IntList>& batch, Problem& problem) {
  const std::vector<absl::string_view> forms = absl::StrSplit(signature, ' ');
  if (forms.size() != arrays.size())
    return Invalid("it has ", arrays.size(), " operands or results where LAPACK has ",
                   forms.size());
  for (size_t i = 0; i < forms.size(); ++i) {
    const Shape& shape = arrays[i].shape;
    const auto misfit = [&] { return Invalid("LAPACK cannot take ", shape.ToString(), " here"); };
    absl::string_view letters = forms[i].substr(1);
    if (absl::ascii_isdigit(forms[i].back())) letters.remove_suffix(1);
    const int64_t batch_rank = shape.rank() - std::ssize(letters);
    if (batch_rank < 0 || shape.type() != TypeOfLetter(forms[i][0], problem.type)) return misfit();
    const IntList leading(shape.dimensions().begin(), shape.dimensions().begin() + batch_rank);
    if (!batch) batch = leading;
    if (leading != *batch || !HasLapackLayout(shape, std::ssize(letters))) return misfit();
    for (int64_t d = 0; d < std::ssize(letters); ++d) {
      const int64_t size = shape.dimension(batch_rank + d);
      if (size > INT_MAX || problem.sizes.try_emplace(letters[d], size).first->second != size)
        return misfit();
    }
  }
  return absl::OkStatus();
}

absl::Status CheckDerivedSizes(const Problem& p) {
  const bool k_fits = !p.sizes.contains('k') || p.size('k') == std::min(p.size('m'), p.size('n'));
  const bool e_fits = !p.sizes.contains('e') || p.size('e') == std::max(p.size('n') - 1, 0);
  return k_fits && e_fits ? absl::OkStatus() : Invalid("its results do not fit its matrix");
}

void InitializeResults(const Routine& routine, absl::Span<const BufferView> operands,
                       absl::Span<const BufferView> results) {
  const std::vector<absl::string_view> forms = absl::StrSplit(routine.results, ' ');
  for (size_t i = 0; i < forms.size(); ++i) {
    const int64_t bytes = results[i].shape.byte_size();
    if (bytes == 0) continue;
    if (!absl::ascii_isdigit(forms[i].back())) {
      std::memset(results[i].data, 0, bytes);
      continue;
    }
    const std::byte* source = operands[forms[i].back() - '0'].data;
    if (source != results[i].data) std::memcpy(results[i].data, source, bytes);
  }
}

std::vector<std::byte*> AddressesOfProblem(absl::Span<const BufferView> arrays, int64_t number,
                                           int64_t count) {
  std::vector<std::byte*> addresses;
  for (const BufferView& array : arrays)
    addresses.push_back(array.data + array.shape.byte_size() / count * number);
  return addresses;
}

}  // namespace

bool IsLapackCall(absl::string_view target) { return FindRoutine(target) != nullptr; }

absl::Status RunLapackCall(absl::string_view target, absl::string_view config,
                           absl::Span<const BufferView> operands,
                           absl::Span<const BufferView> results) {
  const Routine& routine = *FindRoutine(target);
  Problem problem{
      .type = lapack::kPrefixTypes[lapack::kPrefixes.find(target[kTargetPrefix.size()])],
      .name = std::string(routine.name)};
  std::optional<IntList> batch;
  HLOV_RETURN_IF_ERROR(ReadOptions(config, problem));
  HLOV_RETURN_IF_ERROR(BindSizes(routine.operands, operands, batch, problem));
  HLOV_RETURN_IF_ERROR(BindSizes(routine.results, results, batch, problem));
  HLOV_RETURN_IF_ERROR(CheckDerivedSizes(problem));
  InitializeResults(routine, operands, results);
  const int64_t count = Product(batch.value());
  for (int64_t number = 0; number < count; ++number) {
    problem.operands = AddressesOfProblem(operands, number, count);
    problem.results = AddressesOfProblem(results, number, count);
    HLOV_RETURN_IF_ERROR(routine.run(problem));
  }
  return absl::OkStatus();
}

}  // namespace hlov
