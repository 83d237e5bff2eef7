// Runs what compile_and_run saved. This program links no LLVM.
#include <hlov/core/runtime/executable.h>

#include <iostream>

namespace {

absl::Status Run() {
  HLOV_ASSIGN_OR_RETURN(const hlov::Executable executable, hlov::Executable::Load("axpy.hlovx"));
  const float a = -1;
  const std::vector<float> x = {1, 2, 3};
  std::vector<float> y = {4, 5, 6};
  HLOV_RETURN_IF_ERROR(executable.RunInPlace({{&a, 1}, x, y}, {y}));
  std::cout << y[0] << ' ' << y[1] << ' ' << y[2] << '\n';
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
