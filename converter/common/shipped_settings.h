// The settings that training frameworks ship with a model, in its metadata or in a file beside it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/graph.h"
#include "support/files.h"

namespace qport {

struct ShippedSettings {
  Metadata metadata;
  Preprocessing preprocessing;  // empty unless qport can follow every step
  std::optional<Size2> picture_size;
};

// From an ONNX file's metadata: Ultralytics' names, task and imgsz, and PaddleOCR's character.
ShippedSettings settings_in_properties(const std::map<std::string, std::string>& properties);

// From inference.yml (PaddleClas, PaddleOCR), infer_cfg.yml (PaddleDetection) or deploy.yaml (PaddleSeg).
ShippedSettings settings_in_paddle_folder(const Path& folder);

}  // namespace qport
