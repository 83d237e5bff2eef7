// The routines, through LAPACKE, which finds their workspaces.
#include <absl/strings/match.h>
#include <dlfcn.h>

#include <cstring>

#include "hlov/core/linalg/lapack_problem.h"

namespace hlov::lapack {
namespace {

constexpr int kColumnMajor = 102;
// What LAPACKE gives if it cannot allocate a workspace.
constexpr int kOutOfMemory = -1010;
// The status of a matrix that is not finite. JAX turns any but zero into NaNs.
constexpr int kNotFinite = -4;

// Loading it starts its threads, so programs without linear algebra do not.
absl::StatusOr<void*> Library() {
  static const absl::StatusOr<void*> library = []() -> absl::StatusOr<void*> {
    void* handle = dlopen("liblapacke.so.3", RTLD_NOW | RTLD_LOCAL);
    void* set_nan_check = handle ? dlsym(handle, "LAPACKE_set_nancheck") : nullptr;
    if (!set_nan_check) {
      return absl::FailedPreconditionError(
          "linear algebra needs liblapacke.so.3; on Debian, install liblapacke and libopenblas0");
    }
    // A NaN is to reach the results.
    reinterpret_cast<void (*)(int)>(set_nan_check)(0);
    return handle;
  }();
  return library;
}

absl::StatusOr<void*> Function(const Problem& p, absl::string_view before,
                               absl::string_view after) {
  HLOV_ASSIGN_OR_RETURN(void* library, Library());
  const absl::string_view prefix =
      kPrefixes.substr(absl::c_find(kPrefixTypes, p.type) - kPrefixTypes, 1);
  const std::string name = absl::StrCat(before, prefix, p.name, after);
  void* function = dlsym(library, name.c_str());
  if (!function) return absl::FailedPreconditionError("this LAPACK has no " + name);
  return function;
}

void SetStatus(const Problem& p, int status) {
  std::memcpy(p.results.back(), &status, sizeof(status));
}

template <typename... Arguments>
absl::StatusOr<int> Call(const Problem& p, Arguments... arguments) {
  HLOV_ASSIGN_OR_RETURN(void* function, Function(p, "LAPACKE_", ""));
  const int status =
      reinterpret_cast<int (*)(int, Arguments...)>(function)(kColumnMajor, arguments...);
  if (status == kOutOfMemory) return OverLimit("LAPACK cannot allocate its workspace");
  return status;
}

// For a routine whose last result is its status.
template <typename... Arguments>
absl::Status CallWithStatus(const Problem& p, Arguments... arguments) {
  HLOV_ASSIGN_OR_RETURN(const int status, Call(p, arguments...));
  SetStatus(p, status);
  return absl::OkStatus();
}

absl::StatusOr<int> Number(const Problem& p, absl::string_view option) {
  const auto found = p.options.find(std::string(option));
  if (found == p.options.end()) return Invalid("it lacks the option ", option);
  return found->second;
}

absl::StatusOr<char> Letter(const Problem& p, absl::string_view option, absl::string_view choices) {
  HLOV_ASSIGN_OR_RETURN(const int code, Number(p, option));
  const char letter = static_cast<char>(code);
  if (letter != code || !absl::StrContains(choices, letter))
    return Invalid("its option ", option, " must be the code of one of the letters ", choices);
  return letter;
}

// A column-major matrix as a literal has a row for each column.
Literal Columns(const Problem& p, const std::byte* matrix, int rows, int columns) {
  return Literal::FromMemory(Shape::Array(p.type, {columns, rows}), matrix);
}

// The iterative routines may not end otherwise. `part` is U or L for one triangle.
bool IsFinite(const Problem& p, const std::byte* matrix, int rows, int columns, char part = 'A') {
  const Literal values = Columns(p, matrix, rows, columns);
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t end = part == 'U' ? column + 1 : rows;
    for (int64_t row = part == 'L' ? column : 0; row < end; ++row) {
      const std::complex<double> value = values.Complex(column * rows + row);
      if (!std::isfinite(value.real()) || !std::isfinite(value.imag())) return false;
    }
  }
  return true;
}

absl::Status ReportNotFinite(const Problem& p) {
  SetStatus(p, kNotFinite);
  return absl::OkStatus();
}

// ---- Factorizations.

absl::Status Cholesky(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const char triangle, Letter(p, "uplo", "UL"));
  return CallWithStatus(p, triangle, p.size('n'), p.results[0], p.leading('n'));
}

