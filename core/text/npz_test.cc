#include "hlov/core/text/npz.h"

#include "hlov/core/base/files.h"
#include "hlov/core/text/npy.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using namespace std::string_literals;

std::string Npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(NpzTest, EveryTypeAndRankComesBackWithTheSameBytes) {
  Random random(1);
  Leaves arrays;
  for (const TypeInfo& info : kTypes) {
    for (const IntList& sizes : {IntList{}, {0}, {3}, {2, 3}}) {
      if ((info.kind & kArrays) != 0 && !(IsForeignToNumpy(info.type) && info.bits <= 8))
        arrays.push_back(
            RandomLiteral(Shape::Array(info.type, sizes), ValueRange::kWithExtremes, random));
    }
  }
  const ScratchFolder folder;
  for (const char* prefix : {"arg", "arr_"}) {
    ASSERT_THAT(WriteNpz(folder.path() / "a.npz", prefix, arrays), IsOk());
    EXPECT_EQ(OrDie(ReadNpz(folder.path() / "a.npz", "arg")), arrays);
  }
}

TEST(NpzTest, ReadsFortranOrderAndBigEndian) {
  EXPECT_EQ(OrDie(DecodeNpy(Npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }\n",
                                "\0\1\0\2\0\3\1\0"s))),
            Values({"s16[2,2] {{1, 3}, {2, 256}}"})[0]);
}

TEST(NpzTest, SaysWhatIsWrongWithAFile) {
  EXPECT_THAT(DecodeNpy(Npy("{'descr': '<U3', 'fortran_order': False, 'shape': (), }", "")),
              FailsWith("no type for NumPy's '<U3'"));
  EXPECT_THAT(
      DecodeNpy(Npy("{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999,), }", "")),
      FailsWith("its length is not"));
  const ScratchFolder folder;
  const std::filesystem::path file = folder.path() / "a.npz";
  ASSERT_THAT(WriteNpz(file, "x", Values({"s32[] 1"})), IsOk());
  EXPECT_THAT(ReadNpz(file, "arg"), FailsWith("no array named arg0; its keys are x0"));
  EXPECT_THAT(ReadNpz(folder.Write("cut.npz", OrDie(ReadFile(file)).substr(0, 100)), "x"),
              FailsWith("not a whole .npz"));
}

TEST(FilesTest, AFullDiskIsAnError) {
  EXPECT_THAT(WriteFile("/dev/full", "text"), FailsWith("No space left"));
}

}  // namespace
}  // namespace hlov
