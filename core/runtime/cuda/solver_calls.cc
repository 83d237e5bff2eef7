// Cholesky through cuSOLVER, and triangular solves through cuBLAS. Both are column-major, and so
// see the transpose of each matrix, with its triangle on the other side.

#include "hlov/core/runtime/cuda/library_session.h"

namespace hlov::gpu {
namespace {

int TriangleOfTranspose(bool lower) { return lower ? kUpperTriangle : kLowerTriangle; }

// The transpose of op(a) x = b is transpose(x) op(transpose(a)) = transpose(b), so the side changes
// and the op stays.
template <typename T>
CallResult Solve(const Call<HLOV_TRSM(T)>& solve, Handle handle, const TriangularSolveSpec& spec,
                 const void* a, void* b) {
  const int side = spec.left_side ? kRightSide : kLeftSide;
  int op = spec.transposes_a ? kTransposed : kNotTransposed;
  if (spec.conjugates_a) op = kAdjoint;
  const int diagonal = spec.unit_diagonal ? kUnitDiagonal : kStoredDiagonal;
  const int rows = static_cast<int>(spec.rows);
  const int columns = static_cast<int>(spec.columns);
  const int size_of_a = spec.left_side ? rows : columns;
  return solve(handle, side, TriangleOfTranspose(spec.lower), op, diagonal, columns, rows,
               static_cast<const T*>(One(spec.type)), static_cast<const T*>(a), size_of_a,
               static_cast<T*>(b), columns);
}

CallResult Solve(const Cublas& cublas, Handle handle, const TriangularSolveSpec& spec,
                 const void* a, void* b) {
  if (spec.type == ElementType::kF32) return Solve(cublas.solve_f32, handle, spec, a, b);
  if (spec.type == ElementType::kF64) return Solve(cublas.solve_f64, handle, spec, a, b);
  if (spec.type == ElementType::kC64) return Solve(cublas.solve_c64, handle, spec, a, b);
  return Solve(cublas.solve_c128, handle, spec, a, b);
}

}  // namespace

absl::StatusOr<LibraryCall> Prepare(const TriangularSolveSpec& spec, LibrarySession& session) {
  HLOV_ASSIGN_OR_RETURN(const Cublas* cublas, session.libraries().cublas());
  HLOV_ASSIGN_OR_RETURN(Handle handle, session.HandleOf(*cublas));
  const auto workspace = session.ReserveWorkspace(kCublasWorkspace);
  return [=](absl::Span<void* const> addresses) -> absl::Status {
    HLOV_RETURN_IF_ERROR(
        CheckLibrary(cublas->set_workspace(handle, workspace->address, kCublasWorkspace)));
    return CheckLibrary(Solve(*cublas, handle, spec, addresses[0], addresses[1]));
  };
}

absl::StatusOr<LibraryCall> Prepare(const CholeskySpec& spec, LibrarySession& session) {
  HLOV_ASSIGN_OR_RETURN(const Cusolver* cusolver, session.libraries().cusolver());
  HLOV_ASSIGN_OR_RETURN(Handle handle, session.HandleOf(*cusolver));
  HLOV_ASSIGN_OR_RETURN(Handle options,
                        session.New(cusolver->create_options, cusolver->destroy_options));
  const int triangle = TriangleOfTranspose(spec.lower);
  const int type = CudaType(spec.type);
  size_t device_bytes = 0;
  size_t host_bytes = 0;
  HLOV_RETURN_IF_ERROR(CheckLibrary(cusolver->size_cholesky(handle, options, triangle, spec.size,
                                                            type, /*matrix=*/nullptr, spec.size,
                                                            type, &device_bytes, &host_bytes)));
  const auto workspace = session.ReserveWorkspace(device_bytes);
  const auto on_host = std::make_shared<std::vector<std::byte>>(host_bytes);
  return [=](absl::Span<void* const> addresses) {
    return CheckLibrary(cusolver->cholesky(handle, options, triangle, spec.size, type, addresses[0],
                                           spec.size, type, workspace->address, device_bytes,
                                           on_host->data(), host_bytes,
                                           static_cast<int*>(addresses[1])));
  };
}

}  // namespace hlov::gpu
