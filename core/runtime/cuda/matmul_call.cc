// cuBLASLt is column-major, and a row-major matrix is its own transpose in that order. So it is
// asked for the transposed result, which is the product of the transposed operands the other way
// round: its A is the right operand, and its B the left.

#include "hlov/core/runtime/cuda/library_session.h"

namespace hlov::gpu {
namespace {

using Addend = MatmulSpec::Addend;

// Every buffer has at least this, and tensor cores need no more.
constexpr uint32_t kAlignment = 16;

// The library puts the batches along a dimension of the grid that ends at 65,535. With a multiple
// of kAlignment, the next call's matrices are aligned too.
constexpr int64_t kMaxBatches = 65535 / kAlignment * kAlignment;

// The type of the sums, and of the factors alpha and beta.
ElementType SumType(const MatmulSpec& spec) {
  return IsNarrowFloat(spec.result_type) ? ElementType::kF32 : spec.result_type;
}

int ComputeType(const MatmulSpec& spec) {
  if (spec.result_type == ElementType::kS32) return kSumInS32;
  if (ComponentType(spec.result_type) == ElementType::kF64) return kSumInF64;
  return spec.allows_tf32 ? kSumTf32InF32 : kSumInF32;
}

// The library checks the size, so T must be the type that its header names for the attribute.
template <typename T>
absl::Status Set(const Call<Handle, int, const void*, size_t>& set, Handle object, int attribute,
                 std::type_identity_t<T> value) {
  return CheckLibrary(set(object, attribute, static_cast<const void*>(&value), sizeof(T)));
}

struct Descriptors {
  Handle product = nullptr;
  Handle a = nullptr;
  Handle b = nullptr;
  // For C and D.
  Handle result = nullptr;
};

class MatmulDescriber {
 public:
  MatmulDescriber(const CublasLt& library, const MatmulSpec& spec, LibrarySession& session)
      : library_(library), spec_(spec), session_(session) {}

  absl::StatusOr<Descriptors> Describe() {
    Descriptors d;
    HLOV_ASSIGN_OR_RETURN(d.product, DescribeProduct());
    HLOV_ASSIGN_OR_RETURN(d.a,
                          DescribeMatrix(spec_.rhs_type, spec_.k, spec_.n, spec_.rhs_column_major));
    HLOV_ASSIGN_OR_RETURN(d.b,
                          DescribeMatrix(spec_.lhs_type, spec_.m, spec_.k, spec_.lhs_column_major));
    HLOV_ASSIGN_OR_RETURN(
        d.result, DescribeMatrix(spec_.result_type, spec_.m, spec_.n, /*is_column_major=*/false));
    return d;
  }

  absl::StatusOr<Handle> DescribePreference() {
    HLOV_ASSIGN_OR_RETURN(Handle preference,
                          session_.New(library_.create_preference, library_.destroy_preference));
    const auto& set = library_.set_preference;
    HLOV_RETURN_IF_ERROR(Set<uint64_t>(set, preference, kMostWorkspace, kCublasWorkspace));
    for (const int matrix : {kAlignmentOfA, kAlignmentOfB, kAlignmentOfC, kAlignmentOfD})
      HLOV_RETURN_IF_ERROR(Set<uint32_t>(set, preference, matrix, kAlignment));
    // The other schemes round the parts of a long sum to the type of the result.
    if (IsNarrowFloat(spec_.result_type))
      HLOV_RETURN_IF_ERROR(Set<uint32_t>(set, preference, kReductionSchemes, kReduceInSumType));
    return preference;
  }

 private:
  absl::StatusOr<Handle> DescribeProduct() {
    HLOV_ASSIGN_OR_RETURN(Handle product,
                          session_.New(library_.create_product, library_.destroy_product,
                                       ComputeType(spec_), CudaType(SumType(spec_))));
    const auto& set = library_.set_product;
    const int of_a = spec_.rhs_column_major ? kTransposed : kNotTransposed;
    const int of_b = spec_.lhs_column_major ? kTransposed : kNotTransposed;
    HLOV_RETURN_IF_ERROR(Set<int32_t>(set, product, kTransformOfA, of_a));
    HLOV_RETURN_IF_ERROR(Set<int32_t>(set, product, kTransformOfB, of_b));
    if (spec_.addend == Addend::kBias) {
      HLOV_RETURN_IF_ERROR(Set<uint32_t>(set, product, kEpilogue, kBiasEpilogue));
      // The choice of an algorithm looks at the alignment of this, and does not read there.
      HLOV_RETURN_IF_ERROR(
          Set<void*>(set, product, kBiasAddress, reinterpret_cast<void*>(uintptr_t{kAlignment})));
    }
    return product;
  }

