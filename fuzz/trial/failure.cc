#include "hlov/fuzz/trial/failure.h"

#include <absl/strings/str_cat.h>

#include <regex>

namespace hlov {

std::string Failure::signature() const {
  if (property != properties::kCrash) return cause();
  // A dead process leaves only text, as in
  // `the process died (Aborted): hlov: internal error at fusion.cc:12: expected ...`.
  static const std::regex kSignal(R"(died \(([^)]*)\))");
  // hlov's own, or a fatal line of XLA's log.
  static const std::regex kFailedCheck(
      R"((?:internal error at |\bF[0-9]{4} [^\n\]]* )([\w.]+:[0-9]+))");
  std::smatch signal;
  std::smatch check;
  std::regex_search(seen, signal, kSignal);
  std::regex_search(seen, check, kFailedCheck);
  return absl::StrCat(cause(), " ", signal.str(1), " ", check.str(1));
}

}  // namespace hlov
