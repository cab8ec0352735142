#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

inline std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// A generated source is a preamble and then kernels.
struct KernelSource {
  std::string preamble;
  std::map<std::string, std::string> kernels;  // The definitions, by name.
};

inline KernelSource split_source(const std::string& source) {
  const std::string mark = "extern \"C\" __global__";
  std::size_t start = source.find(mark);
  KernelSource parts{source.substr(0, start), {}};
  while (start != std::string::npos) {
    const std::size_t name = source.find(") ", start) + 2;
    const std::size_t end = source.find(mark, name);
    parts.kernels[source.substr(name, source.find('(', name) - name)] = source.substr(start, end - start);
    start = end;
  }
  return parts;
}
