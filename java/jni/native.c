/* The methods of qport.Native. Where JNI fails to allocate, it has thrown, and what is returned is not used.
 */
#include <jni.h>
#include <qport.h>
#include <stdlib.h>
#include <string.h>

#define METHOD(result, name) JNIEXPORT result JNICALL Java_qport_Native_##name

static qport_session* session_of(jlong handle) { return (qport_session*)(intptr_t)handle; }

static jbyteArray bytes_of(JNIEnv* env, const char* text) {
  if (text == NULL) return NULL;
  const jsize length = (jsize)strlen(text);
  jbyteArray bytes = (*env)->NewByteArray(env, length);
  if (bytes != NULL) (*env)->SetByteArrayRegion(env, bytes, 0, length, (const jbyte*)text);
  return bytes;
}

static size_t size_of(JNIEnv* env, jobject buffer) {
  return (size_t)(*env)->GetDirectBufferCapacity(env, buffer);
}

static void hand_over(JNIEnv* env, qport_session* session, jlongArray result) {
  const jlong handle = (jlong)(intptr_t)session;
  (*env)->SetLongArrayRegion(env, result, 0, 1, &handle);
}

static const qport_port* port_of(jlong handle, jboolean input, jint index) {
  return (input ? qport_input : qport_output)(session_of(handle), index);
}

METHOD(jbyteArray, lastError)(JNIEnv* env, jclass type) { return bytes_of(env, qport_last_error()); }

METHOD(jint, openFile)(JNIEnv* env, jclass type, jbyteArray path, jint threads, jlongArray result) {
  jbyte* text = (*env)->GetByteArrayElements(env, path, NULL);
  if (text == NULL) return QPORT_OUT_OF_MEMORY;
  qport_session* session = NULL;
  const qport_status status = qport_open_file((const char*)text, threads, &session);
  (*env)->ReleaseByteArrayElements(env, path, text, JNI_ABORT);
  hand_over(env, session, result);
  return status;
}

METHOD(jint, openMemory)(JNIEnv* env, jclass type, jobject bytes, jint threads, jlongArray result) {
  qport_session* session = NULL;
  const qport_status status =
      qport_open_memory((*env)->GetDirectBufferAddress(env, bytes), size_of(env, bytes), threads, &session);
  hand_over(env, session, result);
  return status;
}

METHOD(jint, openDescriptor)
(JNIEnv* env, jclass type, jint descriptor, jlong offset, jlong length, jint threads, jlongArray result) {
  qport_session* session = NULL;
  const qport_status status = qport_open_descriptor(descriptor, offset, length, threads, &session);
  hand_over(env, session, result);
  return status;
}

METHOD(void, close)(JNIEnv* env, jclass type, jlong handle) { qport_close(session_of(handle)); }

METHOD(jbyteArray, portName)(JNIEnv* env, jclass type, jlong handle, jboolean input, jint index) {
  const qport_port* port = port_of(handle, input, index);
  return port == NULL ? NULL : bytes_of(env, port->name);
}

METHOD(jlongArray, portShape)(JNIEnv* env, jclass type, jlong handle, jboolean input, jint index) {
  const qport_shape shape = port_of(handle, input, index)->shape;
  jlongArray sizes = (*env)->NewLongArray(env, (jsize)shape.rank);
  if (sizes != NULL) (*env)->SetLongArrayRegion(env, sizes, 0, (jsize)shape.rank, (const jlong*)shape.sizes);
  return sizes;
}

METHOD(jbyteArray, className)(JNIEnv* env, jclass type, jlong handle, jint index) {
  return bytes_of(env, qport_class_name(session_of(handle), index));
}

