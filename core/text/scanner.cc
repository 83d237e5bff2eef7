#include "hlov/core/text/scanner.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <charconv>

#include "hlov/core/base/limits.h"

namespace hlov {
namespace {

bool InWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; }

}  // namespace

Scanner::Scanner(absl::string_view text, absl::string_view file)
    : text_(absl::StripPrefix(text, "\xEF\xBB\xBF")), file_(file) {}

std::pair<int, int> Scanner::LineAndColumn(size_t offset) {
  if (offset < counted_to_) {
    counted_to_ = line_start_ = 0;
    line_ = 1;
  }
  const absl::string_view before = text_.substr(0, offset);
  for (size_t end = before.find('\n', counted_to_); end != absl::string_view::npos;
       end = before.find('\n', end + 1)) {
    ++line_;
    line_start_ = end + 1;
  }
  counted_to_ = offset;
  return {line_, static_cast<int>(offset - line_start_) + 1};
}

void Scanner::FailAt(size_t offset, absl::string_view message) {
  if (!ok()) return;
  constexpr size_t kContext = 100;
  const auto [line, column] = LineAndColumn(offset);
  const size_t first = std::max(line_start_ + kContext, offset) - kContext;
  const size_t last =
      std::min({text_.find_first_of("\r\n", offset), offset + kContext, text_.size()});
  std::string excerpt(text_.substr(first, last - first));
  for (char& c : excerpt) c = absl::ascii_iscntrl(c) ? ' ' : c;
  status_ = Invalid(file_, ":", line, ":", column, ": ", message, "\n", excerpt, "\n",
                    std::string(offset - first, ' '), "^");
  position_ = token_end_ = text_.size();
}

void Scanner::Expected(absl::string_view what) {
  const size_t mark = Mark();
  absl::string_view found = Word();
  if (found.empty()) found = text_.substr(mark, 1);
  FailAt(mark, absl::StrCat("expected ", what, ", found ",
                            found.empty() ? "the end of the text"
                                          : "'" + absl::CHexEscape(found.substr(0, 40)) + "'"));
}

size_t Scanner::Mark() {
  while (position_ < text_.size()) {
    const absl::string_view rest = text_.substr(position_);
    if (absl::ascii_isspace(rest[0])) {
      ++position_;
    } else if (absl::StartsWith(rest, "//")) {
      position_ += std::min(rest.find('\n'), rest.size());
    } else if (absl::StartsWith(rest, "/*")) {
      const size_t end = rest.find("*/", 2);
      if (end == absl::string_view::npos) {
        FailAt(position_, "this comment never ends");
      } else {
        position_ += end + 2;
      }
    } else {
      break;
    }
  }
  return position_;
}

void Scanner::Rewind(size_t mark) {
  if (ok()) position_ = mark;
}

void Scanner::Advance(size_t count) { token_end_ = position_ += count; }

bool Scanner::Accept(absl::string_view token) {
  if (!absl::StartsWith(text_.substr(Mark()), token)) return false;
  Advance(token.size());
  return true;
}

void Scanner::Expect(absl::string_view token) {
  if (!Accept(token)) Expected(absl::StrCat("'", token, "'"));
}

bool Scanner::AcceptWord(absl::string_view word) {
  const size_t end = Mark() + word.size();
  return (end >= text_.size() || !InWord(text_[end])) && Accept(word);
}

absl::string_view Scanner::TakeWhile(absl::FunctionRef<bool(char)> belongs) {
  const size_t start = Mark();
  size_t end = start;
  while (end < text_.size() && belongs(text_[end])) ++end;
  Advance(end - start);
  return text_.substr(start, end - start);
}

absl::string_view Scanner::Word() {
  return TakeWhile([](char c) { return InWord(c); });
}

absl::string_view Scanner::Name(absl::string_view what) {
  Accept("%");
  const absl::string_view word = Word();
  if (word.empty()) Expected(what);
  return word;
}

int64_t Scanner::Integer() {
  const char* first = text_.data() + Mark();
  int64_t value = 0;
  const auto [last, error] = std::from_chars(first, text_.data() + text_.size(), value);
  // The bound keeps sums and differences of a few such numbers from overflowing.
  constexpr int64_t kBound = 16 * kMaxElements;
  if (error == std::errc::invalid_argument) {
    Expected("an integer");
  } else if (error != std::errc() || value > kBound || value < -kBound) {
    FailAt(position_, "this integer is too large");
  } else {
    Advance(last - first);
  }
  return ok() ? value : 0;
}

void Scanner::SkipString() {
  size_t end = position_ + 1;
  while (end < text_.size() && text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
  if (end >= text_.size()) return FailAt(position_, "this string never ends");
  Advance(end + 1 - position_);
}

absl::string_view Scanner::Balanced() {
  const size_t start = Mark();
  int64_t open = 0;
  while ((open > 0 ? Mark() : position_) < text_.size()) {
    const char c = text_[position_];
    const bool closes = c == '}' || c == ']' || c == ')';
    if (open == 0 && (closes || c == ',' || c == '/' || absl::ascii_isspace(c))) break;
    if (c == '"') {
      SkipString();
    } else {
      open += c == '{' || c == '[' || c == '(' ? 1 : closes ? -1 : 0;
      Advance(1);
    }
  }
  if (open > 0) FailAt(start, "a bracket in this value is never closed");
  if (position_ == start) Expected("a value");
  return ok() ? TextSince(start) : "";
}

void Scanner::List(absl::string_view open, absl::string_view close,
                   absl::FunctionRef<void()> item) {
  Expect(open);
  if (Accept(close)) return;
  do {
    item();
  } while (Accept(","));
  if (!Accept(close)) Expected(absl::StrCat("',' or '", close, "'"));
}

void Scanner::Nested(absl::FunctionRef<void()> inner) {
  if (depth_ == kMaxNesting) {
    return FailAt(Mark(), absl::StrCat("the text nests more than ", kMaxNesting, " deep"));
  }
  ++depth_;
  inner();
  --depth_;
}

}  // namespace hlov
