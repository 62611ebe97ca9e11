// The steps of each command, apart from how they are asked for. docs/commands.md describes them for users.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/converter.h"
#include "evaluation/verdict/limits.h"
#include "quantizer/quantizer.h"
#include "report/views/json.h"

namespace qport {

// What the flags say. Each command reads the fields that it has flags for.
struct Request {
  Path model;
  std::vector<Path> other_models;
  ImportOptions import;
  Path output;

  std::vector<std::string> samples;  // "[NAME=]PATH", from --calib, --data or --input
  Preprocessing preprocessing;
  bool imagenet_preset = false;

  std::optional<std::string> target;
  std::optional<int> api_level;
  std::optional<Layout> io_layout;
  bool pixel_input = false;
  bool integer_ports = false;
  QuantizeOptions quantize;
  TaskOptions task;
  Limits limits;
  bool keep_poor = false;
  std::optional<Path> report;

  std::string isa;
  std::string algorithm;
  std::optional<int> runs;
  bool layers = false;

  bool has_image_options() const;
  // The image flags, laid over the preset and then over what a model remembers.
  Preprocessing preprocessing_over(Preprocessing remembered) const;
  // The same over the model's own. If its framework shipped that, the user is told.
  Preprocessing preprocessing_for(const Graph& model) const;
  void record_preprocessing(const Preprocessing& used, Graph& model) const;
  // Under --pixel-input, makes the preprocessing that the model has recorded part of it.
  void build_in_preprocessing(Graph& model) const;
};

struct Outcome {
  std::string text;
  Json json;
  std::vector<std::string> shortfalls;  // of accuracy; any makes the exit status 3
};

Outcome convert_command(const Request& request);
Outcome quantize_command(const Request& request);
Outcome export_command(const Request& request);
Outcome run_command(const Request& request);
Outcome compare_command(const Request& request);
Outcome inspect_command(const Request& request);
Outcome bench_command(const Request& request);

}  // namespace qport