absl::Status Lu(const Problem& p) {
  return CallWithStatus(p, p.size('m'), p.size('n'), p.results[0], p.leading('m'), p.results[1]);
}

absl::Status Qr(const Problem& p) {
  return Call(p, p.size('m'), p.size('n'), p.results[0], p.leading('m'), p.results[1]).status();
}

absl::Status PivotedQr(const Problem& p) {
  return Call(p, p.size('m'), p.size('n'), p.results[0], p.leading('m'), p.results[1], p.results[2])
      .status();
}

absl::Status ProductOfReflectors(const Problem& p) {
  if (p.size('j') > p.size('n') || p.size('n') > p.size('m'))
    return Invalid("it needs no more reflectors than columns, and no more columns than rows");
  return Call(p, p.size('m'), p.size('n'), p.size('j'), p.results[0], p.leading('m'), p.operands[1])
      .status();
}

absl::Status ApplyReflectors(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const int is_left, Number(p, "left"));
  HLOV_ASSIGN_OR_RETURN(const int is_transposed, Number(p, "transpose"));
  if (p.size('p') != p.size(is_left != 0 ? 'm' : 'n') ||
      p.size('j') > std::min(p.size('p'), p.size('q')))
    return Invalid("its reflectors do not fit its matrix");
  const char adjoint = IsComplex(p.type) ? 'C' : 'T';
  // LAPACK writes to the reflectors for a moment.
  Literal reflectors = Columns(p, p.operands[0], p.size('p'), p.size('q'));
  return Call(p, is_left != 0 ? 'L' : 'R', is_transposed != 0 ? adjoint : 'N', p.size('m'),
              p.size('n'), p.size('j'), reflectors.mutable_data(), p.leading('p'), p.operands[1],
              p.results[0], p.leading('m'))
      .status();
}

absl::Status Hessenberg(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const int low, Number(p, "low"));
  HLOV_ASSIGN_OR_RETURN(const int high, Number(p, "high"));
  if (p.size('n') == 0) return absl::OkStatus();
  if (low < 1 || high < low || high > p.size('n'))
    return Invalid("low and high must be rows of its matrix");
  return CallWithStatus(p, p.size('n'), low, high, p.results[0], p.leading('n'), p.results[1]);
}

absl::Status Tridiagonal(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const char triangle, Letter(p, "uplo", "UL"));
  return CallWithStatus(p, triangle, p.size('n'), p.results[0], p.leading('n'), p.results[1],
                        p.results[2], p.results[3]);
}

// ---- Eigenvalues and singular values.

absl::Status HermitianEigenvalues(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const char mode, Letter(p, "mode", "NV"));
  HLOV_ASSIGN_OR_RETURN(const char triangle, Letter(p, "uplo", "UL"));
  const int n = p.size('n');
  if (!IsFinite(p, p.results[0], n, n, triangle)) return ReportNotFinite(p);
  return CallWithStatus(p, mode, triangle, n, p.results[0], p.leading('n'), p.results[1]);
}

