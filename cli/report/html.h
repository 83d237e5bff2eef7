// The pieces of a page. A page has no script and loads nothing.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace hlov::html {

// For any text that is not hlov's own markup, in an element or in a quoted attribute.
std::string Escape(absl::string_view text);

// `<tag class="...">`, the escaped text, and the closing tag.
std::string Tag(absl::string_view tag, absl::string_view text, absl::string_view css_class = "");

std::string Page(absl::string_view title, absl::string_view body);

}  // namespace hlov::html
