// Builds `y = a * x + y`, compiles it, runs it on our own vectors, and saves it as axpy.hlovx.
#include <hlov/hlov.h>

#include <iostream>

namespace {

// hlov::ParseModule(text) gives a module too.
hlov::Module Axpy(int64_t size) {
  const hlov::Shape vector = hlov::Shape::Array(hlov::ElementType::kF32, {size});
  hlov::Module module("axpy");
  hlov::Builder b(*module.AddComputation("main"));
  hlov::Instruction* a =
      b.Broadcast(b.Parameter(hlov::Shape::Scalar(hlov::ElementType::kF32)), vector);
  hlov::Instruction* product = b.Op(hlov::Opcode::kMultiply, {a, b.Parameter(vector)});
  b.computation().set_root(b.Op(hlov::Opcode::kAdd, {product, b.Parameter(vector)}));
  module.set_entry(&b.computation());
  // The third argument is donated to the result.
  module.input_output_aliases = {{.operand = 2}};
  return module;
}

absl::Status Run() {
  HLOV_ASSIGN_OR_RETURN(const hlov::Executable executable, hlov::Compile(Axpy(3)));
  const float a = 10;
  const std::vector<float> x = {1, 2, 3};
  std::vector<float> y = {4, 5, 6};
  HLOV_RETURN_IF_ERROR(executable.RunInPlace({{&a, 1}, x, y}, {y}));
  std::cout << y[0] << ' ' << y[1] << ' ' << y[2] << '\n';
  return executable.Save("axpy.hlovx");
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
