// What each picture of a line of text says, and the symbols that a recognizer spells it with.
#pragma once

#include "evaluation/labels/unicode.h"
#include "evaluation/samples/sample_set.h"

namespace qport {

using Transcripts = std::vector<std::optional<std::string>>;  // by row

// A table of file names and text, in any form that class labels may have.
Transcripts read_transcripts(const Path& file, const SampleSet& samples);

// A symbol on each line, as PaddleOCR's dictionaries have them, or all on one line.
std::vector<std::string> read_alphabet(const Path& file);

}  // namespace qport
