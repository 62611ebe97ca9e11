# An app that takes the source kit. scripts/test-kit builds it outside the checkout.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES C)

add_subdirectory(qport)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE qport::runtime)