METHOD(jfloatArray, preprocessing)(JNIEnv* env, jclass type, jlong handle, jint index) {
  const qport_preprocessing* steps = qport_input_preprocessing(session_of(handle), index);
  if (steps == NULL) return NULL;
  const jfloat fields[] = {(jfloat)steps->width,    (jfloat)steps->height,
                           (jfloat)steps->channels, (jfloat)steps->channels_last,
                           (jfloat)steps->fit,      (jfloat)steps->interpolation,
                           (jfloat)steps->color,    steps->crop_ratio,
                           steps->mean[0],          steps->mean[1],
                           steps->mean[2],          steps->deviation[0],
                           steps->deviation[1],     steps->deviation[2]};
  const jsize count = sizeof fields / sizeof *fields;
  jfloatArray result = (*env)->NewFloatArray(env, count);
  if (result != NULL) (*env)->SetFloatArrayRegion(env, result, 0, count, fields);
  return result;
}

METHOD(jint, setInput)(JNIEnv* env, jclass type, jlong handle, jint index, jfloatArray values) {
  const jsize count = (*env)->GetArrayLength(env, values);
  jfloat* first = (*env)->GetFloatArrayElements(env, values, NULL);
  if (first == NULL) return QPORT_OUT_OF_MEMORY;
  const qport_status status = qport_set_input(session_of(handle), index, first, count);
  (*env)->ReleaseFloatArrayElements(env, values, first, JNI_ABORT);
  return status;
}

METHOD(jint, setPicture)
(JNIEnv* env, jclass type, jlong handle, jint index, jint format, jint width, jint height, jint rotation,
 jobjectArray planes, jintArray strides) {
  qport_picture picture = {.format = format, .width = width, .height = height, .rotation = rotation};
  for (jsize i = 0; i < (*env)->GetArrayLength(env, planes); ++i) {
    jobject bytes = (*env)->GetObjectArrayElement(env, planes, i);
    jint pair[2];
    (*env)->GetIntArrayRegion(env, strides, 2 * i, 2, pair);
    picture.planes[i] =
        (qport_plane){(*env)->GetDirectBufferAddress(env, bytes), size_of(env, bytes), pair[0], pair[1]};
  }
  return qport_set_picture(session_of(handle), index, &picture);
}

METHOD(jint, run)(JNIEnv* env, jclass type, jlong handle) { return qport_run(session_of(handle)); }

METHOD(jint, viewOutput)(JNIEnv* env, jclass type, jlong handle, jint index, jobjectArray view) {
  const float* values = NULL;
  const qport_status status = qport_view_output(session_of(handle), index, &values);
  if (status != QPORT_OK || values == NULL) return status;
  const size_t bytes = qport_output(session_of(handle), index)->elements * sizeof *values;
  jobject buffer = (*env)->NewDirectByteBuffer(env, (void*)values, (jlong)bytes);
  if (buffer != NULL) (*env)->SetObjectArrayElement(env, view, 0, buffer);
  return status;
}

METHOD(jint, boxes)
(JNIEnv* env, jclass type, jlong handle, jfloat least_confidence, jfloat most_overlap, jobject boxes,
 jintArray result) {
  size_t count = 0;
  const qport_status status = qport_get_boxes(session_of(handle), least_confidence, most_overlap,
                                              (*env)->GetDirectBufferAddress(env, boxes),
                                              size_of(env, boxes) / sizeof(qport_box), &count);
  const jint found = (jint)count;
  (*env)->SetIntArrayRegion(env, result, 0, 1, &found);
  return status;
}

METHOD(jint, resize)(JNIEnv* env, jclass type, jlong handle, jintArray ranks, jlongArray sizes) {
  const jsize count = (*env)->GetArrayLength(env, ranks);
  jlong* all_sizes = (*env)->GetLongArrayElements(env, sizes, NULL);
  if (all_sizes == NULL) return QPORT_OUT_OF_MEMORY;
  qport_shape* shapes = calloc(count, sizeof *shapes);
  const jlong* next = all_sizes;
  for (jsize i = 0; shapes != NULL && i < count; ++i) {
    jint rank = 0;
    (*env)->GetIntArrayRegion(env, ranks, i, 1, &rank);
    shapes[i] = (qport_shape){rank, (const int64_t*)next};
    next += rank;
  }
  const qport_status status = qport_resize(session_of(handle), shapes, count);
  free(shapes);
  (*env)->ReleaseLongArrayElements(env, sizes, all_sizes, JNI_ABORT);
  return status;
}
