#include "hlov/core/runtime/cuda/libraries.h"

#include "hlov/core/runtime/cuda/library_session.h"

namespace hlov::gpu {
namespace {

absl::StatusOr<LibraryCall> Prepare(const HostSpec&, LibrarySession&) { return LibraryCall(); }

// A real number, or with its second element a complex one.
template <typename T>
alignas(2 * sizeof(T)) constexpr T kOne[2] = {1, 0};

}  // namespace

absl::Status CheckLibrary(CallResult result) {
  if (result.ok()) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(result.symbol, " failed with status ", result.code));
}

int CudaType(ElementType type) {
  const auto* row = absl::c_find_if(kCudaTypes, [&](auto each) { return each.first == type; });
  HLOV_CHECK(row != std::end(kCudaTypes));
  return row->second;
}

const void* One(ElementType type) {
  if (type == ElementType::kS32) return kOne<int32_t>;
  if (ComponentType(type) == ElementType::kF64) return kOne<double>;
  return kOne<float>;
}

const void* Zero() {
  alignas(2 * sizeof(double)) static constexpr double kAllBitsClear[2] = {};
  return kAllBitsClear;
}

absl::Status LibrarySession::AllocateWorkspace() {
  if (workspace_->bytes == 0) return absl::OkStatus();
  const Driver& driver = device_.driver();
  DeviceAddress address = 0;
  HLOV_RETURN_IF_ERROR(driver.Check(driver.allocate(&address, workspace_->bytes)));
  resources_.Add(driver.free, address);
  workspace_->address = reinterpret_cast<void*>(address);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<LibraryCall>> PrepareLibraryCalls(absl::Span<const CallSpec> routines,
                                                             const Device& device, Handle stream,
                                                             Resources& resources) {
  LibrarySession session(device, stream, resources);
  const auto prepare = [&](const auto& spec) { return Prepare(spec, session); };
  std::vector<LibraryCall> calls;
  for (const CallSpec& routine : routines) {
    HLOV_ASSIGN_OR_RETURN(LibraryCall call, std::visit(prepare, routine));
    calls.push_back(std::move(call));
  }
  HLOV_RETURN_IF_ERROR(session.AllocateWorkspace());
  return calls;
}

}  // namespace hlov::gpu
