#include "hlov/python/plugin/buffer.h"

#include <complex>
#include <cstring>
#include <numeric>
#include <utility>

#include "hlov/python/plugin/client.h"

namespace hlov::pjrt {
namespace {

using enum ElementType;

// By PJRT's number. The first stands for none.
constexpr ElementType kTypesByCode[] = {
    kOpaque,        kPred,       kS8,         kS16, kS32,  kS64,   kU8,   kU16,    kU32,
    kU64,           kF16,        kF32,        kF64, kBF16, kC64,   kC128, kF8E5M2, kF8E4M3FN,
    kF8E4M3B11FNUZ, kF8E5M2FNUZ, kF8E4M3FNUZ, kS4,  kU4,   kToken, kS2,   kU2,     kF8E4M3,
    kF8E3M4,        kF8E8M0FNU,  kF4E2M1FN,   kS1,  kU1};

// The form with strides is never passed here.
struct Layout {
  bool IsRowMajor() const {
    return absl::c_equal(minor_to_major.span(),
                         Shape::RowMajor(static_cast<int64_t>(minor_to_major.size)));
  }

  Header header;
  Header tiled_header;
  List<int64_t> minor_to_major;
};

struct FromHostArguments {
  Header header;
  Device* client;
  const std::byte* data;
  int type;
  List<int64_t> dimensions;
  // In bytes. None if the array is dense and row-major.
  List<int64_t> strides;
  // How long the caller keeps the data. hlov copies it at once.
  int lifetime;
  Device* device;
  Device* memory;
  const Layout* layout;
  Event* done;
  Buffer* result;
};

struct ToHostArguments {
  Header header;
  Buffer* self;
  const Layout* layout;
  // Null to ask for the size.
  void* data;
  size_t size;
  Event* done;
};

struct CopyArguments {
  Header header;
  Buffer* self;
  Device* target;
  Buffer* result;
};

absl::Status CheckLayout(const Layout* layout) {
  if (!layout || layout->IsRowMajor()) return absl::OkStatus();
  return Unsupported("hlov keeps JAX's arrays in row-major order");
}

bool IsDense(const Shape& shape, IntSpan strides) {
  const IntList dense = shape.strides();
  for (size_t d = 0; d < strides.size(); ++d) {
    if (shape.dimensions()[d] > 1 && strides[d] != dense[d] * ByteWidth(shape.type())) return false;
  }
  return true;
}

template <typename Element>
void GatherRow(const std::byte* from, int64_t stride, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * sizeof(Element), from + i * stride, sizeof(Element));
}

// For an array that is not dense, and so has a rank of at least one.
void Gather(const Shape& shape, IntSpan strides, const std::byte* from, std::byte* to) {
  const int width = ByteWidth(shape.type());
  auto* gather_row = GatherRow<uint8_t>;
  if (width == 2) gather_row = GatherRow<uint16_t>;
  if (width == 4) gather_row = GatherRow<uint32_t>;
  if (width == 8) gather_row = GatherRow<uint64_t>;
  if (width == 16) gather_row = GatherRow<std::complex<double>>;
  IntList rows = shape.dimensions();
  const int64_t length = rows.back();
  rows.pop_back();
  ForEachIndex(rows, [&](const IntList& row) {
    const int64_t offset = std::inner_product(row.begin(), row.end(), strides.begin(), int64_t{0});
    gather_row(from + offset, strides.back(), length, to);
    to += length * width;
  });
}

// Compiled code relies on the unused bits of a byte being zero.
void ClearUnusedBits(ElementType type, std::vector<std::byte>& elements) {
  const auto mask = static_cast<std::byte>((1 << BitWidth(type)) - 1);
  for (std::byte& element : elements) element &= mask;
}

absl::Status FromHost(FromHostArguments& call) {
  if (call.type <= 0 || call.type >= std::ssize(kTypesByCode))
    return Unsupported("hlov does not know PJRT's type ", call.type);
  HLOV_RETURN_IF_ERROR(CheckLayout(call.layout));
  const Shape shape = Shape::Array(kTypesByCode[call.type], call.dimensions.span());
  HLOV_ASSIGN_OR_RETURN(DeviceBuffer memory,
                        DeviceBuffer::Allocate(CurrentSettings().backend, shape.byte_size()));
  const bool is_dense = shape.byte_size() == 0 || IsDense(shape, call.strides.span());
  const bool has_unused_bits = BitWidth(shape.type()) < 8;
  if (is_dense && !has_unused_bits) {
    HLOV_RETURN_IF_ERROR(memory.Upload(call.data));
  } else {
    std::vector<std::byte> staged(shape.byte_size());
    if (is_dense) {
      std::copy_n(call.data, staged.size(), staged.data());
    } else {
      Gather(shape, call.strides.span(), call.data, staged.data());
    }
    if (has_unused_bits) ClearUnusedBits(shape.type(), staged);
    HLOV_RETURN_IF_ERROR(memory.Upload(staged.data()));
  }
  call.done = ReadyEvent();
  call.result = new Buffer(shape, std::move(memory));
  return absl::OkStatus();
}

absl::Status ToHost(ToHostArguments& call) {
  HLOV_RETURN_IF_ERROR(CheckLayout(call.layout));
  HLOV_ASSIGN_OR_RETURN(const DeviceBuffer memory, call.self->memory());
  call.done = ReadyEvent();
  if (!call.data) {
    call.size = memory.bytes();
    return absl::OkStatus();
  }
  if (std::cmp_less(call.size, memory.bytes()))
    return Invalid("the array has ", memory.bytes(), " bytes");
  return memory.Download(call.data);
}

absl::Status Copy(CopyArguments& call) {
  HLOV_ASSIGN_OR_RETURN(const DeviceBuffer memory, call.self->memory());
  HLOV_ASSIGN_OR_RETURN(DeviceBuffer clone, memory.Clone());
  call.result = new Buffer(call.self->shape(), std::move(clone));
  return absl::OkStatus();
}

absl::Status Deleted() { return Invalid("Buffer has been deleted or donated."); }

}  // namespace

