#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <set>

#include "apps/commands.h"
#include "apps/models.h"
#include "evaluation/running/session_pool.h"
#include "evaluation/samples/npy.h"
#include "evaluation/samples/sample_set.h"
#include "formats/output_ledger.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

constexpr size_t kRunsPerWorker = 4;  // between writes
constexpr std::string_view kRowsFile = "output_rows.txt";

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

bool is_named_as_output(const Path& file) {
  const std::string name = file.filename();
  const size_t digits = name.find_first_of("0123456789");
  return digits != std::string::npos && name == output_file_name(std::strtoul(&name[digits], nullptr, 10));
}

// A command can be repeated even if it writes into the folder of its samples.
bool is_earlier_output(const Path& file, const Path& folder) {
  std::error_code ignored;
  return is_named_as_output(file) && std::filesystem::equivalent(file.parent_path(), folder, ignored) &&
         authorship_of(file) == Authorship::Own;
}

// Returns the outputs of an earlier model that had more, which would pass for this one's.
std::set<Path> check_output_folder(const Path& folder, size_t outputs) {
  require(!is_file(folder), "cannot write into {}: it is a file; name a folder", folder.string());
  require_replaceable(folder / kRowsFile);
  std::set<Path> earlier;
  std::error_code absent;
  for (const Path& file : std::filesystem::directory_iterator(folder, absent)) {
    if (is_named_as_output(file)) earlier.insert(file);
  }
  for (const Path& file : earlier) require_replaceable(file);
  for (size_t index = 0; index < outputs; ++index) earlier.erase(folder / output_file_name(index));
  return earlier;
}

// Writes one line for each row.
std::vector<std::string> write_row_names(const SampleSet& samples, const Path& file) {
  std::vector<std::string> names;
  std::string lines;
  for (int64_t row = 0; row < samples.rows(); ++row) {
    names.push_back(samples.row_name(row));
    lines += printable_line(names.back()) + "\n";
  }
  write_file(file, lines);
  return names;
}

}  // namespace

Outcome run_command(const Request& request) {
  const FileFilter left_out = [&](const Path& file) { return is_earlier_output(file, request.output); };
  const Graph graph = open_model_for(request.model, request.import, request.samples, left_out).graph;
  const SampleSet samples(graph, {.sources = request.samples,
                                  .preprocessing = request.preprocessing_for(graph),
                                  .exact = true,
                                  .preprocessing_demanded = request.has_image_options(),
                                  .left_out = left_out});
  const std::set<Path> stale = check_output_folder(request.output, graph.outputs.size());
  StagedOutput staged(request.output);
  std::filesystem::create_directory(staged.path());
  std::vector<OutputFile> files;
  for (const Port& port : graph.outputs) {
    const std::string name = output_file_name(files.size());
    files.emplace_back(staged.path() / name, request.output / name, graph.type(port.tensor), samples);
  }
  run_samples(graph, samples, request.isa, files);
  const std::vector<std::string> rows = write_row_names(samples, staged.path() / kRowsFile);
  staged.commit();
  for (const Path& file : stale) std::filesystem::remove(file);

  Outcome outcome;
  Json outputs = Json::array();
  for (size_t index = 0; index < files.size(); ++index) {
    const std::string& name = graph.outputs[index].name;
    const OutputFile& file = files[index];
    outcome.text += text("Wrote {}: '{}' {}\n", file.path().string(), name, to_string(file.shape()));
    outputs.push(Json::object({{"name", name}, {"file", file.path().string()}, {"shape", file.shape()}}));
  }
  outcome.text += text("Wrote {}: the sample of each row\n", (request.output / kRowsFile).string());
  outcome.json = Json::object({{"runs", samples.size()}, {"outputs", outputs}, {"rows", rows}});
  return outcome;
}

}  // namespace qport
