# The wheel, which scikit-build-core builds: the module and the command, from the same objects.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS python/core.cpp)
target_link_libraries(_core PRIVATE armq_data armq_differences armq_quantization Threads::Threads)
target_compile_definitions(_core PRIVATE ARMQ_VERSION="${PROJECT_VERSION}")
armq_own(_core)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Another module with another release of armq in it must not get our symbols, nor we its.
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
endif()

install(TARGETS _core DESTINATION armq)
install(TARGETS armq_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
