// cuBLAS's triangular solves and cuSOLVER's Cholesky, on column-major matrices.

#include <cmath>

#include "hlov/core/runtime/cuda_sim/simulated_libraries.h"

namespace hlov::gpu {
namespace simulated {
namespace {

using Complex = std::complex<double>;

// A copy of a matrix, or of its transpose, that can be written back.
class Matrix {
 public:
  Matrix(const DeviceVector& memory, int64_t leading, bool is_transposed)
      : memory_(memory), leading_(leading), is_transposed_(is_transposed), elements_(memory.size) {
    const Literal stored = memory.Read();
    for (int64_t i = 0; i < memory.size; ++i) elements_[i] = stored.Complex(i);
  }

  Complex& operator()(int64_t row, int64_t column) {
    return elements_[is_transposed_ ? row * leading_ + column : column * leading_ + row];
  }
  // Real numbers keep to real arithmetic, in which an infinity brings no NaN.
  Complex Times(Complex x, Complex y) const {
    return IsComplex(memory_.type) ? x * y : x.real() * y.real();
  }
  Complex Over(Complex x, Complex y) const {
    return IsComplex(memory_.type) ? x / y : x.real() / y.real();
  }

  void WriteBack() const {
    Literal stored = memory_.Read();
    for (int64_t i = 0; i < memory_.size; ++i) SetNumber(stored, i, elements_[i]);
    memory_.Write(stored);
  }

 private:
  DeviceVector memory_;
  int64_t leading_;
  bool is_transposed_;
  std::vector<Complex> elements_;
};

// ---- cuBLAS

struct CublasState : LibraryState {
  void* workspace = nullptr;
};

int SetWorkspace(Handle library, void* workspace, size_t) {
  static_cast<CublasState*>(library)->workspace = workspace;
  return kSuccess;
}

// op(A) X = B, or X op(A) = B, which is solved as its transpose. X takes the place of B.
template <ElementType kType, typename T>
int Solve(Handle library, int side, int triangle, int op, int diagonal, int rows, int columns,
          const T* alpha, const T* a_data, int a_leading, T* b_data, int b_leading) {
  const bool is_on_right = side == kRightSide;
  const int64_t size = is_on_right ? columns : rows;
  const int64_t systems = is_on_right ? rows : columns;
  const DeviceVector a_memory{.data = a_data, .type = kType, .size = a_leading * size};
  const DeviceVector b_memory{.data = b_data, .type = kType, .size = int64_t{b_leading} * columns};
  if (a_leading < size || b_leading < rows || a_memory.Overlaps(b_memory)) return kBadParameter;
  // Other factors are not simulated.
  if (ReadFactor(alpha, kType).Complex(0) != 1.0) return kBadParameter;
  const bool transposes_a = (op != kNotTransposed) != is_on_right;
  const bool goes_forward = (triangle == kLowerTriangle) != transposes_a;
  const auto solve = [=] {
    Matrix a(a_memory, a_leading, transposes_a);
    Matrix x(b_memory, b_leading, is_on_right);
    const auto factor = [&](int64_t i, int64_t j) {
      return op == kAdjoint ? std::conj(a(i, j)) : a(i, j);
    };
    const auto row_at = [&](int64_t step) { return goes_forward ? step : size - 1 - step; };
    ForEachIndex({systems, size}, [&](IntSpan index) {
      const int64_t j = index[0];
      const int64_t i = row_at(index[1]);
      for (int64_t step = 0; step < index[1]; ++step)
        x(i, j) -= x.Times(factor(i, row_at(step)), x(row_at(step), j));
      if (diagonal != kUnitDiagonal) x(i, j) = x.Over(x(i, j), factor(i, i));
    });
    x.WriteBack();
  };
  return Enqueue(StreamOf(library), {a_memory, b_memory},
                 static_cast<CublasState*>(library)->workspace, solve);
}

Cublas MakeCublas() {
  Cublas calls;
  calls.create.function = Create<CublasState>;
  calls.destroy.function = Destroy<CublasState>;
  calls.set_stream.function = SetStream;
  calls.set_workspace.function = SetWorkspace;
  calls.solve_f32.function = Solve<ElementType::kF32, float>;
  calls.solve_f64.function = Solve<ElementType::kF64, double>;
  calls.solve_c64.function = Solve<ElementType::kC64, void>;
  calls.solve_c128.function = Solve<ElementType::kC128, void>;
  return calls;
}

// ---- cuSOLVER

// Gives the order of the first leading minor that is not positive, or zero.
int Factor(Matrix& l, int64_t size) {
  for (int64_t j = 0; j < size; ++j) {
    for (int64_t i = j; i < size; ++i) {
      for (int64_t k = 0; k < j; ++k) l(i, j) -= l.Times(l(i, k), std::conj(l(j, k)));
      if (i > j) {
        l(i, j) = l.Over(l(i, j), l(j, j));
      } else if (l(j, j).real() > 0) {
        l(j, j) = std::sqrt(l(j, j).real());
      } else {
        return static_cast<int>(j + 1);
      }
    }
  }
  return 0;
}

int SizeCholesky(Handle, Handle, int, int64_t, int, const void*, int64_t, int, size_t* on_device,
                 size_t* on_host) {
  *on_device = kWorkspaceBytes;
  *on_host = 0;
  return kSuccess;
}

// A = L adjoint(L). An upper factor is the lower factor of the transpose.
int Cholesky(Handle library, Handle, int triangle, int64_t size, int type, void* data,
             int64_t leading, int sum_type, void* workspace, size_t, void*, size_t, int* outcome) {
  const DeviceVector memory{.data = data, .type = ElementTypeOf(type), .size = leading * size};
  const DeviceVector outcome_memory{.data = outcome, .type = ElementType::kS32, .size = 1};
  if (leading < size || sum_type != type) return kBadParameter;
  return Enqueue(StreamOf(library), {memory, outcome_memory}, workspace, [=] {
    Matrix l(memory, leading, triangle == kUpperTriangle);
    *outcome = Factor(l, size);
    l.WriteBack();
  });
}

Cusolver MakeCusolver() {
  Cusolver calls;
  calls.create.function = Create<LibraryState>;
  calls.destroy.function = Destroy<LibraryState>;
  calls.set_stream.function = SetStream;
  calls.create_options.function = Create<int>;
  calls.destroy_options.function = Destroy<int>;
  calls.size_cholesky.function = SizeCholesky;
  calls.cholesky.function = Cholesky;
  return calls;
}

}  // namespace
}  // namespace simulated

absl::StatusOr<const Cublas*> SimulatedCublas() {
  static const Cublas table = simulated::MakeCublas();
  return &table;
}

absl::StatusOr<const Cusolver*> SimulatedCusolver() {
  static const Cusolver table = simulated::MakeCusolver();
  return &table;
}

}  // namespace hlov::gpu
