// Gives a task answers that a test wrote itself, in place of a model's.
#pragma once

#include "evaluation/tasks/tasks.h"
#include "test/evaluation/fixtures.h"

namespace qport::test {

class TaskBench {
 public:
  // The samples are plain pictures of this size, named 00.png, 01.png and so on.
  TaskBench(Shape input, int samples, Extent picture = {4, 4}) : input_(std::move(input)) {
    const Picture gray = {picture.height, picture.width, 3,
                          std::vector<uint8_t>(picture.height * picture.width * 3, 90)};
    for (int sample = 0; sample < samples; ++sample)
      write_file(folder / text("images/{:02}.png", sample), encode_picture(gray, ".png"));
  }

  void add(const Array& expected, const Array& actual, std::optional<Array> input = {}) {
    answers.push_back({std::ssize(answers), input.value_or(Array({.shape = input_})), {expected}, {actual}});
  }

  ChosenTask choose(const TaskOptions& options = {}) const {
    Graph graph = {.metadata = metadata};
    Builder build(graph);
    build.input("image", {.shape = input_});
    build.output(output_name, build.constant(answers.front().expected.front()));
    const SampleSet samples(graph, {.sources = {folder / "images"},
                                    .preprocessing = {.fit = fit, .mean = {0}, .deviation = {1}}});
    return choose_task(graph, samples, options, answers);
  }

  TaskFigures figures(const TaskOptions& options = {}) const {
    const ChosenTask chosen = choose(options);
    std::vector<SampleOutcome> outcomes;
    for (const SampleAnswers& sample : answers) outcomes.push_back(chosen.task->compare(sample));
    return chosen.task->summarize(outcomes);
  }

  Path saved(const Path& name, std::string_view content) const {
    write_file(folder / name, content);
    return folder / name;
  }

  ScratchFolder folder;
  Metadata metadata;
  std::string output_name = "y";
  ImageFit fit = ImageFit::Stretch;
  std::vector<SampleAnswers> answers;

 private:
  Shape input_;
};

}  // namespace qport::test
