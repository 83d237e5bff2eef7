#include "hlov/fuzz/generate/rewrite_pairs.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "hlov/core/base/status.h"

namespace hlov {
namespace {

// Every pair may call these.
constexpr std::pair<absl::string_view, absl::string_view> kCallees[] = {
    {"=sum", "sum { a = $T[] parameter(0) b = $T[] parameter(1) ROOT r = add(a, b) }\n"},
    {"=max", "max { a = $T[] parameter(0) b = $T[] parameter(1) ROOT r = maximum(a, b) }\n"},
    {"=last", "last { a = $T[] parameter(0) b = $T[] parameter(1) ROOT r = copy(b) }\n"},
    {"=less",
     "less { a = $T[] parameter(0) b = $T[] parameter(1) ROOT r = compare(a, b), direction=LT }\n"},
};

// A mutation replaces a word by another of its row.
const std::vector<std::vector<absl::string_view>> kAlternatives = {
    {"add", "subtract", "multiply", "maximum", "minimum", "divide"},
    {"negate", "abs", "copy"},
    {"exponential", "log", "sqrt", "rsqrt", "tanh", "logistic"},
    {"LT", "LE", "GT", "GE", "NE", "EQ"},
    {"and", "or"},
    {"true", "false"},
    {"x", "y"},
    {"i", "j"},
    {"a", "b"},
};

int64_t Evaluate(absl::string_view sum, IntSpan sizes) {
  int64_t total = 0;
  for (const absl::string_view term :
       absl::StrSplit(absl::StrReplaceAll(sum, {{"-", "+-1*"}}), '+', absl::SkipEmpty())) {
    int64_t product = 1;
    for (const absl::string_view factor : absl::StrSplit(term, '*')) {
      int64_t value = 0;
      if (!absl::SimpleAtoi(factor, &value)) value = sizes[factor[0] - 'A'];
      product *= value;
    }
    total += product;
  }
  return total;
}

std::string LowestOf(ElementType type) {
  if (IsFloat(type)) return "-inf";
  return IsSigned(type) ? absl::StrCat(static_cast<int64_t>(~uint64_t{0} << (BitWidth(type) - 1)))
                        : "0";
}

std::string FillIn(const RewritePair& pair, absl::string_view side, ElementType type,
                   IntSpan sizes) {
  // A side may have computations of its own, ahead of a line of dashes.
  const std::vector<absl::string_view> parts = absl::StrSplit(side, "---");
  std::string text =
      absl::StrCat(parts.size() > 1 ? parts.front() : "", pair.common, parts.back(), "\n}");
  for (const auto& [use, callee] : kCallees) {
    if (absl::StrContains(text, use)) text.insert(0, std::string(callee));
  }
  text = absl::StrReplaceAll(text, {{"$T", Name(type)},
                                    {"$LOW", LowestOf(type)},
                                    {"$A", "$[A]"},
                                    {"$B", "$[B]"},
                                    {"$C", "$[C]"}});
  while (absl::StrContains(text, "$[")) {
    const size_t start = text.find("$[");
    const size_t end = text.find(']', start);
    text.replace(start, end + 1 - start,
                 absl::StrCat(Evaluate(text.substr(start + 2, end - start - 2), sizes)));
  }
  return text;
}

// A run of letters, or of digits.
struct Word {
  size_t start;
  size_t size;
};

// Leaves out shapes, where a change seldom gives a valid module.
std::vector<Word> WordsOf(absl::string_view text) {
  std::vector<Word> words;
  size_t start = 0;
  while (start < text.size()) {
    size_t end = start + 1;
    const auto is_same_kind =
        absl::ascii_isdigit(text[start]) ? absl::ascii_isdigit : absl::ascii_isalpha;
    if (absl::ascii_isalnum(text[start])) {
      while (end < text.size() && is_same_kind(text[end])) ++end;
      const bool is_type = end < text.size() && text[end] == '[';
      if (is_type) {
        end = text.find(']', end);
      } else {
        words.push_back({.start = start, .size = end - start});
      }
    }
    start = end;
  }
  return words;
}

// Empty if the word has no alternative.
std::string Alternative(absl::string_view word, Random& random) {
  int64_t number = 0;
  if (absl::SimpleAtoi(word, &number))
    return absl::StrCat(number == 0 || random.OneIn(2) ? number + 1 : number - 1);
  for (const std::vector<absl::string_view>& row : kAlternatives) {
    if (absl::c_linear_search(row, word)) return std::string(random.Choose(row));
  }
  return "";
}

}  // namespace

bool IsStatedFor(const RewritePair& pair, ElementType type) {
  if (pair.holds == PairHolds::kForIntegers) return IsInteger(type);
  return IsFloat(type) ||
         (pair.holds != PairHolds::kForFloats && pair.holds != PairHolds::kForReals);
}

bool NeedsReals(const RewritePair& pair, ElementType type) {
  return IsFloat(type) && (pair.holds == PairHolds::kInRings || pair.holds == PairHolds::kForReals);
}

PairText Instantiate(const RewritePair& pair, ElementType type, IntSpan sizes) {
  return {.before = FillIn(pair, pair.before, type, sizes),
          .after = FillIn(pair, pair.after, type, sizes)};
}

std::string InstantiateFragment(absl::string_view fragment, ElementType type, IntSpan sizes) {
  return FillIn({}, fragment, type, sizes);
}

std::string MutateText(std::string& text, Random& random) {
  const std::vector<Word> words = WordsOf(text);
  while (true) {
    const int64_t chosen = random.Below(std::ssize(words) - 1);
    const Word& word = words[chosen];
    const Word& next = words[chosen + 1];
    const std::string old = text.substr(word.start, word.size);
    const bool is_in_list = text[word.start + word.size] == ',' && absl::ascii_isdigit(old[0]) &&
                            absl::ascii_isdigit(text[next.start]);
    if (is_in_list && random.OneIn(2)) {
      const std::string following = text.substr(next.start, next.size);
      text.replace(next.start, next.size, old);
      text.replace(word.start, word.size, following);
      return absl::StrCat(old, " and ", following, " swapped at byte ", word.start);
    }
    const std::string replacement = Alternative(old, random);
    if (replacement.empty() || replacement == old) continue;
    text.replace(word.start, word.size, replacement);
    return absl::StrCat(replacement, " for ", old, " at byte ", word.start);
  }
}

}  // namespace hlov
