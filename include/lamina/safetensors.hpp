#pragma once

#include <map>
#include <string>
#include <vector>

#include "lamina/detail/misuse.hpp"

// Files of named tensors. A leaf's name is its path in the tree, such as "layers.0.bias". A path to a file is a string
// or a std::filesystem::path. A file that cannot be used is a ValueError.
namespace lamina {
namespace detail {

void flat_save_safetensors(const std::string& path, const std::vector<std::string>& leaf_paths,
                           const TensorList& leaves);
TensorList flat_load_safetensors(const std::string& path, const std::vector<std::string>& leaf_paths,
                                 const TensorList& like);

}  // namespace detail

template <class Tree>
void save_safetensors(const std::string& path, const Tree& tree) {
  static_assert(detail::HoldsTensors<Tree>,
                "lamina: save_safetensors needs a tree of tensors; give a struct LAMINA_FIELDS");
  detail::flat_save_safetensors(path, detail::leaf_paths(tree), detail::tensors_of(tree));
}

std::map<std::string, Tensor> load_safetensors(const std::string& path);

// The file must have just the names of this tree's leaves, with their shapes and dtypes. Each goes to its leaf's
// device.
template <class Tree>
auto load_safetensors(const std::string& path, const Tree& like) {
  static_assert(detail::HoldsTensors<Tree>,
                "lamina: load_safetensors needs a tree of tensors; give a struct LAMINA_FIELDS");
  return detail::with_leaves(like,
                             detail::flat_load_safetensors(path, detail::leaf_paths(like), detail::tensors_of(like)));
}

}  // namespace lamina
