// Runs each .qpm that standard input names once, between two of the calls that count_plugin.cpp listens for.
#include <unistd.h>

#include <iostream>
#include <string>

#include "ir/file/qpm.h"
#include "runtime/session.h"

int main() {
  for (std::string path; std::getline(std::cin, path);) {
    qport::Session session(qport::load_qpm(path), {.threads = 1});
    getppid();
    session.run();
    getppid();
    std::cout << session.isa() << '\n';
  }
}
