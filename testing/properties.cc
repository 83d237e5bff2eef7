#include "hlov/testing/properties.h"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"

namespace hlov {

void PrintTo(const Counterexample& counterexample, std::ostream* out) {
  *out << counterexample.complaint << "\n" << counterexample.module;
}

std::optional<Counterexample> FindCounterexample(
    int count, const std::function<Complaint(const Module&)>& check, bool shrink) {
  // Enough for a module of the usual size.
  constexpr int kMaxChoices = 3000;
  std::optional<Counterexample> smallest;
  const auto property = [&] {
    const auto choices = *rc::gen::resize(
        kMaxChoices, rc::gen::container<std::vector<uint8_t>>(rc::gen::arbitrary<uint8_t>()));
    Random random(choices);
    const Module module = GenerateModule(random);
    const Complaint complaint = check(module);
    // Shrinking goes on from each failure, so the last is the smallest.
    if (complaint) smallest = {.module = ModuleText(module), .complaint = *complaint};
    return !complaint.has_value();
  };
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = count;
  parameters.disableShrinking = !shrink;
  rc::detail::TestListenerAdapter silent;
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters, silent);
  if (!smallest && !result.is<rc::detail::SuccessResult>())
    return Counterexample{.complaint = "rapidcheck stopped without a module to show"};
  return smallest;
}

}  // namespace hlov
