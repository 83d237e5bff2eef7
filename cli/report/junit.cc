#include "hlov/cli/report/junit.h"

#include <absl/algorithm/container.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

namespace hlov::cli {
namespace {

// XML has no way to write control characters or stray bytes, so those become C escapes.
std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(absl::CHexEscape(text), {{"&", "&amp;"},
                                                      {"<", "&lt;"},
                                                      {">", "&gt;"},
                                                      {"\\\"", "&quot;"},
                                                      {"\\'", "'"},
                                                      {"\\\\", "\\"},
                                                      {"\\n", "\n"}});
}

}  // namespace

std::string JunitText(absl::string_view suite, const std::vector<JunitCase>& cases) {
  const int64_t failures =
      absl::c_count_if(cases, [](const JunitCase& each) { return each.failure.has_value(); });
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  absl::StrAppend(&text, "<testsuite name=\"", Escaped(suite), "\" tests=\"", cases.size(),
                  "\" failures=\"", failures, "\">\n");
  for (const auto& [name, failure] : cases) {
    absl::StrAppend(&text, "  <testcase classname=\"", Escaped(suite), "\" name=\"", Escaped(name),
                    "\">");
    if (failure) absl::StrAppend(&text, "<failure>", Escaped(*failure), "</failure>");
    text += "</testcase>\n";
  }
  return text + "</testsuite>\n";
}

}  // namespace hlov::cli
