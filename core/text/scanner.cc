#include "hlov/core/text/scanner.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <charconv>

#include "hlov/core/base/limits.h"

namespace hlov {
namespace {

// How much an error message shows: of the line on each side of the place, and of the token.
constexpr size_t kMaxContextChars = 100;
constexpr size_t kMaxTokenChars = 40;

// Keeps sums and differences of a few integers from overflowing.
constexpr int64_t kMaxInteger = 16 * kMaxElements;

bool InWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; }
bool IsOpeningBracket(char c) { return c == '{' || c == '[' || c == '('; }
bool IsClosingBracket(char c) { return c == '}' || c == ']' || c == ')'; }

// Outside brackets and strings. A slash starts a comment.
bool EndsValue(char c) {
  return IsClosingBracket(c) || c == ',' || c == '/' || absl::ascii_isspace(c);
}

}  // namespace

Scanner::Scanner(absl::string_view text, absl::string_view file)
    : text_(absl::StripPrefix(text, kUtf8ByteOrderMark)), file_(file) {}

std::pair<int, int> Scanner::LineAndColumn(size_t offset) {
  if (offset < counted_to_) {
    counted_to_ = 0;
    line_start_ = 0;
    line_ = 1;
  }
  const absl::string_view before = text_.substr(0, offset);
  size_t newline = before.find('\n', counted_to_);
  while (newline != absl::string_view::npos) {
    ++line_;
    line_start_ = newline + 1;
    newline = before.find('\n', line_start_);
  }
  counted_to_ = offset;
  return {line_, static_cast<int>(offset - line_start_) + 1};
}

void Scanner::FailAt(size_t offset, absl::string_view message) {
  if (!ok()) return;
  const auto [line, column] = LineAndColumn(offset);
  const size_t line_end = std::min(text_.find_first_of("\r\n", offset), text_.size());
  const size_t chars_before = std::min(offset - line_start_, kMaxContextChars);
  const size_t chars_after = std::min(line_end - offset, kMaxContextChars);
  std::string excerpt(text_.substr(offset - chars_before, chars_before + chars_after));
  absl::c_replace_if(excerpt, absl::ascii_iscntrl, ' ');
  status_ = Invalid(file_, ":", line, ":", column, ": ", message, "\n", excerpt, "\n",
                    std::string(chars_before, ' '), "^");
  position_ = text_.size();
  token_end_ = text_.size();
}

void Scanner::Expected(absl::string_view what) {
  const size_t mark = Mark();
  absl::string_view token = Word();
  if (token.empty()) token = text_.substr(mark, 1);
  std::string found = "the end of the text";
  if (!token.empty()) {
    found = absl::StrCat("'", absl::CHexEscape(token.substr(0, kMaxTokenChars)), "'");
  }
  FailAt(mark, absl::StrCat("expected ", what, ", found ", found));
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

void Scanner::Advance(size_t count) {
  position_ += count;
  token_end_ = position_;
}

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
  if (end < text_.size() && InWord(text_[end])) return false;
  return Accept(word);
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
  if (error == std::errc::invalid_argument) {
    Expected("an integer");
  } else if (error != std::errc() || value > kMaxInteger || value < -kMaxInteger) {
    FailAt(position_, "this integer is too large");
  } else {
    Advance(last - first);
  }
  return ok() ? value : 0;
}

void Scanner::SkipString() {
  size_t end = position_ + 1;
  while (end < text_.size() && text_[end] != '"') {
    const bool escapes_next = text_[end] == '\\';
    end += escapes_next ? 2 : 1;
  }
  if (end >= text_.size()) {
    FailAt(position_, "this string never ends");
    return;
  }
  Advance(end + 1 - position_);
}

absl::string_view Scanner::Balanced() {
  const size_t start = Mark();
  int64_t open_brackets = 0;
  while (true) {
    // Inside brackets, spaces and comments are skipped. Outside, they end the value.
    const size_t next = open_brackets > 0 ? Mark() : position_;
    if (next >= text_.size()) break;
    const char c = text_[next];
    if (open_brackets == 0 && EndsValue(c)) break;
    if (c == '"') {
      SkipString();
      continue;
    }
    if (IsOpeningBracket(c)) ++open_brackets;
    if (IsClosingBracket(c)) --open_brackets;
    Advance(1);
  }
  if (open_brackets > 0) FailAt(start, "a bracket in this value is never closed");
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
    FailAt(Mark(), absl::StrCat("the text nests more than ", kMaxNesting, " deep"));
    return;
  }
  ++depth_;
  inner();
  --depth_;
}

}  // namespace hlov
