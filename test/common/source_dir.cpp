// Alone in its file, since the checkout's path would otherwise defeat the compiler cache for more.
#include "test/common/helpers.h"

namespace qport::test {

Path source_path(const Path& relative) { return Path(QPORT_SOURCE_DIR) / relative; }

}  // namespace qport::test
