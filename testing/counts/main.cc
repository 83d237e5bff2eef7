// Prints the launches and the traffic of a module that XLA has scheduled for a GPU.
#include <absl/strings/str_format.h>

#include "hlov/core/base/files.h"
#include "hlov/core/gpu/counts.h"
#include "hlov/core/text/parser.h"

namespace hlov {
namespace {

absl::Status PrintCounts(const std::string& file) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(text, file));
  absl::PrintF("{\"launches\": %.0f, \"traffic_bytes\": %.0f}\n",
               gpu::KernelsInRun(*module.entry()), gpu::TrafficBytes(*module.entry()));
  return absl::OkStatus();
}

}  // namespace
}  // namespace hlov

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? hlov::PrintCounts(argv[1]) : hlov::Invalid("give one module");
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 2;
}
