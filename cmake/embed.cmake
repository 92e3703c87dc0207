# penstock_embed(TARGET NAME FILE) gives TARGET's sources the header "embedded/NAME.hpp", which
# holds the text of FILE as the string view penstock::embedded::NAME.
function(penstock_embed target name file)
  cmake_path(ABSOLUTE_PATH file)
  file(READ ${file} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.hpp.in embedded/${name}.hpp @ONLY)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# penstock_embed_folder(TARGET NAME FOLDER PATTERN...) does so for each file under FOLDER that matches a pattern.
# penstock::embedded::NAME is then an array of pairs: a path, such as "/pages/now.js", and its text.
function(penstock_embed_folder target name folder)
  cmake_path(ABSOLUTE_PATH folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  file(GLOB_RECURSE files RELATIVE ${folder} CONFIGURE_DEPENDS ${ARGN})
  list(LENGTH files count)
  foreach(file IN LISTS files)
    file(READ ${folder}/${file} text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${file})
    string(APPEND entries "    {\"/${file}\"sv, R\"embedded(${text})embedded\"sv},\n")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded_folder.hpp.in embedded/${name}.hpp @ONLY)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
