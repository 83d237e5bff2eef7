#include "hlov/core/ir/literal.h"

#include <bit>
#include <limits>

#include "hlov/core/base/status.h"
#include "hlov/core/ir/float_formats.h"

namespace hlov {
namespace {

static_assert(std::endian::native == std::endian::little);
static_assert(std::numeric_limits<long double>::digits >= 64);

uint8_t ByteMask(ElementType type) { return (1 << BitWidth(type)) - 1; }

template <typename T>
T Load(const std::byte* data, int64_t i) {
  T value;
  std::memcpy(&value, data + i * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Store(std::byte* data, int64_t i, T value) {
  std::memcpy(data + i * sizeof(T), &value, sizeof(T));
}

// Calls move(row-major byte offset, byte offset under the layout, length) to cover the array.
template <typename Move>
void ForEachPiece(const Shape& shape, const Move& move) {
  if (shape.element_count() == 0) return;
  if (shape.minor_to_major() == Shape::RowMajor(shape.rank())) {
    move(0, 0, shape.byte_size());
    return;
  }
  const int64_t width = ByteWidth(shape.type());
  const IntList strides = shape.strides();
  int64_t logical = 0;
  ForEachIndex(shape.dimensions(), [&](const IntList& index) {
    const int64_t physical = absl::c_inner_product(index, strides, int64_t{0});
    move(logical * width, physical * width, width);
    ++logical;
  });
}

}  // namespace

double RoundedTo(ElementType type, long double value) {
  if (type == ElementType::kF32) return static_cast<float>(value);
  if (type == ElementType::kF64) return static_cast<double>(value);
  return DecodeFloat(Info(type), EncodeFloat(Info(type), value));
}

double LargestFinite(ElementType float_type) {
  return DecodeFloat(Info(float_type), LargestFiniteBits(Info(float_type)));
}

Literal::Literal(const Shape& shape)
    : shape_(shape.extras() == Shape::Extras{} ? shape : shape.WithoutExtras()),
      storage_(std::make_shared<std::byte[]>(shape.byte_size())) {
  HLOV_CHECK(!shape.is_tuple());
}

Literal Literal::OfInt(ElementType type, int64_t value) {
  Literal literal(Shape::Scalar(type));
  literal.SetInt(0, value);
  return literal;
}

Literal Literal::OfNumber(ElementType type, double value) {
  if (!IsInexact(type)) return OfInt(type, static_cast<int64_t>(value));
  Literal literal(Shape::Scalar(type));
  literal.SetComplex(0, value);
  return literal;
}

Literal Literal::FromMemory(const Shape& shape, const std::byte* memory) {
  Literal literal(shape);
  std::byte* data = literal.mutable_data();
  ForEachPiece(shape, [&](int64_t logical, int64_t physical, int64_t length) {
    std::memcpy(data + logical, memory + physical, length);
  });
  return literal;
}

void Literal::ToMemory(const Shape& shape, std::byte* memory) const {
  ForEachPiece(shape, [&](int64_t logical, int64_t physical, int64_t length) {
    std::memcpy(memory + physical, storage_.get() + logical, length);
  });
}

std::byte* Literal::mutable_data() {
  if (storage_.use_count() > 1) {
    Literal own(shape_);
    std::memcpy(own.storage_.get(), storage_.get(), shape_.byte_size());
    storage_ = std::move(own.storage_);
  }
  return storage_.get();
}

Literal Literal::Reinterpreted(const Shape& shape) const {
  HLOV_CHECK(shape.byte_size() == shape_.byte_size());
  Literal literal = *this;
  literal.shape_ = shape;
  return literal;
}

uint64_t Literal::Bits(int64_t i) const {
  switch (ByteWidth(type())) {
    case 1: return Load<uint8_t>(storage_.get(), i) & ByteMask(type());
    case 2: return Load<uint16_t>(storage_.get(), i);
    case 4: return Load<uint32_t>(storage_.get(), i);
    case 8: return Load<uint64_t>(storage_.get(), i);
    default: HLOV_UNREACHABLE();
  }
}

int64_t Literal::Int(int64_t i) const {
  // Shifting the sign bit to the top and back extends it.
  const int unused_bits = IsSigned(type()) ? 64 - BitWidth(type()) : 0;
  return static_cast<int64_t>(Bits(i) << unused_bits) >> unused_bits;
}

double Literal::Real(int64_t i) const {
  if (type() == ElementType::kF32) return Load<float>(storage_.get(), i);
  if (type() == ElementType::kF64) return Load<double>(storage_.get(), i);
  return DecodeFloat(Info(type()), Bits(i));
}

std::complex<double> Literal::Complex(int64_t i) const {
  if (type() == ElementType::kC64) return Load<std::complex<float>>(storage_.get(), i);
  if (type() == ElementType::kC128) return Load<std::complex<double>>(storage_.get(), i);
  return Real(i);
}

void Literal::SetBits(int64_t i, uint64_t bits) {
  switch (ByteWidth(type())) {
    case 1: Store(mutable_data(), i, static_cast<uint8_t>(bits & ByteMask(type()))); break;
    case 2: Store(mutable_data(), i, static_cast<uint16_t>(bits)); break;
    case 4: Store(mutable_data(), i, static_cast<uint32_t>(bits)); break;
    case 8: Store(mutable_data(), i, bits); break;
    default: HLOV_UNREACHABLE();
  }
}

void Literal::SetInt(int64_t i, int64_t value) {
  SetBits(i, IsPred(type()) ? uint64_t{value != 0} : static_cast<uint64_t>(value));
}

void Literal::SetReal(int64_t i, long double value) {
  if (type() == ElementType::kF32) {
    Store(mutable_data(), i, static_cast<float>(value));
  } else if (type() == ElementType::kF64) {
    Store(mutable_data(), i, static_cast<double>(value));
  } else {
    SetBits(i, EncodeFloat(Info(type()), value));
  }
}

void Literal::SetComplex(int64_t i, std::complex<double> value) {
  if (type() == ElementType::kC64) {
    Store(mutable_data(), i, std::complex<float>(value));
  } else if (type() == ElementType::kC128) {
    Store(mutable_data(), i, value);
  } else {
    SetReal(i, value.real());
  }
}

void Literal::CopyElement(int64_t to, const Literal& source, int64_t from) {
  const int64_t width = ByteWidth(type());
  std::memmove(mutable_data() + to * width, source.storage_.get() + from * width, width);
}

Literal Literal::ScalarAt(int64_t i) const {
  Literal element(Shape::Scalar(type()));
  element.CopyElement(0, *this, i);
  return element;
}

bool Literal::IsSplat() const {
  if (size() == 0) return false;
  // Compares each element with the next.
  const int64_t width = ByteWidth(type());
  return std::memcmp(storage_.get(), storage_.get() + width, shape_.byte_size() - width) == 0;
}

bool Literal::operator==(const Literal& other) const {
  return shape_.Compatible(other.shape_) && bytes() == other.bytes();
}

}  // namespace hlov
