// D = alpha op(A) op(B) + beta C + bias, on column-major matrices.

#include "hlov/core/runtime/cuda_sim/simulated_libraries.h"

namespace hlov::gpu {
namespace simulated {
namespace {

// A descriptor of any kind.
struct Attributed {
  int64_t Get(int attribute, int64_t absent) const {
    const auto found = values.find(attribute);
    return found == values.end() ? absent : found->second;
  }

  // By attribute, the size of its value.
  std::map<int, size_t> sizes;
  std::map<int, int64_t> values;
};

struct Operation : Attributed {
  int compute_type;
  ElementType factor_type;
};

struct Layout : Attributed {
  int64_t count() const { return Get(kBatchCount, /*absent=*/1); }
  // All from the first element to the last.
  DeviceVector At(const void* data) const {
    return {.data = data, .type = type, .size = OffsetOf(count() - 1, rows - 1, columns - 1) + 1};
  }
  int64_t OffsetOf(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * Get(kBatchStride, /*absent=*/0) + column * leading + row;
  }

  ElementType type;
  int64_t rows, columns, leading;
};

int CreateProduct(Handle* handle, int compute_type, int factor_type) {
  auto* product =
      new Operation{.compute_type = compute_type, .factor_type = ElementTypeOf(factor_type)};
  product->sizes = {{kTransformOfA, 4}, {kTransformOfB, 4}, {kEpilogue, 4}, {kBiasAddress, 8}};
  *handle = product;
  return kSuccess;
}

int CreateLayout(Handle* handle, int type, uint64_t rows, uint64_t columns, int64_t leading) {
  auto* layout = new Layout{.type = ElementTypeOf(type),
                            .rows = static_cast<int64_t>(rows),
                            .columns = static_cast<int64_t>(columns),
                            .leading = leading};
  layout->sizes = {{kBatchCount, 4}, {kBatchStride, 8}};
  *handle = layout;
  return kSuccess;
}

int CreatePreference(Handle* handle) {
  *handle = new Attributed{.sizes = {{kMostWorkspace, 8},
                                     {kReductionSchemes, 4},
                                     {kAlignmentOfA, 4},
                                     {kAlignmentOfB, 4},
                                     {kAlignmentOfC, 4},
                                     {kAlignmentOfD, 4}}};
  return kSuccess;
}

template <typename T>
int SetAttribute(Handle handle, int attribute, const void* value, size_t bytes) {
  Attributed& object = *static_cast<T*>(handle);
  if (object.sizes[attribute] != bytes) return kBadParameter;
  object.values[attribute] = 0;
  std::memcpy(&object.values[attribute], value, bytes);
  return kSuccess;
}

// A copy of the descriptors, which the caller may change once the call has returned.
struct Problem {
  Problem(Handle product_handle, Handle a_handle, Handle b_handle, Handle d_handle)
      : product(*static_cast<Operation*>(product_handle)),
        a(*static_cast<Layout*>(a_handle)),
        b(*static_cast<Layout*>(b_handle)),
        d(*static_cast<Layout*>(d_handle)),
        transposes_a(product.Get(kTransformOfA, kNotTransposed) == kTransposed),
        transposes_b(product.Get(kTransformOfB, kNotTransposed) == kTransposed),
        has_bias(product.Get(kEpilogue, /*absent=*/0) == kBiasEpilogue),
        terms(transposes_a ? a.rows : a.columns) {}

  bool HasMatchingSizes() const {
    return d.rows == (transposes_a ? a.columns : a.rows) &&
           d.columns == (transposes_b ? b.rows : b.columns) &&
           terms == (transposes_b ? b.columns : b.rows) && a.count() == d.count() &&
           b.count() == d.count();
  }

  bool HasSupportedTypes() const {
    using enum ElementType;
    const int sums = product.compute_type;
    const bool sums_in_f32 = sums == kSumInF32 && product.factor_type == kF32;
    const bool is_uniform = a.type == d.type && b.type == d.type;
    if (ByteWidth(a.type) == 1) {
      const int64_t multiple = a.type == kS8 ? 4 : 16;
      if (!transposes_a || transposes_b || terms % multiple != 0 || d.rows % multiple != 0 ||
          has_bias)
        return false;
      if (a.type == kS8)
        return b.type == kS8 && d.type == kS32 && sums == kSumInS32 && product.factor_type == kS32;
      const bool has_e4m3 = a.type == kF8E4M3FN || b.type == kF8E4M3FN;
      return sums_in_f32 && has_e4m3 && ByteWidth(b.type) == 1 &&
             (ByteWidth(d.type) == 2 || d.type == kF32);
    }
    if (ByteWidth(a.type) == 2)
      return sums_in_f32 && a.type == b.type && (is_uniform || d.type == kF32);
    if (!is_uniform || product.factor_type != d.type || (has_bias && IsComplex(d.type)))
      return false;
    if (ComponentType(d.type) == kF64) return sums == kSumInF64;
    return sums == kSumInF32 || sums == kSumTf32InF32;
  }

