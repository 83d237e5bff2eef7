#pragma once

#include <functional>
#include <optional>
#include <string>

#include "hlov/core/ir/module.h"

namespace hlov {

// What is wrong, or nothing if all is well.
using Complaint = std::optional<std::string>;

struct Counterexample {
  std::string module;
  std::string complaint;
};
void PrintTo(const Counterexample& counterexample, std::ostream* out);

// Checks `count` generated modules. rapidcheck makes the generator's choices, from a fixed seed.
// With `shrink`, it then simplifies the choices of the first module that draws a complaint.
std::optional<Counterexample> FindCounterexample(
    int count, const std::function<Complaint(const Module&)>& check, bool shrink = true);

}  // namespace hlov
