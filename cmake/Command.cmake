# The command. All but its main.cpp is the library armq_cli, so that the readers, the passes and
# the planner are compiled once for the command and the tests.

armq_glob(cli_sources cli/*.cpp)
list(REMOVE_ITEM cli_sources ${PROJECT_SOURCE_DIR}/cli/main.cpp)

add_library(armq_cli STATIC ${cli_sources})
target_include_directories(armq_cli PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(armq_cli PUBLIC armq::formats armq::dispatch Threads::Threads)
target_compile_definitions(armq_cli PRIVATE ARMQ_VERSION="${PROJECT_VERSION}")
armq_find_headers(cli11_folder cli11)
target_include_directories(armq_cli SYSTEM PRIVATE ${cli11_folder})
# The Python module links it too.
set_target_properties(armq_cli PROPERTIES POSITION_INDEPENDENT_CODE ON)
armq_own(armq_cli)

armq_executable(armq_command SOURCES cli/main.cpp LINK armq_cli)
set_target_properties(armq_command PROPERTIES OUTPUT_NAME armq)

# The demo shares the command's objects.
armq_executable(example_demo SOURCES examples/demo/demo.cpp LINK armq_cli)
if(NOT ARMQ_TESTS)
  set_target_properties(example_demo PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
