/* Runs a classifier on a file of raw 8-bit pixels, scaled to 0..1, and prints the best class.
 *
 *   classify fashion.qpm sneaker.gray
 */
#include <qport.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int holds, const char* message) {
  if (holds) return;
  fprintf(stderr, "classify: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(qport_status status) { require(status == QPORT_OK, qport_last_error()); }

static void read_pixels(const char* path, float* values, size_t count) {
  FILE* file = fopen(path, "rb");
  require(file != NULL, "cannot open the pixel file");
  for (size_t i = 0; i < count; ++i) values[i] = (float)fgetc(file) / 255;
  require(!feof(file) && fgetc(file) == EOF, "the pixel file does not have the size of the model's input");
  fclose(file);
}

int main(int argc, char** argv) {
  require(argc == 3, "usage: classify MODEL.qpm PIXELS");
  qport_session* session = NULL;
  check(qport_open_file(argv[1], 0, &session));
  require(qport_input_count(session) == 1 && qport_output_count(session) == 1, "this is not a classifier");

  const size_t pixel_count = qport_input(session, 0)->elements;
  const size_t class_count = qport_output(session, 0)->elements;
  float* pixels = malloc(pixel_count * sizeof *pixels);
  float* scores = malloc(class_count * sizeof *scores);
  require(pixels && scores, "out of memory");
  read_pixels(argv[2], pixels, pixel_count);

  check(qport_set_input(session, 0, pixels, pixel_count));
  check(qport_run(session));
  check(qport_get_output(session, 0, scores, class_count));

  size_t best = 0;
  for (size_t i = 1; i < class_count; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("class %zu, score %.2f\n", best, scores[best]);

  free(pixels);
  free(scores);
  qport_close(session);
  return EXIT_SUCCESS;
}