  absl::StatusOr<Handle> DescribeMatrix(ElementType type, int64_t rows, int64_t columns,
                                        bool is_column_major) {
    const int64_t minor = is_column_major ? rows : columns;
    const int64_t major = is_column_major ? columns : rows;
    HLOV_ASSIGN_OR_RETURN(
        Handle layout, session_.New(library_.create_layout, library_.destroy_layout, CudaType(type),
                                    minor, major, minor));
    const auto batches = static_cast<int32_t>(spec_.batches);
    HLOV_RETURN_IF_ERROR(Set<int32_t>(library_.set_layout, layout, kBatchCount, batches));
    HLOV_RETURN_IF_ERROR(Set<int64_t>(library_.set_layout, layout, kBatchStride, rows * columns));
    return layout;
  }

  const CublasLt& library_;
  const MatmulSpec& spec_;
  LibrarySession& session_;
};

absl::StatusOr<LibraryCall> PrepareOneCall(const MatmulSpec& spec, LibrarySession& session) {
  HLOV_ASSIGN_OR_RETURN(const CublasLt* library, session.libraries().cublas_lt());
  HLOV_ASSIGN_OR_RETURN(Handle handle, session.HandleOf(*library));
  MatmulDescriber describer(*library, spec, session);
  HLOV_ASSIGN_OR_RETURN(const Descriptors d, describer.Describe());
  HLOV_ASSIGN_OR_RETURN(Handle preference, describer.DescribePreference());

  MatmulAlgorithm best = {};
  int found = 0;
  const CallResult ranked = library->rank_algorithms(
      handle, d.product, d.a, d.b, d.result, d.result, preference, /*wanted=*/1, &best, &found);
  if (ranked.code == kCublasUnsupported) return LibraryCall();
  HLOV_RETURN_IF_ERROR(CheckLibrary(ranked));
  if (found == 0 || best.status != kSuccess) return LibraryCall();

  const auto workspace = session.ReserveWorkspace(best.workspace_bytes);
  Handle stream = session.stream();
  const void* one = One(SumType(spec));
  return [=](absl::Span<void* const> addresses) -> absl::Status {
    constexpr int kLhs = 0, kRhs = 1, kAddend = 2;
    void* result = addresses.back();
    if (spec.addend == Addend::kBias)
      HLOV_RETURN_IF_ERROR(
          Set<void*>(library->set_product, d.product, kBiasAddress, addresses[kAddend]));
    const bool has_c = spec.addend == Addend::kMatrix;
    const void* beta = has_c ? one : Zero();
    const void* c = has_c ? addresses[kAddend] : result;
    const CallResult outcome = library->multiply(
        handle, d.product, one, addresses[kRhs], d.a, addresses[kLhs], d.b, beta, c, d.result,
        result, d.result, best.algorithm, workspace->address, best.workspace_bytes, stream);
    if (outcome.code == kCublasUnsupported) return Unsupported(outcome.symbol, " declined");
    return CheckLibrary(outcome);
  };
}

// The addresses of a later batch. A product with batches has no bias.
std::vector<void*> AddressesOfBatch(const MatmulSpec& spec, absl::Span<void* const> addresses,
                                    int64_t batch) {
  IntList matrix_bytes = {spec.m * spec.k * ByteWidth(spec.lhs_type),
                          spec.k * spec.n * ByteWidth(spec.rhs_type)};
  matrix_bytes.resize(addresses.size(), spec.m * spec.n * ByteWidth(spec.result_type));
  std::vector<void*> later;
  for (size_t i = 0; i < addresses.size(); ++i)
    later.push_back(static_cast<std::byte*>(addresses[i]) + batch * matrix_bytes[i]);
  return later;
}

}  // namespace

absl::StatusOr<LibraryCall> Prepare(const MatmulSpec& spec, LibrarySession& session) {
  if (spec.batches <= kMaxBatches) return PrepareOneCall(spec, session);
  MatmulSpec part = spec;
  part.batches = kMaxBatches;
  HLOV_ASSIGN_OR_RETURN(const LibraryCall full, PrepareOneCall(part, session));
  part.batches = (spec.batches - 1) % kMaxBatches + 1;
  HLOV_ASSIGN_OR_RETURN(const LibraryCall last, PrepareOneCall(part, session));
  if (!full || !last) return LibraryCall();

  return [=](absl::Span<void* const> addresses) -> absl::Status {
    HLOV_RETURN_IF_ERROR(full(addresses));
    for (int64_t first = kMaxBatches; first < spec.batches; first += kMaxBatches) {
      const LibraryCall& call = first + kMaxBatches < spec.batches ? full : last;
      const absl::Status status = call(AddressesOfBatch(spec, addresses, first));
      // It is too late to decline, since an addend may have been overwritten.
      if (!status.ok()) return absl::InternalError(status.message());
    }
    return absl::OkStatus();
  };
}

}  // namespace hlov::gpu
