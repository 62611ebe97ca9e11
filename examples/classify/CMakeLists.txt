cmake_minimum_required(VERSION 3.16)
project(classify LANGUAGES C)

find_package(qport 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE qport::runtime)
