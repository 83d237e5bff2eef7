#include "hlov/cli/printer.h"

#include <nlohmann/json.hpp>

#include <iostream>

namespace hlov::cli {

void Printer::Print(const Json& json, absl::string_view text) const {
  if (!prints_json) {
    std::cout << text;
    return;
  }
  // A message may quote bytes of the input that are not UTF-8.
  std::cout << json.dump(/*indent=*/2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)
            << '\n';
}

void Printer::PrintError(absl::string_view message) const {
  std::cerr << "hlov: " << message << '\n';
  Print({{"error", std::string(message)}}, "");
}

int Printer::Finish(const Outcome& outcome) const {
  if (!outcome.ok()) {
    PrintError(outcome.status().message());
    return absl::IsInternal(outcome.status()) ? kFault : kBadInput;
  }
  std::cout.flush();
  if (std::cout.fail()) {
    std::cerr << "hlov: cannot write to standard output\n";
    return kBadInput;
  }
  return *outcome;
}

int CatchExceptions(absl::FunctionRef<int()> main) {
  try {
    return main();
  } catch (const std::bad_alloc&) {
    std::cerr << "hlov: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "hlov: " << error.what() << '\n';
  }
  return kBadInput;
}

}  // namespace hlov::cli
