// NVIDIA's libraries on the CPU, written from the formulas and the rules in their manuals, so that
// the way in which the runtime calls them is tested.
#pragma once

#include <functional>

#include "hlov/core/ir/literal.h"
#include "hlov/core/runtime/cuda/library_tables.h"

namespace hlov::gpu {

absl::StatusOr<const CublasLt*> SimulatedCublasLt();
absl::StatusOr<const Cublas*> SimulatedCublas();
absl::StatusOr<const Cudnn*> SimulatedCudnn();
absl::StatusOr<const Cufft*> SimulatedCufft();
absl::StatusOr<const Cusolver*> SimulatedCusolver();

// ---- What they share.
namespace simulated {

// CUBLAS_STATUS_INVALID_VALUE. It serves for all.
inline constexpr int kBadParameter = 7;
// Each call asks for this much workspace, and writes over it.
inline constexpr size_t kWorkspaceBytes = 512;

inline int SuccessIf(bool is_valid) { return is_valid ? kSuccess : kBadParameter; }

template <typename T>
int Create(Handle* handle) {
  *handle = new T;
  return kSuccess;
}

template <typename T>
int Destroy(Handle handle) {
  delete static_cast<T*>(handle);
  return kSuccess;
}

// What a library's handle stands for.
struct LibraryState {
  Handle stream = nullptr;
};
int SetStream(Handle library, Handle stream);
Handle StreamOf(Handle library);

// Elements in the memory of the device.
struct DeviceVector {
  // It lies in one allocation.
  bool IsValid() const;
  bool Overlaps(const DeviceVector& other) const;
  Literal Read() const;
  void Write(const Literal& elements) const;

  const void* data;
  ElementType type;
  int64_t size;
};

// From a cudaDataType.
ElementType ElementTypeOf(int cuda_type);
// A scalar in the memory of the host.
Literal ReadFactor(const void* address, ElementType type);
// Takes a real number for a real type.
void SetNumber(Literal& array, int64_t offset, std::complex<double> value);
// The nearest number with TF32's ten bits of fraction.
double RoundedToTf32(double value);

// Gives an error code unless the workspace and all arrays are on the device.
int Enqueue(Handle stream, absl::Span<const DeviceVector> arrays, void* workspace,
            std::function<void()> work);

}  // namespace simulated
}  // namespace hlov::gpu
