# The demo's digit classifier, for a Cortex-M55. examples/firmware/run builds and runs it.
cmake_minimum_required(VERSION 3.25)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_CXX_COMPILER arm-none-eabi-gcc)  # Unlike g++, it links no C++ library: none is needed.
set(CMAKE_ASM_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(firmware LANGUAGES CXX ASM)

include(../../cmake/armqAddModel.cmake)
armq_add_model(digits MODEL ../demo/digits.pt2 ISA helium)

set(processor -mcpu=cortex-m55 -mfloat-abi=hard)
add_executable(firmware main.cpp board.S)
target_link_libraries(firmware PRIVATE digits)
target_compile_options(firmware PRIVATE ${processor} -O2 -ffunction-sections -fdata-sections
                       -Wall -Wextra -Wno-psabi $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti>)
target_link_options(firmware PRIVATE ${processor} -nostartfiles -Wl,--gc-sections
                    -T ${CMAKE_CURRENT_SOURCE_DIR}/board.ld)
