#include "hlov/cli/report/html.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

namespace hlov::html {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-top: 1px solid #ccc; padding-top: 1rem; overflow-wrap: anywhere }
pre { font-size: 13px; background: #f5f5f4; padding: .6rem; margin: .3rem 0; white-space: pre-wrap; overflow-wrap: anywhere }
table { border-collapse: collapse }
td, th { text-align: left; vertical-align: top; padding: .1rem 1rem .1rem 0 }
.proved { color: #1a6b32 } .proved-real { color: #16607a } .tested { color: #805b00 } .unknown, .quiet { color: #666 } .refuted { color: #b3261e; font-weight: bold }
.diff span { display: block } .added { background: #d7f2dc } .removed { background: #fde0dc }
.sides { display: flex; gap: 2rem; flex-wrap: wrap } .sides > div { flex: 1; min-width: 20rem }
figure { margin: 0; overflow-x: auto } figure svg { max-width: 100%; height: auto }
.chart text { font-size: 11px; fill: #333 } .chart line { stroke: #999 } .chart polyline { fill: none; stroke: #2a5d9f; stroke-width: 2 }
.chart rect { fill: #cfe0f5; stroke: #2a5d9f; fill-opacity: .8 } .chart .named { fill: #fde0dc; stroke: #b3261e } .chart .collision { fill: #b3261e; stroke: none; fill-opacity: .55 }
.ops { columns: 16rem; font-size: 13px } .ops div { display: flex; gap: .4rem; align-items: center; break-inside: avoid } .ops span:first-child { flex: 1 } .ops meter { width: 4rem }
.ops span:last-child { width: 3rem; text-align: right }
</style>
)";

}  // namespace

std::string Escape(absl::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string Tag(absl::string_view tag, absl::string_view text, absl::string_view css_class) {
  const std::string attribute = css_class.empty() ? "" : absl::StrCat(" class=\"", css_class, "\"");
  return absl::StrCat("<", tag, attribute, ">", Escape(text), "</", tag, ">");
}

std::string Page(absl::string_view title, absl::string_view body) {
  return absl::StrCat(kHead, Tag("title", title), "\n", Tag("h1", title), "\n", body, "</html>\n");
}

}  // namespace hlov::html
