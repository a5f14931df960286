// Adds a tensor on the stand-in GPU to one on the CPU, and prints why that fails.

#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <dlfcn.h>

#include <iostream>

int main() {
  dlopen("libtorch_cuda.so", RTLD_NOW);
  try {
    at::ones({2}, at::kCUDA).add(at::ones({2}));
  } catch (const c10::Error &error) {
    std::cout << error.what_without_backtrace() << "\n";
  }
}
