#include <catch2/catch.hpp>

#include "evaluation/labels/class_labels.h"
#include "evaluation/samples/npy.h"
#include "evaluation/samples/sample_set.h"
#include "test/evaluation/fixtures.h"

namespace qport {
namespace {

using Catch::Contains;
using Classes = std::vector<int64_t>;
constexpr int64_t kUnlabelled = -1;

class LabelledFolder {
 public:
  explicit LabelledFolder(std::initializer_list<const char*> files) {
    for (const char* file : files) write_npy(folder_ / "val" / file, Array({.shape = {1, 3, 1, 1}}));
  }

  Classes classes(const std::optional<Path>& labels = {}, const std::vector<std::string>& names = {}) const {
    const SampleSet samples(test::channel_means({1, 3, 1, 1}), {.sources = {folder_ / "val"}});
    Classes classes;
    for (const std::optional<int64_t> label : find_class_labels(samples, labels, {3, names}).of_rows)
      classes.push_back(label.value_or(kUnlabelled));
    return classes;
  }

  Classes classes_by(std::string_view table, const std::string& name = "labels.txt") const {
    write_file(folder_ / name, table);
    return classes(folder_ / name);
  }

 private:
  test::ScratchFolder folder_;
};

std::string as_utf16(std::string_view ascii) {
  std::string wide = "\xFF\xFE";
  for (const char letter : ascii) wide += {letter, '\0'};
  return wide;
}

TEST_CASE("subfolders are classes when there is one for each, or when they are numbered") {
  CHECK(LabelledFolder{"dog/a.npy", "cat/deep/b.npy", "ant/c.npy", "dog/d.npy"}.classes() ==
        Classes{0, 1, 2, 2});
  CHECK(LabelledFolder{"02/a.npy", "1/b.npy"}.classes() == Classes{2, 1});
  CHECK(LabelledFolder{"day/a.npy", "night/b.npy"}.classes().empty());
  CHECK(LabelledFolder{"2023/a.npy", "2024/b.npy"}.classes().empty());
}

TEST_CASE("subfolders that bear the model's own class names are numbered as it numbers them") {
  CHECK(LabelledFolder{"Ant/a.npy", "sea_lion/b.npy"}.classes({}, {"sea lion", "bee", "ant"}) ==
        Classes{2, 0});
  CHECK(LabelledFolder{"test/a.npy", "train/b.npy", "val/c.npy"}.classes().empty());
}

TEST_CASE("a labels file is read as people write it") {
  const LabelledFolder folder{"a 1, b.npy", "c.npy", "sub/d.npy"};
  const std::vector<std::string> tables = {
      "a 1, b.npy 2\nc.npy 0\nsub/d.npy 1\n",
      "a 1, b.npy   2 \r\n\r\nc.npy\t0\r\nsub\\d.npy 1",
      "\xEF\xBB\xBF\"a 1, b.npy\",2\rc.npy,0\rd.npy,1\r",
      "a 1, b.npy,2\nc.npy,0\nd.npy,1\n",
      "My labels;;\n;;\nfile;class;\na 1, b.npy; 2,0;\nC.NPY; 0;\n./sub/d.npy; 1;\n",
      "2 a 1, b.npy\n0 c.npy\n1 sub/d.npy\n",
      "\tid\tlabel\tweight\n0\ta 1, b\t2.0\t7\n1\tc\t0.0\t7\n2\td\t1.0\t7\n",
      "# made by hand\nval/a 1, b.npy 2\nval/c.npy 0\nval/sub/d.npy 1\ntrain/c.npy 2\n",
      "D:\\set\\a 1, b.npy;2\n/mnt/set/c.npy;0\n/mnt/set/sub/d.npy;1\nabsent.npy;1\n",
      "file;kind\na 1, b.npy;sea lion\nc.npy;ant\nd.npy;bee\n",
      as_utf16("a 1, b.npy\t2\r\nc.npy\t0\r\nd.npy\t1\r\n"),
  };
  for (const std::string& table : tables) {
    INFO(table);
    CHECK(folder.classes_by(table) == Classes{2, 0, 1});
  }
}

TEST_CASE("file names match however their accents, case and spaces are stored") {
  const LabelledFolder folder{"a\u202Fb.npy", "cafe\u0301.npy", "\u00FCber.npy"};
  CHECK(folder.classes_by("a b.npy,2\ncaf\u00E9.npy,0\n\u00DCBER.NPY,1\n") == Classes{2, 0, 1});
  CHECK(folder.classes_by("/x/a b.npy,2\n/x/caf\u00E9.npy,0\n/x/u\u0308ber.npy,1\n") == Classes{2, 0, 1});

  const test::Warnings warnings;
  CHECK(folder.classes_by("a b.npy,2\ncaf\xE9.npy,0\n") == Classes{2, kUnlabelled, kUnlabelled});
  CHECK_THAT(warnings.text, Contains("not UTF-8"));
}

TEST_CASE("labels without names follow the order of the samples") {
  const LabelledFolder folder{"01.npy", "02.npy", "10.npy"};
  CHECK(folder.classes_by("label\n2\n0\n1\n") == Classes{2, 0, 1});
  const Array numbers = Array::integers({.dtype = DataType::I64, .shape = {3}}, Classes{1, 1, 0});
  const std::string bytes(reinterpret_cast<const char*>(numbers.bytes().data()), numbers.bytes().size());
  CHECK(folder.classes_by(npy_header(DataType::I64, {3}) + bytes, "labels.npy") == Classes{1, 1, 0});
  CHECK_THROWS_WITH(folder.classes_by("2\n0\n"), Contains("3 samples"));
  CHECK_THROWS_WITH((LabelledFolder{"2.npy", "10.npy"}.classes_by("0\n1\n")), Contains("in doubt"));
}

TEST_CASE("a doubtful labels file is refused by line, and a gap is warned of") {
  const LabelledFolder folder{"a.npy", "b.npy"};
  CHECK_THROWS_WITH(folder.classes_by("a.npy 1\nb.npy 3\n"),
                    Contains("labels.txt: line 2") && Contains("0 to 2"));
  CHECK_THROWS_WITH(folder.classes_by("a.npy 1\nb.npy 1\na.npy 2\n"), Contains("line 3"));
  CHECK_THROWS_WITH(folder.classes_by("a.npy 1\nb.npy one\n"), Contains("line 2") && Contains("'one'"));
  CHECK_THROWS_WITH(folder.classes_by("a.npy,1,0\nb.npy,0,2\n"), Contains("several columns"));
  CHECK_THROWS_WITH(folder.classes_by("a.npy cat\nb.npy dog\n"), Contains("class numbers"));
  CHECK_THROWS_WITH(folder.classes_by("x.npy 1\ny.npy 2\n"), Contains("none of the samples"));
  CHECK_THROWS_WITH(folder.classes_by(""), Contains("empty"));

  const test::Warnings warnings;
  CHECK(folder.classes_by("b.npy 1\n") == Classes{kUnlabelled, 1});
  CHECK_THAT(warnings.text, Contains("1 of 2") && Contains("a.npy"));
}

}  // namespace
}  // namespace qport
