// Image files.
#pragma once

#include <string>

#include "support/files.h"
#include "vision/picture.h"

namespace qport {

// Whether the name marks the file as a picture, even of a kind that cannot be decoded.
bool has_image_extension(const Path& path);

// Upright RGB, whatever the file's own form. Refuses a damaged file by name.
Picture read_picture(const Path& path);

// Refuses what read_picture() would, at less cost.
void check_picture(const Path& path);

// The bytes of an RGB picture's file, in the format of an extension such as ".jpg".
std::string encode_picture(const Picture& picture, const std::string& extension);

// Otherwise this happens with the first picture. It refuses an installation that lacks the codecs.
void load_image_codec();

}  // namespace qport
