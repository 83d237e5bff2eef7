#pragma once

#include <functional>
#include <optional>
#include <string>

#include "hlov/core/ir/module.h"

namespace hlov {

struct Counterexample {
  std::string module;
  std::string complaint;
};
void PrintTo(const Counterexample& counterexample, std::ostream* out);

// Has rapidcheck make the generator's choices for `count` modules, from a fixed seed, and `shrink`
// the choices of the first that `complaint` has something to say about.
std::optional<Counterexample> FindCounterexample(
    int count, const std::function<std::string(const Module&)>& complaint, bool shrink = true);

}  // namespace hlov
