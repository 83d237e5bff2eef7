#include "hlov/core/runtime/cuda_sim/simulated_libraries.h"

#include <cmath>

#include "hlov/core/runtime/cuda_sim/simulated_driver.h"

namespace hlov::gpu::simulated {
namespace {

Shape ShapeOf(const DeviceVector& vector) { return Shape::Array(vector.type, {vector.size}); }

}  // namespace

int SetStream(Handle library, Handle stream) {
  static_cast<LibraryState*>(library)->stream = stream;
  return kSuccess;
}

Handle StreamOf(Handle library) { return static_cast<LibraryState*>(library)->stream; }

bool DeviceVector::IsValid() const { return IsOnSimulatedDevice(data, size * ByteWidth(type)); }

bool DeviceVector::Overlaps(const DeviceVector& other) const {
  const auto start = reinterpret_cast<int64_t>(data);
  const auto other_start = reinterpret_cast<int64_t>(other.data);
  return start < other_start + ShapeOf(other).byte_size() &&
         other_start < start + ShapeOf(*this).byte_size();
}

Literal DeviceVector::Read() const {
  return Literal::FromMemory(ShapeOf(*this), static_cast<const std::byte*>(data));
}

void DeviceVector::Write(const Literal& elements) const {
  elements.ToMemory(ShapeOf(*this), static_cast<std::byte*>(const_cast<void*>(data)));
}

ElementType ElementTypeOf(int cuda_type) {
  const auto* row =
      absl::c_find_if(kCudaTypes, [&](auto each) { return each.second == cuda_type; });
  HLOV_CHECK(row != std::end(kCudaTypes));
  return row->first;
}

Literal ReadFactor(const void* address, ElementType type) {
  return Literal::FromMemory(Shape::Scalar(type), static_cast<const std::byte*>(address));
}

void SetNumber(Literal& array, int64_t offset, std::complex<double> value) {
  if (IsComplex(array.type())) {
    array.SetComplex(offset, value);
  } else if (IsFloat(array.type())) {
    array.SetReal(offset, value.real());
  } else {
    array.SetInt(offset, static_cast<int64_t>(value.real()));
  }
}

double RoundedToTf32(double value) {
  constexpr int kSignificantBits = 11;
  if (!std::isfinite(value)) return value;
  int exponent = 0;
  const double significand = std::ldexp(std::frexp(value, &exponent), kSignificantBits);
  return std::ldexp(std::nearbyint(significand), exponent - kSignificantBits);
}

int Enqueue(Handle stream, absl::Span<const DeviceVector> arrays, void* workspace,
            std::function<void()> work) {
  if (!stream || !IsOnSimulatedDevice(workspace, kWorkspaceBytes)) return kBadParameter;
  if (!absl::c_all_of(arrays, std::mem_fn(&DeviceVector::IsValid))) return kBadParameter;
  return EnqueueSimulated(stream, [workspace, work = std::move(work)] {
    std::memset(workspace, 0, kWorkspaceBytes);
    work();
    return absl::OkStatus();
  });
}

}  // namespace hlov::gpu::simulated
