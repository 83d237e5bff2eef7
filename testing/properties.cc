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
    int count, const std::function<std::string(const Module&)>& complaint, bool shrink) {
  // Enough for a module of the usual size.
  constexpr int kMaxChoices = 3000;
  std::optional<Counterexample> smallest;
  const auto property = [&] {
    const auto choices = *rc::gen::resize(
        kMaxChoices, rc::gen::container<std::vector<uint8_t>>(rc::gen::arbitrary<uint8_t>()));
    Random random(choices);
    const Module module = GenerateModule(random);
    const std::string said = complaint(module);
    if (!said.empty()) smallest = {ModuleText(module), said};
    return said.empty();
  };
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = count;
  parameters.disableShrinking = !shrink;
  rc::detail::TestListenerAdapter silent;
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters, silent);
  if (!smallest && !result.is<rc::detail::SuccessResult>())
    return Counterexample{"", "rapidcheck stopped without a module to show"};
  return smallest;
}

}  // namespace hlov