  Operation product;
  Layout a, b, d;
  bool transposes_a, transposes_b, has_bias;
  int64_t terms;
};

int RankAlgorithms(Handle, Handle product, Handle a, Handle b, Handle, Handle d, Handle preference,
                   int, MatmulAlgorithm* best, int* found) {
  const Problem problem(product, a, b, d);
  if (!problem.HasMatchingSizes()) return kBadParameter;
  // A GPU would leave such a product to slow code, so here it is an error.
  if (!problem.HasSupportedTypes()) return kBadParameter;
  if (problem.d.count() > std::numeric_limits<uint16_t>::max()) return kCublasUnsupported;
  const int64_t most = static_cast<Attributed*>(preference)->Get(kMostWorkspace, /*absent=*/0);
  *found = std::cmp_greater_equal(most, kWorkspaceBytes) ? 1 : 0;
  *best = {.workspace_bytes = kWorkspaceBytes};
  return kSuccess;
}

template <typename T>
T NumberAt(const Literal& array, int64_t offset) {
  if constexpr (std::is_same_v<T, double>) {
    return IsFloat(array.type()) ? array.Real(offset) : static_cast<double>(array.Int(offset));
  } else {
    return array.Complex(offset);
  }
}

// The lines of one matrix that are multiplied with each other, one after another.
template <typename T>
std::vector<T> ReadLines(const Problem& p, const Layout& layout, const Literal& elements,
                         int64_t matrix, bool lines_are_columns) {
  std::vector<T> lines(layout.rows * layout.columns);
  const int64_t first = layout.OffsetOf(matrix, /*row=*/0, /*column=*/0);
  for (int64_t column = 0; column < layout.columns; ++column) {
    for (int64_t row = 0; row < layout.rows; ++row) {
      T value = NumberAt<T>(elements, first + column * layout.leading + row);
      if constexpr (std::is_same_v<T, double>) {
        if (p.product.compute_type == kSumTf32InF32) value = RoundedToTf32(value);
      }
      lines[lines_are_columns ? column * layout.rows + row : row * layout.columns + column] = value;
    }
  }
  return lines;
}

struct Arguments {
  Literal alpha, beta;
  DeviceVector a, b, c, d, bias;
};

template <typename T>
void Multiply(const Problem& p, const Arguments& arguments) {
  const T alpha = NumberAt<T>(arguments.alpha, 0);
  const T beta = NumberAt<T>(arguments.beta, 0);
  const Literal a = arguments.a.Read();
  const Literal b = arguments.b.Read();
  const Literal bias = p.has_bias ? arguments.bias.Read() : Literal();
  Literal result = arguments.c.Read();
  for (int64_t matrix = 0; matrix < p.d.count(); ++matrix) {
    const std::vector<T> rows = ReadLines<T>(p, p.a, a, matrix, p.transposes_a);
    const std::vector<T> columns = ReadLines<T>(p, p.b, b, matrix, !p.transposes_b);
    ForEachIndex({p.d.columns, p.d.rows}, [&](IntSpan index) {
      const T* row = &rows[index[1] * p.terms];
      const T* column = &columns[index[0] * p.terms];
      T sum = 0;
      for (int64_t i = 0; i < p.terms; ++i) sum += row[i] * column[i];
      if (alpha != T{1}) sum *= alpha;
      const int64_t offset = p.d.OffsetOf(matrix, index[1], index[0]);
      // With a beta of zero, not even a NaN in C shows.
      if (beta != T{0})
        sum += beta == T{1} ? NumberAt<T>(result, offset) : beta * NumberAt<T>(result, offset);
      if (p.has_bias) sum += NumberAt<T>(bias, index[1]);
      SetNumber(result, offset, sum);
    });
  }
  arguments.d.Write(result);
}

int Matmul(Handle, Handle product, const void* alpha, const void* a, Handle a_layout, const void* b,
           Handle b_layout, const void* beta, const void* c, Handle c_layout, void* d,
           Handle d_layout, const void*, void* workspace, size_t, Handle stream) {
  const Problem p(product, a_layout, b_layout, d_layout);
  const auto* bias = reinterpret_cast<const void*>(p.product.Get(kBiasAddress, /*absent=*/0));
  const Arguments arguments{.alpha = ReadFactor(alpha, p.product.factor_type),
                            .beta = ReadFactor(beta, p.product.factor_type),
                            .a = p.a.At(a),
                            .b = p.b.At(b),
                            .c = p.d.At(c),
                            .d = p.d.At(d),
                            .bias = {.data = bias, .type = p.d.type, .size = p.d.rows}};
  std::vector<DeviceVector> arrays = {arguments.a, arguments.b};
  if (p.has_bias) arrays.push_back(arguments.bias);
  if (c != d) arrays.push_back(arguments.c);
  const auto overlaps_d = [&](const DeviceVector& each) { return each.Overlaps(arguments.d); };
  if (c_layout != d_layout || absl::c_any_of(arrays, overlaps_d)) return kBadParameter;
  arrays.push_back(arguments.d);
  constexpr uintptr_t kTensorCoreAlignment = 16;
  for (const DeviceVector& array : arrays) {
    if (reinterpret_cast<uintptr_t>(array.data) % kTensorCoreAlignment != 0) return kBadParameter;
  }
  const auto multiply = IsComplex(p.d.type) ? Multiply<std::complex<double>> : Multiply<double>;
  return Enqueue(stream, arrays, workspace, [=] { multiply(p, arguments); });
}

CublasLt MakeTable() {
  CublasLt calls;
  calls.create.function = Create<LibraryState>;
  calls.destroy.function = Destroy<LibraryState>;
  calls.create_product.function = CreateProduct;
  calls.set_product.function = SetAttribute<Operation>;
  calls.destroy_product.function = Destroy<Operation>;
  calls.create_layout.function = CreateLayout;
  calls.set_layout.function = SetAttribute<Layout>;
  calls.destroy_layout.function = Destroy<Layout>;
  calls.create_preference.function = CreatePreference;
  calls.set_preference.function = SetAttribute<Attributed>;
  calls.destroy_preference.function = Destroy<Attributed>;
  calls.rank_algorithms.function = RankAlgorithms;
  calls.multiply.function = Matmul;
  return calls;
}

}  // namespace
}  // namespace simulated

absl::StatusOr<const CublasLt*> SimulatedCublasLt() {
  static const CublasLt table = simulated::MakeTable();
  return &table;
}

}  // namespace hlov::gpu
