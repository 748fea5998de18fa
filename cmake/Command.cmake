# The command, and the library's costly calls compiled once for it, the Python module and the tests.
# Each job is a library of its own, so an edit of a pass or of a reader compiles one source again,
# and a test waits only for the jobs whose headers it includes.

# armq_job(name SOURCES stems... LINK targets...): the library armq_<name>, of cli/<stem>.cpp.
function(armq_job name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  list(TRANSFORM arg_SOURCES REPLACE ".+" "${PROJECT_SOURCE_DIR}/cli/\\0.cpp")
  add_library(armq_${name} STATIC ${arg_SOURCES})
  target_include_directories(armq_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(armq_${name} PUBLIC armq::armq ${arg_LINK})
  # The Python module links them too.
  set_target_properties(armq_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  armq_own(armq_${name})
  set(armq_job_sources ${armq_job_sources} ${arg_SOURCES} PARENT_SCOPE)
endfunction()

armq_job(lowering SOURCES passes)
armq_job(planning SOURCES planning LINK armq::dispatch)
armq_job(readers SOURCES pt2 onnx tflite tosa LINK armq::formats)
armq_job(model SOURCES model LINK armq_readers armq_lowering)
armq_job(differences SOURCES differences LINK armq::analysis armq_lowering armq_planning)
armq_job(quantization SOURCES quantization LINK armq::analysis armq::formats armq_lowering
                                                armq_planning)
armq_job(data SOURCES data LINK armq::analysis armq_model)
# A cross build may lack zlib. Its programs then refuse compressed .npz files.
find_package(ZLIB)
if(ZLIB_FOUND)
  target_link_libraries(armq_data PUBLIC ZLIB::ZLIB)
  target_compile_definitions(armq_data PUBLIC ARMQ_HAS_ZLIB)
endif()
armq_job(cli SOURCES command LINK armq_data armq_differences armq_quantization Threads::Threads)
target_compile_definitions(armq_cli PRIVATE ARMQ_VERSION="${PROJECT_VERSION}")
armq_find_headers(cli11_folder cli11)
target_include_directories(armq_cli SYSTEM PRIVATE ${cli11_folder})

# The subcommands are short and read the same headers, so they compile soonest as one unit.
armq_glob(subcommands cli/*.cpp)
list(REMOVE_ITEM subcommands ${armq_job_sources} ${PROJECT_SOURCE_DIR}/cli/main.cpp)
armq_unity_source(subcommands subcommands ${subcommands})
target_sources(armq_cli PRIVATE ${subcommands})

set(joined_headers ${PROJECT_BINARY_DIR}/joined_headers.cpp)
file(GLOB_RECURSE candidates CONFIGURE_DEPENDS include/armq/core/*.hpp include/armq/kernels/*.hpp
     include/armq/firmware/*.hpp)
add_custom_command(OUTPUT ${joined_headers}
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${joined_headers}
                           -P ${CMAKE_CURRENT_LIST_DIR}/JoinHeaders.cmake
                   DEPENDS ${candidates} ${CMAKE_CURRENT_LIST_DIR}/JoinHeaders.cmake VERBATIM)
target_sources(armq_cli PRIVATE ${joined_headers})

armq_executable(armq_command SOURCES cli/main.cpp LINK armq_cli)
set_target_properties(armq_command PROPERTIES OUTPUT_NAME armq)

armq_glob(demo_sources examples/demo/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${demo_sources})
armq_libraries_of(libraries ${demo_sources})
armq_executable(example_demo SOURCES ${demo_sources} LINK armq::formats ${libraries})
# Optimizing the readers and the passes once more would take minutes, and save milliseconds.
set_property(SOURCE examples/demo/load_plan.cpp PROPERTY COMPILE_OPTIONS -O0)
if(NOT ARMQ_TESTS)
  set_target_properties(example_demo PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
