#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "apps/commands.h"
#include "apps/models.h"
#include "evaluation/npy.h"
#include "evaluation/running/session_pool.h"
#include "evaluation/sample_set.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

constexpr size_t kRunsPerWorker = 4;  // between writes

// One output of all runs, joined on its first axis and written as it comes.
class OutputFile {
 public:
  OutputFile(const Path& staged, Path shown, const TensorType& port, const SampleSet& samples)
      : shown_(std::move(shown)),
        dtype_(port.quantized() ? DataType::F32 : port.dtype),
        layout_(port.layout),
        shape_(joined_shape(port, samples)),
        unwritten_(element_count(shape_) * info(dtype_).bytes),
        file_(std::fopen(staged.c_str(), "wb"), std::fclose) {
    check(file_ != nullptr);
    write(std::as_bytes(std::span<const char>(npy_header(dtype_, shape_))));
  }

  void append(const Array& output) {
    const Array values = plain_values(output).in_layout(layout_);
    const size_t count = std::min(unwritten_, values.bytes().size());
    write(values.bytes().first(count));
    unwritten_ -= count;
  }

  void finish() { check(std::fclose(file_.release()) == 0); }

  const Path& path() const { return shown_; }
  const Shape& shape() const { return shape_; }

 private:
  // Rows that only filled up the last batch are left out.
  static Shape joined_shape(const TensorType& port, const SampleSet& samples) {
    const auto runs = static_cast<int64_t>(samples.size());
    if (port.rank() == 0) return runs == 1 ? Shape{} : Shape{runs};
    Shape shape = port.layout.plain() ? port.shape : stored_shape(port.shape, port.layout);
    const bool by_rows = port.layout.order.front() == 0 && shape.front() % samples.batch() == 0;
    shape.front() = by_rows ? shape.front() / samples.batch() * samples.rows() : shape.front() * runs;
    return shape;
  }

  void write(std::span<const std::byte> bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1);
  }

  void check(bool succeeded) const {
    if (!succeeded) refuse("cannot write {}: {}", shown_.string(), std::strerror(errno));
  }

  Path shown_;
  DataType dtype_;
  Layout layout_;
  Shape shape_;
  size_t unwritten_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

void run_samples(const Graph& graph, const SampleSet& samples, const std::string& isa,
                 std::vector<OutputFile>& files) {
  SessionPool pool(graph, isa, samples.size());
  Progress progress("running", samples.size());
  const size_t step = kRunsPerWorker * thread_count();
  for (size_t first = 0; first < samples.size(); first += step) {
    std::vector<std::vector<Array>> results(std::min(step, samples.size() - first));
    parallel_for(results.size(), [&](size_t run, size_t worker) {
      results[run] = pool.run(worker, samples.load(first + run));
      progress.advance();
    });
    for (const std::vector<Array>& outputs : results) {
      for (size_t output = 0; output < files.size(); ++output) files[output].append(outputs[output]);
    }
  }
  for (OutputFile& file : files) file.finish();
}

std::string output_file_name(size_t index) { return text("output_{}.npy", index); }

}  // namespace

Outcome run_command(const Request& request) {
  const Graph graph = open_model_for(request.model, request.import, request.samples).graph;
  const SampleSet samples(graph, {.sources = request.samples,
                                  .preprocessing = request.preprocessing_over(graph.preprocessing),
                                  .exact = true});
  require(!is_file(request.output), "cannot write into {}: it is a file; name a folder",
          request.output.string());
  StagedOutput staged(request.output);
  std::filesystem::create_directory(staged.path());
  std::vector<OutputFile> files;
  for (const Port& port : graph.outputs) {
    const std::string name = output_file_name(files.size());
    files.emplace_back(staged.path() / name, request.output / name, graph.type(port.tensor), samples);
  }
  run_samples(graph, samples, request.isa, files);
  staged.commit();
  if (const Path stale = request.output / output_file_name(files.size()); is_file(stale)) {
    warn("{} is left from an earlier run; this model has {} output(s)", stale.string(), files.size());
  }

  Outcome outcome;
  Json outputs = Json::array();
  for (size_t index = 0; index < files.size(); ++index) {
    const std::string& name = graph.outputs[index].name;
    const OutputFile& file = files[index];
    outcome.text += text("Wrote {}: '{}' {}\n", file.path().string(), name, to_string(file.shape()));
    outputs.push(Json::object({{"name", name}, {"file", file.path().string()}, {"shape", file.shape()}}));
  }
  outcome.json = Json::object({{"runs", samples.size()}, {"outputs", outputs}});
  return outcome;
}

}  // namespace qport
