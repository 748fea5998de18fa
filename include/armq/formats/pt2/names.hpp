#pragma once

#include <string_view>
#include <vector>

#include "armq/formats/json_document.hpp"

namespace armq::detail::pt2 {

/// The names of the tensors in a list of arguments, with the lists among them flattened.
inline std::vector<std::string_view> tensor_names(Json arguments) {
  std::vector<std::string_view> names;
  for (const Json argument : arguments) {
    if (const Json tensor = argument["as_tensor"]) names.push_back(tensor["name"].text());
    for (const Json tensor : argument["as_tensors"]) names.push_back(tensor["name"].text());
  }
  return names;
}

/// Older files name only a node's results.
inline std::string_view node_name(Json node) {
  if (!node["name"].text().empty()) return node["name"].text();
  const std::vector<std::string_view> results = tensor_names(node["outputs"]);
  return results.empty() ? node["target"].text() : results[0];
}

/// The path of the innermost module, from a stack of "key,path,class" joined by semicolons.
inline std::string_view module_path(Json node) {
  std::string_view stack = node["metadata"]["nn_module_stack"].text();
  stack.remove_prefix(stack.rfind(';') + 1);
  stack.remove_prefix(stack.find(',') + 1);
  stack = stack.substr(0, stack.find(','));
  return stack.starts_with("_empty_nn_module_stack") ? "" : stack;
}

/// As in `layer1.0.conv2.conv2d_2`. The node's own name makes it unique within its graph.
inline Text layer_name(std::string_view graph_path, Json node) {
  const std::string_view module = module_path(node);
  return concat(graph_path, module, module.empty() ? "" : ".", node_name(node));
}

}  // namespace armq::detail::pt2
