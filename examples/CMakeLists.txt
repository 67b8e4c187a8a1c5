# Builds one of the examples against the installed library, once with each kind of linking.
#
#     cmake -S . -B /tmp/examples && cmake --build /tmp/examples
cmake_minimum_required(VERSION 3.13)
project(tensorslice_examples C)

find_package(tensorslice 0.2 REQUIRED)

add_executable(read_slice read_slice.c)
target_link_libraries(read_slice PRIVATE tensorslice::tensorslice)

if(TARGET tensorslice::static)
  add_executable(read_slice_static read_slice.c)
  target_link_libraries(read_slice_static PRIVATE tensorslice::static)
endif()