absl::Status SingularValues(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const char mode, Letter(p, "mode", "ASN"));
  const int m = p.size('m');
  const int n = p.size('n');
  const bool vectors_fit = p.size('u') == p.size(mode == 'A' ? 'm' : 'k') &&
                           p.size('v') == p.size(mode == 'A' ? 'n' : 'k');
  if (mode != 'N' && !vectors_fit) return Invalid("its singular vectors do not fit its mode");
  if (!IsFinite(p, p.results[0], m, n)) return ReportNotFinite(p);
  if (p.name == "gesdd") {
    return CallWithStatus(p, mode, m, n, p.results[0], p.leading('m'), p.results[1], p.results[2],
                          p.leading('m'), p.results[3], p.leading('v'));
  }
  std::vector<double> unconverged(p.leading('k'));
  return CallWithStatus(p, mode, mode, m, n, p.results[0], p.leading('m'), p.results[1],
                        p.results[2], p.leading('m'), p.results[3], p.leading('v'),
                        unconverged.data());
}

// For a pair of conjugate eigenvalues, LAPACK gives the real and the imaginary part of the first
// one's vector in two columns.
void UnpackEigenvectors(const Literal& packed, const Literal& imaginary_parts, std::byte* result) {
  const int64_t n = imaginary_parts.size();
  const ElementType type =
      packed.type() == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128;
  Literal vectors(packed.shape().WithType(type));
  int64_t column = 0;
  while (column < n) {
    const bool starts_pair = imaginary_parts.Complex(column).real() > 0 && column + 1 < n;
    for (int64_t i = column * n; i < (column + 1) * n; ++i) {
      const std::complex<double> value(packed.Complex(i).real(),
                                       starts_pair ? packed.Complex(i + n).real() : 0);
      vectors.SetComplex(i, value);
      if (starts_pair) vectors.SetComplex(i + n, std::conj(value));
    }
    column += starts_pair ? 2 : 1;
  }
  vectors.ToMemory(vectors.shape(), result);
}

absl::Status Eigenvalues(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const char left, Letter(p, "compute_left", "NV"));
  HLOV_ASSIGN_OR_RETURN(const char right, Letter(p, "compute_right", "NV"));
  const int n = p.size('n');
  if (!IsFinite(p, p.operands[0], n, n)) return ReportNotFinite(p);
  Literal matrix = Columns(p, p.operands[0], n, n);
  if (IsComplex(p.type)) {
    return CallWithStatus(p, left, right, n, matrix.mutable_data(), p.leading('n'), p.results[0],
                          p.results[1], p.leading('n'), p.results[2], p.leading('n'));
  }
  Literal left_vectors(matrix.shape());
  Literal right_vectors(matrix.shape());
  HLOV_RETURN_IF_ERROR(CallWithStatus(
      p, left, right, n, matrix.mutable_data(), p.leading('n'), p.results[0], p.results[1],
      left_vectors.mutable_data(), p.leading('n'), right_vectors.mutable_data(), p.leading('n')));
  const Literal imaginary_parts = Literal::FromMemory(Shape::Array(p.type, {n}), p.results[1]);
  if (left == 'V') UnpackEigenvectors(left_vectors, imaginary_parts, p.results[2]);
  if (right == 'V') UnpackEigenvectors(right_vectors, imaginary_parts, p.results[3]);
  return absl::OkStatus();
}

absl::Status Schur(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const char mode, Letter(p, "mode", "NV"));
  HLOV_ASSIGN_OR_RETURN(const char sort, Letter(p, "sort", "N"));
  const int n = p.size('n');
  if (!IsFinite(p, p.results[0], n, n)) return ReportNotFinite(p);
  void* const no_selection = nullptr;
  if (IsComplex(p.type)) {
    return CallWithStatus(p, mode, sort, no_selection, n, p.results[0], p.leading('n'),
                          p.results[3], p.results[2], p.results[1], p.leading('n'));
  }
  return CallWithStatus(p, mode, sort, no_selection, n, p.results[0], p.leading('n'), p.results[4],
                        p.results[2], p.results[3], p.results[1], p.leading('n'));
}

// ---- Solves.

