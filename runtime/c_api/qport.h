/* Runs a .qpm model. docs/c-api.md has an example, and says what stays stable between releases. */
#ifndef QPORT_H
#define QPORT_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this header is C. */
#include <stddef.h>
#include <stdint.h>

#define QPORT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Use a session from one thread at a time. Different sessions are independent. */
typedef struct qport_session qport_session;

typedef enum qport_status {
  QPORT_OK = 0,
  QPORT_REFUSED = 1, /* a file or an argument is not acceptable */
  QPORT_OUT_OF_MEMORY = 2,
  QPORT_INTERNAL_ERROR = 3
} qport_status;

typedef struct qport_shape {
  size_t rank;
  const int64_t* sizes;
} qport_shape;

/* An input or an output. It belongs to its session, and later releases may add fields at the end. */
typedef struct qport_port {
  const char* name;
  qport_shape shape;
  size_t elements;
} qport_port;

/* The library's release, such as "0.1.0". */
QPORT_API const char* qport_version(void);

/* Why this thread's last failed call failed. The text lasts until the thread's next failure. */
QPORT_API const char* qport_last_error(void);

/* Verifies a model and prepares it to run. With 0 threads, it uses every core. On failure *session is NULL.
 * The file is mapped, and must not be changed while the session is open. The bytes are copied. */
QPORT_API qport_status qport_open_file(const char* path, int threads, qport_session** session);
QPORT_API qport_status qport_open_memory(const void* bytes, size_t size, int threads,
                                         qport_session** session);

/* Accepts NULL. */
QPORT_API void qport_close(qport_session* session);

QPORT_API size_t qport_input_count(const qport_session* session);
QPORT_API size_t qport_output_count(const qport_session* session);

/* NULL past the last one. A port lasts until its session is resized or closed. */
QPORT_API const qport_port* qport_input(const qport_session* session, size_t index);
QPORT_API const qport_port* qport_output(const qport_session* session, size_t index);

/* Values are real numbers in row-major order, whatever type the model stores them in. `count` must be the
 * port's `elements`. An input keeps its values from one run to the next. */
QPORT_API qport_status qport_set_input(qport_session* session, size_t index, const float* values,
                                       size_t count);
QPORT_API qport_status qport_run(qport_session* session);
QPORT_API qport_status qport_get_output(const qport_session* session, size_t index, float* values,
                                        size_t count);

/* Gives each input a new shape; set the inputs again afterwards. A refusal leaves the session as it was. */
QPORT_API qport_status qport_resize(qport_session* session, const qport_shape* shapes, size_t count);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
