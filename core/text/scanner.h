#pragma once

#include <absl/functional/function_ref.h>

#include <string>

#include "hlov/core/base/status.h"

namespace hlov {

inline constexpr absl::string_view kUtf8ByteOrderMark = "\xEF\xBB\xBF";

// A cursor over HLO text that skips white space and comments.
//
// Errors are sticky: the first one is kept and the cursor jumps to the end, so a parser can carry
// on without testing each step, as long as its loops stop at the end of the text.
class Scanner {
 public:
  Scanner(absl::string_view text, absl::string_view file);

  const absl::Status& status() const { return status_; }
  bool ok() const { return status_.ok(); }
  // Reports an error at an offset, with the line that holds it.
  void FailAt(size_t offset, absl::string_view message);
  // Reports that the next token is not the one wanted.
  void Expected(absl::string_view what);

  // The offset of the next token.
  size_t Mark();
  void Rewind(size_t mark);
  absl::string_view TextSince(size_t mark) const { return text_.substr(mark, token_end_ - mark); }
  size_t remaining() const { return text_.size() - position_; }
  // Counted from one. Quick when offsets ascend.
  std::pair<int, int> LineAndColumn(size_t offset);

  bool AtEnd() { return Mark() == text_.size(); }
  // The first character of the next token, or zero at the end.
  char Peek() { return AtEnd() ? '\0' : text_[position_]; }
  // True if `c` comes next with no space before it, and so cannot start another word.
  bool Adjoins(char c) const { return token_end_ < text_.size() && text_[token_end_] == c; }
  // Takes the token if it comes next, and says whether it did. For Expect, it is an error if not.
  bool Accept(absl::string_view token);
  void Expect(absl::string_view token);
  // Takes a whole word only.
  bool AcceptWord(absl::string_view word);

  // Letters, digits, `_`, `.` and `-`; empty if there are none.
  absl::string_view Word();
  // A word with an optional `%` before it.
  absl::string_view Name(absl::string_view what);
  int64_t Integer();
  absl::string_view TakeWhile(absl::FunctionRef<bool(char)> belongs);
  // Text up to a comma, space or closing bracket that is outside strings and brackets.
  absl::string_view Balanced();

  // Reads `open item, item close`.
  void List(absl::string_view open, absl::string_view close, absl::FunctionRef<void()> item);
  // Runs `inner` one level deeper, unless that is past the limit.
  void Nested(absl::FunctionRef<void()> inner);

 private:
  void Advance(size_t count);
  void SkipString();

  absl::string_view text_;
  absl::string_view file_;
  size_t position_ = 0;
  // Of the last token that was taken.
  size_t token_end_ = 0;
  int depth_ = 0;
  // How far LineAndColumn has counted lines, and the line that holds that offset.
  size_t counted_to_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
  absl::Status status_;
};

}  // namespace hlov
