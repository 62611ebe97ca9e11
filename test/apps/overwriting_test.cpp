// qport replaces only what it wrote itself and nobody has edited since, and never an input.
#include <catch2/catch.hpp>

#include "evaluation/samples/npy.h"
#include "ir/file/qpm.h"
#include "test/apps/program.h"
#include "test/evaluation/fixtures.h"

namespace qport {
namespace {

using Catch::Contains;
using test::Workplace;

void check_keeps(const Workplace& work, const Path& file, const std::string& command,
                 const std::string& reason) {
  INFO(command);
  const std::string before = work.text_of(file);
  const test::Finished finished = work.run(command);
  CHECK(finished.status == 1);
  CHECK_THAT(finished.errors, Contains(reason));
  CHECK(work.text_of(file) == before);
}

// "one.qpm" and "two.qpm", with that many outputs, and their samples "x.npy".
void prepare_small_job(const Workplace& work) {
  Graph graph = test::channel_means({1, 3, 2, 2});
  save_qpm(graph, work / "one.qpm");
  Builder(graph).output("again", graph.outputs[0].tensor);
  save_qpm(graph, work / "two.qpm");
  write_npy(work / "x.npy", test::Random().floats({2, 3, 2, 2}));
}

const std::vector<std::pair<std::string, std::string>> kCommandsAndFiles = {
    {"qport convert ../one.qpm -o m.qpm", "m.qpm"},
    {"qport export ../one.qpm -o m.onnx", "m.onnx"},
    {"qport export ../one.qpm --target nnapi -o android", "android/model.c"},
    {"qport run ../one.qpm --input ../x.npy -o out", "out/output_0.npy"},
    {"qport compare ../one.qpm ../one.qpm --data ../x.npy --report 'a \"b\".html'", "a \"b\".html"}};

TEST_CASE("a command can be repeated, also in a copy of its folder, until its output is edited") {
  const auto [command, file] = GENERATE(from_range(kCommandsAndFiles));
  const Workplace work;
  prepare_small_job(work);
  work.succeed(text("mkdir first && cd first && {0} && {0}", command));
  work.succeed("cp -R first copy && rm -R first && cd copy && " + command);

  std::string edited = work.text_of("copy/" + file);
  edited[edited.size() / 2] ^= 1;
  write_file(work / "copy" / file, edited);
  check_keeps(work, "copy/" + file, "cd copy && " + command, "--force");
  work.succeed(text("cd copy && {0} --force && {0}", command));
  CHECK(work.text_of("copy/" + file) != edited);
}

TEST_CASE("a file that qport did not write is kept, and so is the rest of its folder") {
  const Workplace work;
  prepare_small_job(work);
  work.succeed(
      "qport export one.qpm -o mine.onnx && cat demo/model.onnx >mine.onnx && cp mine.onnx other.onnx");
  check_keeps(work, "mine.onnx", "qport export one.qpm -o mine.onnx", "was edited");
  check_keeps(work, "other.onnx", "qport export one.qpm -o other.onnx", "no record");
  check_keeps(work, "other.onnx", "qport quantize one.qpm --calib absent -o other.onnx", "no record");

  write_file(work / "app/main.c", "mine");
  write_file(work / "app/notes.txt", "mine");
  check_keeps(work, "app/main.c", "qport export one.qpm --target nnapi -o app", "main.c");
  CHECK(work.succeed("ls -A app") == "main.c\nnotes.txt\n");
  work.succeed("qport export one.qpm --target nnapi -o app --force");
  CHECK(work.text_of("app/notes.txt") == "mine");
  work.succeed("touch empty.onnx && qport export one.qpm -o empty.onnx");
}

TEST_CASE("not even --force replaces an input") {
  const Workplace work;
  prepare_small_job(work);
  work.succeed(
      "cp -RL demo/paddle paddle && ln -s one.qpm soft.qpm && ln one.qpm hard.qpm && mkdir set && cp x.npy "
      "set");
  work.succeed("qport run one.qpm --input x.npy -o out && qport export one.qpm --target nnapi -o android");
  write_file(work / "job.toml", "threads = 1\n");
  write_file(work / "labels.txt", "0\n1\n");
  const std::string weights = work.succeed("printf %s paddle/*params");
  for (const auto& [file, command] : std::vector<std::pair<std::string, std::string>>{
           {"one.qpm", "convert one.qpm -o soft.qpm"},
           {"one.qpm", "convert soft.qpm -o hard.qpm"},
           {weights, "convert paddle -o " + weights},
           {"job.toml", "convert one.qpm --config job.toml -o job.toml"},
           {"set/x.npy", "quantize one.qpm --calib set -o set/x.npy"},
           {"labels.txt", "compare one.qpm one.qpm --data x.npy --labels labels.txt --report labels.txt"},
           {"android/model.c", "export android --target nnapi -o android"},
           {"out/output_0.npy", "run one.qpm --input-shape 1,3,1,1 --input image=out/output_0.npy -o out"}}) {
    check_keeps(work, file, text("qport {} --force", command), "which this command reads");
  }
}

TEST_CASE("run says which row is which file, and leaves no stale output") {
  const Workplace work;
  prepare_small_job(work);
  work.succeed("mkdir set && cp x.npy set/b.npy");
  write_npy(work / "set/a.npy", Array({.shape = {3, 2, 2}}));
  work.succeed("qport run two.qpm --input set -o set/out");
  CHECK_THAT(work.succeed("qport run one.qpm --input set -o set/out --json"), Contains("\"b.npy[1]\""));
  CHECK(work.text_of("set/out/output_rows.txt") == "a.npy\nb.npy[0]\nb.npy[1]\n");
  CHECK(work.succeed("ls set/out") == "output_0.npy\noutput_rows.txt\n");

  write_file(work / "set/out/output_7.npy", "mine");
  check_keeps(work, "set/out/output_7.npy", "qport run one.qpm --input x.npy -o set/out", "output_7.npy");
}

}  // namespace
}  // namespace qport
