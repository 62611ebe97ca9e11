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

typedef enum qport_pixel_format {
  QPORT_PIXELS_RGBA = 0, /* alpha is ignored */
  QPORT_PIXELS_RGB = 1,
  QPORT_PIXELS_GRAY = 2,
  QPORT_PIXELS_YUV420 = 3,      /* BT.601 with the full range, as from Android's cameras */
  QPORT_PIXELS_YUV420_VIDEO = 4 /* BT.601 with luma from 16 to 235 */
} qport_pixel_format;

/* Sizes and strides are in bytes. A stride of 0 means that there are no gaps. */
typedef struct qport_plane {
  const void* bytes;
  size_t size;
  int32_t row_stride;
  int32_t pixel_stride;
} qport_plane;

typedef struct qport_picture {
  int32_t format; /* a qport_pixel_format */
  int32_t width;  /* as it is stored, before the rotation */
  int32_t height;
  int32_t rotation;      /* the clockwise turn that makes it upright: 0, 90, 180 or 270 */
  qport_plane planes[3]; /* Y, U and V; the other formats have only the first */
} qport_picture;

enum { QPORT_FIT_STRETCH, QPORT_FIT_CROP, QPORT_FIT_LETTERBOX, QPORT_FIT_LINE };
enum { QPORT_INTERPOLATION_BILINEAR, QPORT_INTERPOLATION_BICUBIC, QPORT_INTERPOLATION_NEAREST };
enum { QPORT_COLOR_RGB, QPORT_COLOR_BGR, QPORT_COLOR_GRAY };

/* What qport_set_picture does. It belongs to its session, and later releases may add fields at the end. */
typedef struct qport_preprocessing {
  int32_t width;
  int32_t height;
  int32_t channels;
  int32_t channels_last; /* 1 for NHWC, 0 for NCHW */
  int32_t fit;           /* QPORT_FIT_... */
  int32_t interpolation; /* QPORT_INTERPOLATION_... */
  int32_t color;         /* QPORT_COLOR_... */
  float crop_ratio;      /* the share of the shorter side that a crop keeps */
  float mean[3];         /* value = (level from 0 to 255 - mean) / deviation, in the order of `color` */
  float deviation[3];
} qport_preprocessing;

/* In the pixels of the upright picture, and inside it. */
typedef struct qport_box {
  float left;
  float top;
  float right;
  float bottom;
  float confidence;
  int32_t class_index;
} qport_box;

/* Calls task(work, index) once for each index below `count`, on any threads and in any order, and returns
 * when all have returned. */
typedef void (*qport_parallel_for)(void* pool, void (*task)(void* work, size_t index), void* work,
                                   size_t count);

/* The library's release, such as "0.1.0". */
QPORT_API const char* qport_version(void);

/* Why this thread's last failed call failed. The text lasts until the thread's next failure. */
QPORT_API const char* qport_last_error(void);

/* Verifies a model and prepares it to run. It uses at most one thread for each core, and with 0, that many.
 * On failure *session is NULL. The file is mapped, and must not be changed while the session is open. The
 * bytes are copied. */
QPORT_API qport_status qport_open_file(const char* path, int threads, qport_session** session);
QPORT_API qport_status qport_open_memory(const void* bytes, size_t size, int threads,
                                         qport_session** session);

/* The same for a part of a file, such as an Android asset. A negative length means all from the offset on.
 * The descriptor may be closed afterwards. */
QPORT_API qport_status qport_open_descriptor(int descriptor, int64_t offset, int64_t length, int threads,
                                             qport_session** session);

/* Runs on the caller's pool from now on, in as many tasks at a time as the session has threads. Call it
 * before the first run, and the session starts no thread. NULL goes back to the session's own. */
QPORT_API qport_status qport_use_pool(qport_session* session, qport_parallel_for parallel_for, void* pool);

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

/* The last run's values where they are. They last until the session is run, resized or closed. */
QPORT_API qport_status qport_view_output(qport_session* session, size_t index, const float** values);

/* Sets an input from a picture of any size, resized and normalized as the model records. */
QPORT_API qport_status qport_set_picture(qport_session* session, size_t index, const qport_picture* picture);

/* NULL if the input takes no picture, or the model records no normalization. It lasts as long as a port. */
QPORT_API const qport_preprocessing* qport_input_preprocessing(const qport_session* session, size_t index);

/* The names that the source model gave its classes, in UTF-8. Many have none. NULL past the last one. */
QPORT_API size_t qport_class_count(const qport_session* session);
QPORT_API const char* qport_class_name(const qport_session* session, size_t index);

/* A detector's boxes in the last run's picture, the most confident first. One is dropped if its intersection
 * over union with a better one of its class is above `most_overlap`. 0.25 and 0.7 are the usual limits. */
QPORT_API qport_status qport_get_boxes(qport_session* session, float least_confidence, float most_overlap,
                                       qport_box* boxes, size_t capacity, size_t* count);

/* Gives each input a new shape; set the inputs again afterwards. A refusal leaves the session as it was. */
QPORT_API qport_status qport_resize(qport_session* session, const qport_shape* shapes, size_t count);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
