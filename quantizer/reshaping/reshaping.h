// Changes to the float graph that make up for per-tensor scales. Each leaves the float result alone. Those
// that return a graph return nothing when they have nothing to change.
#pragma once

#include <optional>

#include "quantizer/calibration/calibration.h"
#include "quantizer/plan.h"

namespace qport::quantizer {

// A global average is far narrower than its map, so where it must keep the map's scale it gets few codes.
// Written as a depthwise layer, it has a scale of its own.
void turn_averages_into_layers(Graph& graph, const Settings& settings);

// A mask or a pad may hold values far beyond those that its readers can tell apart. They are brought in, so
// that they do not set a range. This serves every target, and is exact over the calibrated range.
std::optional<Graph> bound_constants(const Calibration& calibration, const Settings& settings);

// A last layer may give unlike quantities, such as boxes and scores. Where it must write codes, each gets a
// layer of its own, and they are joined in float.
std::optional<Graph> separate_quantities(const Calibration& calibration, const Settings& settings);

// Evens out the channels of queries, keys and values, for every target whose attention is in integers. It
// calibrates on a few samples of its own.
void balance_attention(Graph& graph, const Settings& settings, UsedSamples& samples, size_t bins);

// Repeats the channels whose rounding costs most. Equalization gives each copy another gain, so their errors
// differ and average out. It calibrates on a few samples of its own.
void repeat_sensitive_channels(Graph& graph, const Settings& settings, UsedSamples& samples, size_t bins);

// Takes each channel's mean out of the linear maps between layers, where that narrows them.
std::optional<Graph> centre_channels(const Calibration& calibration, const Settings& settings);

// Gives gains and offsets to the tensors that integer layers take from float operators, or hand to them.
std::optional<Graph> equalize_at_float_borders(const Calibration& calibration, const Settings& settings);

// Scales narrow channels up to their tensor's range, and their readers' weights down. Under a finite clamp
// such as ReLU6 this is exact over the calibrated range.
std::optional<Graph> equalize_ranges(const Calibration& calibration, const Settings& settings);

// Gives the small values of the first SiLU that is too coarse a finer step. It runs after equalization.
std::optional<Graph> split_first_tail(const Calibration& calibration, const Settings& settings);

// Where an activation lets no gain through and cannot have a gate of its own, a depthwise layer behind it
// suffers most. So each chain of convolution, such functions and depthwise layer is cut into groups of
// channels with like ranges, each in tensors of its own. The multiply-accumulates stay the same.
std::optional<Graph> split_channels(const Calibration& calibration, const Settings& settings);

}  // namespace qport::quantizer