// This one is BLAS, which takes everything by address, and then the length of each letter.
absl::Status TriangularSolve(const Problem& p) {
  HLOV_ASSIGN_OR_RETURN(const char side, Letter(p, "side", "LR"));
  HLOV_ASSIGN_OR_RETURN(const char triangle, Letter(p, "uplo", "UL"));
  HLOV_ASSIGN_OR_RETURN(const char transposition, Letter(p, "trans_x", "NTC"));
  HLOV_ASSIGN_OR_RETURN(const char diagonal, Letter(p, "diag", "NU"));
  if (p.size('p') != p.size(side == 'L' ? 'm' : 'n')) return Invalid("its two matrices do not fit");
  HLOV_ASSIGN_OR_RETURN(void* function, Function(p, "", "_"));
  const auto call = [function](auto... arguments) {
    reinterpret_cast<void (*)(decltype(arguments)...)>(function)(arguments...);
  };
  const int leading_triangle = p.leading('p');
  const int leading_result = p.leading('m');
  const std::complex<float> single_one = 1;
  const std::complex<double> double_one = 1;
  const void* one = &double_one;
  if (ComponentType(p.type) == ElementType::kF32) one = &single_one;
  constexpr size_t kLength = 1;
  call(&side, &triangle, &transposition, &diagonal, &p.sizes.at('m'), &p.sizes.at('n'), one,
       p.operands[0], &leading_triangle, p.results[0], &leading_result, kLength, kLength, kLength,
       kLength);
  return absl::OkStatus();
}

absl::Status TridiagonalSolve(const Problem& p) {
  if (p.size('n') == 0 || p.size('r') == 0) return absl::OkStatus();
  // JAX pads the lower diagonal at its start.
  std::byte* lower = p.results[0] + ByteWidth(p.type);
  return CallWithStatus(p, p.size('n'), p.size('r'), lower, p.results[1], p.results[2],
                        p.results[3], p.leading('n'));
}

constexpr Routine kRoutines[] = {
    {"gees", "sd", "Tnn", "Tnn0 Tnn Rn Rn I I", Schur},
    {"gees", "cz", "Tnn", "Tnn0 Tnn Tn I I", Schur},
    {"geev", "sd", "Tnn", "Rn Rn Cnn Cnn I", Eigenvalues},
    {"geev", "cz", "Tnn", "Tn Tnn Tnn I", Eigenvalues},
    {"gehrd", "sdcz", "Tnn", "Tnn0 Te I", Hessenberg},
    {"geqp3", "sdcz", "Tmn In", "Tmn0 In1 Tk", PivotedQr},
    {"geqrf", "sdcz", "Tmn", "Tmn0 Tk", Qr},
    {"gesdd", "sdcz", "Tmn", "Tmn0 Rk Tmu Tvn I", SingularValues},
    {"gesvd", "sdcz", "Tmn", "Tmn0 Rk Tmu Tvn I", SingularValues},
    {"getrf", "sdcz", "Tmn", "Tmn0 Ik I", Lu},
    {"gtsv", "sdcz", "Tn Tn Tn Tnr", "Tn0 Tn1 Tn2 Tnr3 I", TridiagonalSolve},
    {"heevd", "cz", "Tnn", "Tnn0 Rn I", HermitianEigenvalues},
    {"hetrd", "cz", "Tnn", "Tnn0 Rn Re Te I", Tridiagonal},
    {"orgqr", "sd", "Tmn Tj", "Tmn0", ProductOfReflectors},
    {"ormqr", "sd", "Tpq Tj Tmn", "Tmn2", ApplyReflectors},
    {"potrf", "sdcz", "Tnn", "Tnn0 I", Cholesky},
    {"syevd", "sd", "Tnn", "Tnn0 Rn I", HermitianEigenvalues},
    {"sytrd", "sd", "Tnn", "Tnn0 Rn Re Te I", Tridiagonal},
    {"trsm", "sdcz", "Tpp Tmn", "Tmn1", TriangularSolve},
    {"ungqr", "cz", "Tmn Tj", "Tmn0", ProductOfReflectors},
    {"unmqr", "cz", "Tpq Tj Tmn", "Tmn2", ApplyReflectors},
};

}  // namespace

absl::Span<const Routine> Routines() { return kRoutines; }

}  // namespace hlov::lapack