int CodeOf(ElementType type) {
  return static_cast<int>(absl::c_find(kTypesByCode, type) - kTypesByCode);
}

absl::StatusOr<DeviceBuffer> Buffer::memory() const {
  const std::lock_guard lock(mutex_);
  if (!memory_) return Deleted();
  return *memory_;
}

void Buffer::Delete() {
  const std::lock_guard lock(mutex_);
  memory_.reset();
}

absl::Status Buffer::AddReference() {
  const std::lock_guard lock(mutex_);
  if (!memory_) return Deleted();
  references_.push_back(*memory_);
  return absl::OkStatus();
}

absl::Status Buffer::DropReference() {
  const std::lock_guard lock(mutex_);
  if (references_.empty()) return Invalid("the buffer has no outside reference");
  references_.pop_back();
  return absl::OkStatus();
}

void ServeBuffers(Api& api) {
  using enum Slot;
  api.Serve<FromHostArguments>(kClientBufferFromHost, [](auto& call) { return FromHost(call); });
  api.Serve<ToHostArguments>(kBufferToHost, [](auto& call) { return ToHost(call); });
  for (const Slot slot : {kBufferCopyToDevice, kBufferCopyToMemory})
    api.Serve<CopyArguments>(slot, [](auto& call) { return Copy(call); });

  api.Serve<On<Buffer>>(kBufferDestroy, [](auto& call) { delete call.self; });
  api.Serve<On<Buffer>>(kBufferDelete, [](auto& call) { call.self->Delete(); });
  api.Serve<On<Buffer>>(kBufferAddReference, [](auto& call) { return call.self->AddReference(); });
  api.Serve<On<Buffer>>(kBufferDropReference,
                        [](auto& call) { return call.self->DropReference(); });

  api.Serve<Get<Buffer, int>>(kBufferType,
                              [](auto& call) { call.result = CodeOf(call.self->shape().type()); });
  for (const Slot slot : {kBufferDimensions, kBufferUnpaddedDimensions})
    api.Serve<Get<Buffer, List<int64_t>>>(
        slot, [](auto& call) { call.result.Set(call.self->shape().dimensions()); });
  api.Serve<Get<Buffer, List<size_t>>>(kBufferDynamicDimensions,
                                       [](auto& call) { call.result = {}; });
  api.Serve<Get<Buffer, size_t>>(kBufferBytes,
                                 [](auto& call) { call.result = call.self->shape().byte_size(); });
  api.Serve<Get<Buffer, bool>>(kBufferIsDeleted,
                               [](auto& call) { call.result = !call.self->memory().ok(); });
  api.Serve<Get<Buffer, bool>>(
      kBufferIsOnCpu, [](auto& call) { call.result = CurrentSettings().backend == Backend::kCpu; });
  api.Serve<Get<Buffer, Event*>>(kBufferReadyEvent, [](auto& call) { call.result = ReadyEvent(); });
  for (const Slot slot : {kBufferUnsafePointer, kBufferAddress}) {
    api.Serve<Get<Buffer, void*>>(slot, [](auto& call) {
      const absl::StatusOr<DeviceBuffer> memory = call.self->memory();
      if (memory.ok()) call.result = memory->address();
      return memory.status();
    });
  }
}

}  // namespace hlov::pjrt
