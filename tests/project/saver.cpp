// Saves the kernel that user/load.cpp runs.
#include <lamina/lamina.hpp>

int main(int /*argc*/, char** argv) { lamina::compile(lamina::grad(lamina::exp), lamina::tensor(0.0)).save(argv[1]); }
